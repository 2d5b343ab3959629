"""The cases of the steps that rewrite an open piece.

Most rewrite each character by itself, and have one case. For the others, the kernel is given each
continuation that could reach back into the piece. Under NFC, "cafe" may go on as "cafe", "café",
"cafè" and so on, but never as "cafu".
"""

from collections.abc import Callable, Collection, Iterator
from functools import cache, lru_cache, partial
from os.path import commonprefix

import numpy as np

from tokenry import _kernel
from tokenry.base.charsmap import Charsmap
from tokenry.compile import nodes
from tokenry.compile.charsets import in_class
from tokenry.compile.proofs import machines
from tokenry.compile.steps import runner
from tokenry.engine.unfinished.cutting import INERT, Case, Part, Splits, completions
from tokenry.spec.patterns import escape

Cases = Callable[[str], Iterator[Case]]

_MOST_MARKS = 32  # Nothing is claimed of a longer run of combining marks.
_LONGEST_RULE = 64  # As in the kernel's charsmap.
_LONG_GRAPHEME = "\U000e01ef" * 2  # It makes a grapheme too long to be rewritten whole.


def cases_of(step: nodes.Step, *, rough: bool) -> Cases:
    """The function from an open piece to the cases of a step that rewrites.

    With `rough`, a normal form says nothing of the last letter, which spares it the search.
    """
    run = runner([step])

    def rewrite(text: str) -> str:
        return "".join(piece for piece, _ in run.pieces(text))

    if step["op"] == "form":
        return _Form(rewrite, 0 if rough else _MOST_MARKS).cases
    if step["op"] == "spacing" or step["op"] == "graphemes":
        return _Rules(step, rewrite).cases
    if step["op"] == "strip" or step["op"] == "prepend":
        return partial(_at_edges, rewrite)
    if step["op"] == "replace" and (step["dialect"] != "literal" or len(step["pattern"]) != 1):
        return _replacing(step)
    return lambda text: iter([Case((), rewrite(text))])


def as_one(cases: Collection[Case]) -> Case:
    """One case that covers several of a step that rewrites, and says less than they do."""
    texts = [case.closed[0].text if case.open is None else case.open for case in cases]
    return Case((), _shared_start(texts), any(case.moves_start for case in cases))


def _shared_start(texts: list[str]) -> str:
    return commonprefix(texts)  # noqa: RUF071  These are no paths.


def _at_edges(rewrite: Callable[[str], str], text: str, sequel: str = INERT) -> Iterator[Case]:
    """The piece goes on, or it ends here, where a step may trim it or add to it."""
    start = rewrite(text + sequel).rpartition(sequel)[0]
    yield Case((), start)
    if text and (whole := rewrite(text)) != start:
        yield Case((Part(whole),), None)


def _replacing(step: nodes.Replace) -> Cases:
    """The cases of a replacement, by the machine that keeps its matches as pieces."""
    is_literal = step["dialect"] == "literal"
    searched = machines.for_replacing(
        nodes.Replace(
            op="replace",
            pattern=escape(step["pattern"]) if is_literal else step["pattern"],
            dialect="oniguruma" if is_literal else step["dialect"],
            content=step["content"],
        )
    )
    if searched["op"] != "replace" or "machine" not in searched:
        return lambda text: iter([Case((), "", moves_start=True)])
    matches, run = Splits(searched["machine"]), runner([searched])

    def cases(text: str) -> Iterator[Case]:
        cut = matches.last_cut(text)
        start, end = "".join(piece for piece, _ in run.pieces(text[:cut])), text[cut:]
        for marking in matches.markings(end):
            parts = (step["content"] if hit else part for part, hit in marking.stretches(end))
            yield Case((), start + "".join(parts), moves_start=not cut)

    return cases


@cache
def _combining() -> str:
    """Every character that a normal form may join to an earlier one, or move in front of one."""
    # Beside the marks, those are Hangul's vowels and finals, and one vowel of Kirat Rai.
    members = in_class(r"[\p{M}\x{1161}-\x{1175}\x{11A8}-\x{11C2}\x{16D67}]")
    return "".join(map(chr, np.flatnonzero(members).tolist()))


class _Form:
    """The cases of a Unicode normal form, where only the last letter and its marks can change."""

    def __init__(self, rewrite: Callable[[str], str], most_marks: int) -> None:
        self._rewrite, self._most_marks = rewrite, most_marks
        self._changes = lru_cache(1024)(self._find_changes)

    def cases(self, text: str) -> Iterator[Case]:
        text = self._rewrite(text)
        cut = max(len(text.rstrip(_combining())) - 1, 0)
        for end in self._changes(text[cut:]) if 0 < len(text) - cut <= self._most_marks else [""]:
            yield Case((), text[:cut] + end)

    def _find_changes(self, end: str) -> set[str]:
        """The end itself, and each thing that it may become, as far as the first difference."""
        found, composed, waiting = {end}, set(end), [end]
        marks = self._with_each_mark("")
        while waiting:
            old = waiting.pop()
            for mark, new in zip(marks, self._with_each_mark(old), strict=True):
                if not new.startswith(old):
                    found.add(new[: len(_shared_start([end, new])) + 1])
                    # A letter that has taken in one mark may take in another.
                    if made := set(new).difference(old, mark, composed):
                        composed |= made
                        waiting.append(new)
        return found

    def _with_each_mark(self, end: str) -> list[str]:
        """What the end becomes with each combining character after it, from one call."""
        between = "\t" if end.startswith("\n") else "\n"
        return self._rewrite(end + f"{between}{end}".join(_combining())).split(between)


class _Rules:
    """The cases of a charsmap: the piece may end inside the text of any rule."""

    def __init__(
        self, step: nodes.Spacing | nodes.Graphemes, rewrite: Callable[[str], str]
    ) -> None:
        self._rewrite, self._charsmap = rewrite, Charsmap(step["charsmap"].tobytes())
        self._later_chars = _kernel.charsmap_contexts(step["charsmap"], " ")[1]
        self._verbatim = step["verbatim"] if step["op"] == "spacing" else []
        self._sequels = [INERT] if step["op"] == "spacing" else [INERT, _LONG_GRAPHEME]
        self._endings = lru_cache(4096)(self._find_endings)

    def cases(self, text: str) -> Iterator[Case]:
        endings = {"", *completions(text, self._verbatim)}
        for start in range(max(len(text) - _LONGEST_RULE, 0), len(text)):
            if self._charsmap.longest_rule(text, start)[2]:
                endings.update(self._endings(text[start:]))
        for ending in endings:
            for sequel in self._sequels if not ending else [INERT]:
                yield from _at_edges(self._rewrite, text + ending, sequel)

    def _find_endings(self, start: str) -> list[str]:
        """What is missing of each rule that starts so."""
        found = []
        for char in self._later_chars if len(start) < _LONGEST_RULE else "":
            replacement, end, is_on_the_way = self._charsmap.longest_rule(start + char)
            if is_on_the_way:
                found += [char] * (replacement is not None and end > len(start))
                found += [char + ending for ending in self._endings(start + char)]
        return found
