<?xml version="1.0" encoding="UTF-8"?>
<root BTCPP_format="4" main_tree_to_execute="Miner">
  <BehaviorTree ID="Miner">
    <ReactiveFallback name="priorities">
      <ReactiveSequence name="cash in">
        <BagFull/>
        <Sell/>
      </ReactiveSequence>
      <ReactiveSequence name="repair">
        <ScriptCondition code="roof == 'cracked' &amp;&amp; gold == 0"/>
        <PropRoof/>
      </ReactiveSequence>
      <Dig/>
    </ReactiveFallback>
  </BehaviorTree>
</root>
