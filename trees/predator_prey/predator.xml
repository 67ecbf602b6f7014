<?xml version="1.0" encoding="UTF-8"?>
<root BTCPP_format="4" main_tree_to_execute="Predator">
  <BehaviorTree ID="Predator">
    <ReactiveFallback name="priorities">
      <ReactiveSequence name="recover">
        <Tired/>
        <Rest/>
      </ReactiveSequence>
      <ReactiveSequence name="hunt">
        <PreyInSight/>
        <ReactiveFallback name="how to hunt">
          <ReactiveSequence name="pounce">
            <ScriptCondition code="prey == 1"/>
            <Pounce/>
          </ReactiveSequence>
          <ReactiveSequence name="sprint">
            <ScriptCondition code="stamina > 2"/>
            <Sprint/>
          </ReactiveSequence>
          <Stalk/>
        </ReactiveFallback>
      </ReactiveSequence>
      <Track/>
    </ReactiveFallback>
  </BehaviorTree>
</root>
