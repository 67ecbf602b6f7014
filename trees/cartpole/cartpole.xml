<root BTCPP_format="4" main_tree_to_execute="Balance">
  <BehaviorTree ID="Balance">
    <!-- Pushes towards the lean, however fast the pole is already coming back. -->
    <ReactiveFallback name="balance">
      <Sequence name="catch right">
        <ScriptCondition code="angle &gt; 0"/>
        <PushRight/>
      </Sequence>
      <PushLeft/>
    </ReactiveFallback>
  </BehaviorTree>
</root>
