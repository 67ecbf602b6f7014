<?xml version="1.0" encoding="UTF-8"?>
<root BTCPP_format="4" main_tree_to_execute="Miner">
  <BehaviorTree ID="Miner">
    <!-- The first branch whose conditions hold is the one that runs. -->
    <ReactiveFallback name="priorities">
      <!-- Goes home only with a full cart. -->
      <ReactiveSequence name="deliver">
        <ScriptCondition code="ore == 5"/>
        <Sell/>
      </ReactiveSequence>
      <!-- Digs for as long as it can stand. -->
      <ReactiveSequence name="work">
        <CanStand/>
        <Dig/>
      </ReactiveSequence>
      <ReactiveSequence name="make safe">
        <ScriptCondition code="roof == 'cracking'"/>
        <Prop/>
      </ReactiveSequence>
      <Rest/>
    </ReactiveFallback>
  </BehaviorTree>
</root>
