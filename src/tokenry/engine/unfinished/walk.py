"""Takes an open piece through a tokenizer's steps, case by case.

Closed pieces are encoded by the kernel, with the steps that they have yet to pass. So Python looks
only at the end of a text, and the IDs cannot disagree with those of `encode`.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import accumulate, takewhile

import numpy as np

from tokenry import spec as s
from tokenry.base.alphabet import spell
from tokenry.compile import nodes
from tokenry.compile.charsets import cuts_between
from tokenry.compile.models import is_on_bytes
from tokenry.compile.plan import Plan, Switches
from tokenry.compile.proofs import machines
from tokenry.compile.steps import is_first_only, runner, splits
from tokenry.engine.core import Engine
from tokenry.engine.loading import compiled
from tokenry.engine.unfinished import cutting, rewriting
from tokenry.engine.unfinished.cutting import INERT, Case
from tokenry.engine.unfinished.outcome import Numbers, Outcome, either
from tokenry.engine.unfinished.words import Words

_WHOLE_PIECES = Switches(cache=False, cuts=False)
# Normalizers in a row multiply their cases. Past this many, or past this many characters in all of
# them, a normalizer's cases are taken as one.
_MOST_CASES, _MOST_CHARS = 1 << 11, 1 << 26
_MOST_SEARCHES = 64  # Among more cases than this, a normal form does not search for its own.
_FLAG_FIRST = nodes.Prepend(op="prepend", prefix=INERT, unless_present=False, only_first=True)


class Unfinished:
    """An Engine's steps, laid out one by one. It holds no state of any call."""

    def __init__(self, engine: Engine) -> None:
        spec, self.size = engine.spec, engine.vocab_size
        self._supermerges: tuple[tuple[str, str], ...] = ()
        if isinstance(spec.model, s.BPE) and spec.model.supermerges:  # They are seen to last.
            self._supermerges = spec.model.supermerges
            spec = replace(spec, model=replace(spec.model, supermerges=()))
        self._engine, self._spec = engine, spec
        self._plan = compiled(engine.name, spec, _WHOLE_PIECES._replace(simd="off"))
        pipeline = self._plan.meta["pipeline"]
        self.steps = _with_machines(pipeline["head"])
        self.on_bytes = is_on_bytes(pipeline["model"])
        self.asks_for_first = any(map(is_first_only, self.steps))
        # Each of these is made when it is first needed.
        self.engine_from = cache(self._engine_from)
        self.cases_of = cache(self._cases_of)
        self.words = cache(self._words)
        self.between = cache(self._between)

    def outcome(self, text: str, *, parse: bool) -> Outcome:
        """What every text that starts so has, without the template's tokens."""
        found = _Walk(self, parse).open(0, text, first=True)
        model = self._spec.model
        if isinstance(model, s.WordLevel) and model.fuse_unk:
            # Unknown pieces fuse even where they were encoded apart, and take in those to come.
            is_unknown = found.ids == model.unk_id
            repeats = np.flatnonzero(is_unknown[1:] & is_unknown[:-1]) + 1
            following = found.following | is_unknown[-1:].any()
            return Outcome(np.delete(found.ids, repeats), following)
        return self._supermerged(found, text, parse) if self._supermerges else found

    def _supermerged(self, found: Outcome, text: str, parse: bool) -> Outcome:
        """The outcome up to the last two tokens that no supermerge could join."""
        engine = self._engine
        tokens = engine.spellings.of(found.ids)

        def may_join(left: str, right: str) -> bool:
            return any(a.endswith(left) and b.startswith(right) for a, b in self._supermerges)

        count = max(len(tokens) - 1, 0)
        while count and may_join(tokens[count - 1], tokens[count]):
            count -= 1
        ids = engine.encode(text, False, "parse" if parse else "text")
        ends = [0, *accumulate(map(len, engine.spellings.of(np.array(ids, np.intp))))]
        known, following = "".join(tokens[count:]), found.until(count).following.copy()
        for joined in map("".join, self._supermerges):
            id = engine.token_to_id(joined)
            if id is not None and (joined.startswith(known) or known.startswith(joined)):
                following[id] = True
        kept = ids[: ends.index(sum(map(len, tokens[:count])))]
        return Outcome(np.array(kept, np.uint32), following)

    def _engine_from(self, at: int, first: bool) -> Engine:
        """The engine for a piece that has passed `at` steps, and may be the text's first."""
        meta = self._plan.meta
        head = [step for step in self.steps[at:] if first or not is_first_only(step)]
        plan = Plan({**meta, "pipeline": {**meta["pipeline"], "head": head}}, self._plan.arrays)
        return Engine(self._engine.name, plan, self._spec, _WHOLE_PIECES)

    def _cases_of(
        self, at: int, parse: bool, rough: bool
    ) -> Callable[[str], Iterable[Case]] | cutting.Splits:
        step = self.steps[at]
        if step["op"] == "added":
            return cutting.AddedTokens(step, parse=parse).cases
        if step["op"] == "machine":
            return cutting.Splits(step)
        return (
            partial(cutting.plain_split, step)
            if splits(step)
            else rewriting.cases_of(step, rough=rough)
        )

    def _words(self, parse: bool) -> Words:
        prefix, last = self._spec.model.prefix, self.steps[-1] if self.steps else None
        is_parted = bool(
            prefix[1:] and last and last["op"] == "machine" and cuts_between(last, *prefix[:2])
        )
        hidden = () if parse else self._engine.special_ids
        return Words(self._spec.model, hidden, self.size, has_prefix_in_text=not is_parted)

    def _between(self, parse: bool) -> Outcome:
        """The outcome if no more of a piece comes: an added token may, or the template's end."""
        rows = [row for step in self.steps if step["op"] == "added" for row in step["tokens"]]
        ids = [row.id for row in rows if parse or not row.special]
        ids += [id for id in self._engine.closing if id < self.size]
        return Outcome.of([], ids, self.size)


def _with_machines(steps: list[nodes.Step]) -> list[nodes.Step]:
    """The steps, with each chain of splits as a machine where there is one."""
    done: list[nodes.Step] = []
    while steps:
        chain = [s for s in takewhile(lambda s: s["op"] == "split", steps) if s["op"] == "split"]
        step, used = machines.longest(chain, least=1) or (steps[0], 1)
        done.append(step)
        steps = steps[used:]
    return done


class _Walk:
    """One call's way through the steps. Cases have much in common, so each result is kept."""

    def __init__(self, pipeline: Unfinished, parse: bool) -> None:
        self._pipeline, self._parse = pipeline, parse
        self._closed: dict[tuple[int, str, bool], Numbers] = {}
        self._empty: dict[tuple[int, bool], Outcome] = {}

    def open(self, at: int, text: str, *, first: bool, among: int = 1) -> Outcome:
        """The outcome of an open piece that has passed `at` steps, `among` so many cases."""
        first = first and self._pipeline.asks_for_first
        if text:
            return either(self._outcomes(at, text, first, among))
        if (at, first) not in self._empty:
            # The piece may never come. Any later one passes these steps too, and is not the first.
            others = (
                self.open(at, "", first=False) if first else self._pipeline.between(self._parse)
            )
            self._empty[at, first] = either([others, *self._outcomes(at, "", first, 1)])
        return self._empty[at, first]

    def closed(self, at: int, text: str, first: bool) -> Numbers:
        """The IDs of a closed piece that has passed `at` steps."""
        if (key := (at, text, first)) not in self._closed:
            engine = self._pipeline.engine_from(at, first)
            ids = engine.encode(text, False, "parse" if self._parse else "text")
            self._closed[key] = np.array(ids, np.uint32)
        return self._closed[key]

    def _outcomes(self, at: int, text: str, first: bool, among: int) -> Iterator[Outcome]:
        pipeline = self._pipeline
        if at == len(pipeline.steps):
            if text:
                yield Outcome.then_any(self.closed(at, text, False), pipeline.size)
            spelled = spell(text.encode()) if pipeline.on_bytes else text
            yield from pipeline.words(self._parse).cases(spelled)
            return
        step = pipeline.steps[at]
        cases = pipeline.cases_of(at, self._parse, step["op"] == "form" and among > _MOST_SEARCHES)
        if is_first_only(step) and not first:
            yield self.open(at + 1, text, first=False, among=among)
            return
        settled = self.closed(at, "", False)
        if isinstance(cases, cutting.Splits):
            cut = cases.last_cut(text)
            settled = self.closed(at, text[:cut], first)
            text, first, cases = text[cut:], first and not cut, cases.cases
        was_first = first
        if first and text and step["op"] != "added":  # The step may drop the first character.
            pieces = runner([step, _FLAG_FIRST]).pieces(text + INERT)
            first = bool(pieces) and pieces[0][0].startswith(INERT)
        found = set(cases(text))
        count = among * len(found)
        is_rewrite = step["op"] != "added" and not splits(step)
        if is_rewrite and (count > _MOST_CASES or count * len(text) > _MOST_CHARS):
            found = {rewriting.as_one(found)}
        for case in found:
            ids = [
                self.closed(at + 1, part.text, first and not number)
                if part.id is None
                else np.array([part.id], np.uint32)
                for number, part in enumerate(case.closed)
            ]
            if case.open is None:  # Whatever piece comes next has yet to pass this step.
                yield self.open(at, "", first=False).after(settled, *ids)
                continue
            for is_first in {was_first, False} if case.moves_start else {first and not ids}:
                later = self.open(at + 1, case.open, first=is_first, among=among * len(found))
                yield later.after(settled, *ids)
