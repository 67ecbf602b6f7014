<root BTCPP_format="4">
  <BehaviorTree ID="Forager">
    <ReactiveFallback name="needs">
      <!-- Run first. -->
      <Sequence name="escape">
        <WolfNear/>
        <Hide/>
      </Sequence>
      <Sequence name="feed">
        <ScriptCondition code="berries &gt; 0"/>
        <Eat/>
      </Sequence>
      <Sequence name="rest">
        <Tired/>
        <Nap/>
      </Sequence>
      <Pick/>
    </ReactiveFallback>
  </BehaviorTree>
</root>
