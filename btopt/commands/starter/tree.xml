<?xml version="1.0" encoding="UTF-8"?>
<root BTCPP_format="4" main_tree_to_execute="Miner">
  <BehaviorTree ID="Miner">
    <!-- The first branch whose conditions hold is the one that runs. -->
    <ReactiveFallback name="priorities">
      <!-- Goes home only with a full cart. -->
      <Sequence name="deliver">
        <ScriptCondition code="ore == 5"/>
        <Sell/>
      </Sequence>
      <!-- Digs for as long as it can stand, whatever the roof is doing. -->
      <Sequence name="work">
        <CanStand/>
        <Dig/>
      </Sequence>
      <Sequence name="make safe">
        <ScriptCondition code="roof == 'cracking'"/>
        <Prop/>
      </Sequence>
      <Rest/>
    </ReactiveFallback>
  </BehaviorTree>
</root>
