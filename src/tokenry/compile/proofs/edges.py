"""Proves that a word gives the same tokens wherever in the text it stands.

That holds unless the tail treats the start or end of a segment apart, or the model carries
something from word to word. Where it fails, the kernel tells each word whether it is first or last.

With Metaspace in the tail, "be" gives "▁be" at the start of a segment and "be" elsewhere, so the
proof fails. With only lower-casing there, it holds.
"""

from typing import assert_never

from tokenry.compile import nodes
from tokenry.compile.steps import at_first_split, has, is_first_only, marks_words


def words_depend_on_place(tail: list[nodes.Step], model: nodes.Model) -> bool:
    """Whether a word is encoded differently for being first or last in its segment."""
    # After a split, a step sees the edges of a piece, which are the same wherever the word stands.
    early, _ = at_first_split(tail)
    acts_at_edges = has(early, "prepend", "strip", "spacing") or any(map(is_first_only, tail))
    return acts_at_edges or carries_over(model)


def carries_over(model: nodes.Model) -> bool:
    """Whether the model keeps something from one word of a piece to the next."""
    match model["op"]:
        case "unigram":
            return model["running"]
        case "bpe":
            return model["resumes"]
        case "wordpiece" | "wordlevel":
            return False
        case _:
            assert_never(model)


def keeps_start(step: nodes.Step) -> bool:
    """Whether the text's first character stays first, and nothing else comes to stem from it."""
    return step["op"] == "added" or (marks_words(step) and min(map(len, step["starts"])) > 1)


def needs_offsets(steps: list[nodes.Step]) -> bool:
    """Whether a step asks if its piece starts the text, after one that may have moved the start.

    Only offsets can then tell, so the kernel works them out even for a call that wants none.
    """
    last = max((at for at, step in enumerate(steps) if is_first_only(step)), default=0)
    # The step just before it is the one that writes the space marker, which moves nothing.
    return not all(map(keeps_start, steps[: max(last - 1, 0)]))
