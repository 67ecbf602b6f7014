"""The examples in the docs run and print what the docs show, and their links lead somewhere.

Every `sh` and `python` block is run, unless `<!-- not run -->` stands above it. An `output` block holds the
standard output of the example before it. There a line of `...` stands for any lines, and `...` within a line
for any text in that line.
"""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[1]
PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md"), *REPOSITORY.glob("trees/*.md")])
BLOCK = re.compile(r"(<!-- not run -->\n+)?^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SEPARATOR = "\0"


@dataclass
class Example:
    language: str
    code: str
    output: str | None = None


def examples(page):
    found, last = [], None
    for skipped, language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "output":
            assert last, f"{named(page)} shows an output that follows no example:\n{text}"
            last.output = text
        last = Example(language, text) if language in ("sh", "python") and not skipped else None
        if last:
            found.append(last)
    return found


def named(page):
    return str(page.relative_to(REPOSITORY))


def outputs(examples, folder):
    """What each prints, run in order in one folder. Python blocks share their names, as at a prompt."""
    shutil.copytree(REPOSITORY / "trees", folder / "trees")
    program = ["import subprocess"]
    for example in examples:
        shell = f"subprocess.run(['bash', '-ec', {example.code!r}], check=True)"
        program += [example.code if example.language == "python" else shell]
        program += [f"print(end={SEPARATOR!r}, flush=True)"]
    (folder / "page.py").write_text("\n".join(program), encoding="utf-8")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYTHONUTF8": "1", "COLUMNS": "120"}
    run = subprocess.run(
        [sys.executable, "page.py"], cwd=folder, env=environment, capture_output=True, encoding="utf-8"
    )
    assert run.returncode == 0, run.stdout[-2000:] + run.stderr[-4000:]
    return run.stdout.split(SEPARATOR)[:-1]


def matches(shown, printed):
    pattern = "".join(
        r"(?:.*\n)*?" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + r"\n"
        for line in shown.splitlines()
    )
    return re.fullmatch(pattern, printed) is not None


@pytest.mark.skipif(not shutil.which("bash"), reason="the examples are written for bash")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=named)
def test_examples_print_what_is_shown(page, tmp_path):
    found = examples(page)
    stale = [
        f"{example.code}\nThe page shows:\n{example.output}\nIt printed:\n{printed}"
        for example, printed in zip(found, outputs(found, tmp_path), strict=True)
        if example.output is not None and not matches(example.output, printed)
    ]
    assert not stale, "\n".join(stale)


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ("gain 1.5\nsteps 20\ndone\n", True),
        ("gain ...\n...\n", True),
        ("...\ndone\n", True),
        ("gain 1.5\nsteps 20\n", False),
        ("gain 1x5\n...\n", False),
        ("gain ...\ndone\n", False),
        ("...\nsteps 2\n...\n", False),
    ],
)
def test_only_what_is_elided_may_differ(shown, expected):
    assert matches(shown, "gain 1.5\nsteps 20\ndone\n") == expected


@pytest.mark.parametrize("page", PAGES, ids=named)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    for target, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose)
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
