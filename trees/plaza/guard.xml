<?xml version="1.0" encoding="UTF-8"?>
<root BTCPP_format="4" main_tree_to_execute="Guard">
  <BehaviorTree ID="Guard">
    <ReactiveFallback name="priorities">
      <ReactiveSequence name="pursue">
        <SuspectInSight/>
        <Chase/>
      </ReactiveSequence>
      <ReactiveSequence name="survive">
        <BadlyHurt/>
        <Flee/>
      </ReactiveSequence>
      <ReactiveSequence name="regroup">
        <PartnerFar/>
        <FindPartner/>
      </ReactiveSequence>
      <ReactiveSequence name="sweep">
        <ScriptCondition code="health == 'high'"/>
        <FindSuspect/>
      </ReactiveSequence>
      <Patrol/>
    </ReactiveFallback>
  </BehaviorTree>
</root>
