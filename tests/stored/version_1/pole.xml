<root BTCPP_format="4"><BehaviorTree ID="Pole">
  <ReactiveFallback>
    <Sequence><ScriptCondition code="x2 &gt; 0.05"/><Right/></Sequence>
    <Left/>
  </ReactiveFallback>
</BehaviorTree></root>
