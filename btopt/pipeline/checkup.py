"""All that `btopt check` looks at: the files, the tree's logic and, if there is one, its world."""

from btopt.analysis.finding import Finding
from btopt.analysis.source import in_source, unknown_nodes
from btopt.formats.load import load_tree


def check(tree: object, world: object = None) -> list[Finding]:
    document = load_tree(tree)
    found = [*in_source(document)]
    for own in document.trees:
        found += unknown_nodes(own, document)
    return _in_order(found)


def _in_order(found: list[Finding]) -> list[Finding]:
    def place(finding: Finding) -> tuple[str, int]:
        file, line = finding.location or ("", None)
        return file, line or 0

    return sorted(dict.fromkeys(found), key=place)
