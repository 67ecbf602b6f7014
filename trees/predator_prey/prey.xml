<?xml version="1.0" encoding="UTF-8"?>
<root BTCPP_format="4" main_tree_to_execute="Prey">
  <BehaviorTree ID="Prey">
    <ReactiveFallback name="priorities">
      <ReactiveSequence name="escape">
        <FoxInSight/>
        <ReactiveFallback name="how to escape">
          <ReactiveSequence name="hide">
            <ScriptCondition code="burrow == 0"/>
            <Hide/>
          </ReactiveSequence>
          <ReactiveSequence name="bolt">
            <ScriptCondition code="energy > 2"/>
            <Bolt/>
          </ReactiveSequence>
          <RunHome/>
        </ReactiveFallback>
      </ReactiveSequence>
      <ReactiveSequence name="feed">
        <Hungry/>
        <ReactiveFallback name="how to feed">
          <ReactiveSequence name="graze">
            <ScriptCondition code="burrow > 0"/>
            <Graze/>
          </ReactiveSequence>
          <Roam/>
        </ReactiveFallback>
      </ReactiveSequence>
      <Roam/>
    </ReactiveFallback>
  </BehaviorTree>
</root>
