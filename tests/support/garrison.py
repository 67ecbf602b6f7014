"""A large, nearly optimal tree with a few mistakes planted in it. Each post is a sentry."""

import random
import re
from pathlib import Path
from xml.sax.saxutils import escape

from tests.support.referee import SENTRY

GOOD = [
    ("fight", "hp > 3 && enemy == 'near'", "Shoot"),
    ("survive", "hp <= 4", "Retreat"),
    ("rearm", "enemy != 'none' && ammo <= 1", "Reload"),
    ("patrol", None, "Patrol"),
]
MISTAKES = {
    "a threshold": lambda b: [b[0], ("survive", "hp <= 1", "Retreat"), *b[2:]],
    "a missing test": lambda b: [("fight", "enemy == 'near'", "Shoot"), *b[1:]],
    "a needless test": lambda b: [b[0], ("survive", "hp <= 4 && ammo == 0", "Retreat"), *b[2:]],
    "the order": lambda b: [*b[:2], b[3], b[2]],
}


def tree_text(posts):
    lines = [
        '<root BTCPP_format="4">',
        '  <BehaviorTree ID="Garrison">',
        '    <ReactiveFallback name="posts">',
    ]
    for post, branches in enumerate(posts):
        lines += [
            f'      <ReactiveSequence name="post {post}">',
            f'        <ScriptCondition code="post == {post}"/>',
        ]
        lines.append(f'        <ReactiveFallback name="duties {post}">')
        for name, test, action in branches:
            guard = f'<ScriptCondition code="{escape(test)}"/>' if test else ""
            body = f"{guard}<{action}{post}/>"
            lines.append(f'          <ReactiveSequence name="{name} {post}">{body}</ReactiveSequence>')
        lines += ["        </ReactiveFallback>", "      </ReactiveSequence>"]
    return "\n".join([*lines, "    </ReactiveFallback>", "  </BehaviorTree>", "</root>\n"])


def world_text(count):
    head, actions, events = re.split(
        r"(?=\[actions\.Shoot\])|(?=\[\[events\]\])", SENTRY.with_suffix(".toml").read_text(), maxsplit=2
    )
    head = re.sub(r"replace = .*\n|\[conditions\][^\[]*", "", head)

    def at_post(match):
        needs = " && ".join(filter(None, ["post == @", match[2]]))
        return f'{match[1]}@]\nneeds = "{needs}"\n'

    actions = re.sub(r'(\[actions\.\w+)\]\n(?:needs = "(.*)"\n)?', at_post, actions)
    head = head.replace("[variables]\n", f"[variables]\npost = {{ min = 0, max = {count - 1} }}\n")
    return head + "".join(actions.replace("@", str(post)) for post in range(count)) + events


def write(folder, count=40, faults=4, seed=0):
    """Write tree.xml, tree.toml and the unspoilt good.xml. Returns each mistake's post and kind."""
    dice, folder = random.Random(seed), Path(folder)
    kinds = dice.sample(list(MISTAKES), faults)
    planted = dict(zip(dice.sample(range(count), faults), kinds, strict=True))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "good.xml").write_text(tree_text([GOOD] * count))
    (folder / "tree.xml").write_text(
        tree_text([MISTAKES[planted[n]](GOOD) if n in planted else GOOD for n in range(count)])
    )
    (folder / "tree.toml").write_text(world_text(count))
    return planted


def changed_posts(folder, output):
    """The posts whose text differs between tree.xml and an output."""
    old, new = (
        path.read_text().split('<ReactiveSequence name="post ')[1:] for path in (folder / "tree.xml", output)
    )
    return {post for post, (was, now) in enumerate(zip(old, new, strict=True)) if was != now}
