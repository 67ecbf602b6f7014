<root BTCPP_format="4" main_tree_to_execute="Taxi">
  <BehaviorTree ID="Taxi">
    <!-- Drives straight at its goal, and so into the walls. -->
    <ReactiveFallback name="drive">
      <Sequence name="deliver">
        <Arrived/>
        <Carrying/>
        <Dropoff/>
      </Sequence>
      <Sequence name="collect">
        <Arrived/>
        <Pickup/>
      </Sequence>
      <Sequence name="west">
        <ScriptCondition code="east &lt; 0"/>
        <West/>
      </Sequence>
      <Sequence name="east">
        <ScriptCondition code="east &gt; 0"/>
        <East/>
      </Sequence>
      <Sequence name="north">
        <ScriptCondition code="south &lt; 0"/>
        <North/>
      </Sequence>
      <South/>
    </ReactiveFallback>
  </BehaviorTree>
</root>
