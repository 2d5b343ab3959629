"""Proves that a split never matches, because the step before it replaced its character everywhere.

Replacing " " by "▁" and then splitting at " " is such a pair. Left in, the split would stand in the
way of `markers`, which allows no first split but one at the marker.
"""

from itertools import pairwise

from tokenry.compile import nodes


def without(steps: list[nodes.Step]) -> list[nodes.Step]:
    """The steps, less each split that never matches."""
    return steps[:1] + [step for before, step in pairwise(steps) if not _is_idle(before, step)]


def _is_idle(before: nodes.Step, step: nodes.Step) -> bool:
    return (
        before["op"] == "replace"
        and step["op"] == "split"
        and before["dialect"] == step["dialect"] == "literal"
        and before["pattern"] == step["pattern"]
        and len(step["pattern"]) == 1
        and step["pattern"] not in before["content"]
        and not step["invert"]
    )
