"""A small tree with a poor order, and its world, for tests to vary."""

TREE = """<root BTCPP_format="4">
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
"""

WORLD = """discount = 0.9
start = "energy == 5 and berries == 0 and wolf == 'away'"
end = "energy == 0"
replace = ["WolfNear", "Tired"]

[variables]
energy = { min = 0, max = 6 }
berries = { min = 0, max = 3 }
wolf = ["away", "about", "near"]

[conditions]
WolfNear = "wolf != 'away'"
Tired = "energy <= 1"

[actions.Hide]
effects = [{ chance = 0.8, set = { wolf = "'away'" } }, { reward = -1 }]

[actions.Eat]
needs = "berries > 0"
effects = [{ set = { berries = 0 }, reward = "berries * berries" }]

[actions.Nap]
effects = [{ set = { energy = "energy + 3" } }]

[actions.Pick]
effects = [{ set = { berries = "berries + 1", energy = "energy - 1" } }]

[[events]]
when = "wolf == 'near'"
set = { energy = "energy - 2" }
reward = -4

[[events]]
chance = 0.25
set = { wolf = "wolf == 'away' ? 'about' : 'near'" }
"""


def write(folder, tree=TREE, world=WORLD):
    (folder / "forager.toml").write_text(world)
    (folder / "forager.xml").write_text(tree)
    return folder / "forager.xml"
