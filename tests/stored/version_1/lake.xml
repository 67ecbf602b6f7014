<root BTCPP_format="4"><BehaviorTree ID="Lake">
  <Fallback><Left/><Down/><Right/><Up/></Fallback>
</BehaviorTree></root>
