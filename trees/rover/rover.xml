<?xml version="1.0" encoding="UTF-8"?>
<root BTCPP_format="4" main_tree_to_execute="Rover">
  <BehaviorTree ID="Rover">
    <ReactiveFallback name="priorities">
      <ReactiveSequence name="charge">
        <ScriptCondition code="battery == 0"/>
        <Recharge/>
      </ReactiveSequence>
      <Survey/>
    </ReactiveFallback>
  </BehaviorTree>
</root>
