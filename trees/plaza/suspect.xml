<?xml version="1.0" encoding="UTF-8"?>
<root BTCPP_format="4" main_tree_to_execute="Suspect">
  <BehaviorTree ID="Suspect">
    <ReactiveFallback name="priorities">
      <ReactiveSequence name="give up">
        <Cornered/>
        <Surrender/>
      </ReactiveSequence>
      <ReactiveSequence name="fight">
        <GuardSpotted/>
        <AttackGuard/>
      </ReactiveSequence>
      <ReactiveSequence name="run">
        <IsSeen/>
        <Flee/>
      </ReactiveSequence>
      <ReactiveSequence name="strike">
        <ScriptCondition code="vip_found == true"/>
        <AttackVip/>
      </ReactiveSequence>
      <SearchVip/>
    </ReactiveFallback>
  </BehaviorTree>
</root>
