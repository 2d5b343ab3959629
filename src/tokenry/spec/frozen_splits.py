"""Writes a model's frozen tokens as splits, which tokenizer.json can hold, and reads them back.

A frozen token is cut out of the text before the model sees it. The format has no such thing, and an
added token would not do: the text after one gains a dummy space. So one split sets the tokens
apart, and the model looks each piece up whole. Tokens that merging never gives, such as `<0x0A>`,
would then be found too, so a second split cuts a piece that spells one, where that changes nothing.

Run as they stand, those splits leave no safe cut, and so nothing to cache. `unfolded` restores the
frozen tokens, where it can prove that this gives the same IDs.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, pairwise

from tokenry import spec as s
from tokenry.base.alphabet import BYTE_TOKENS
from tokenry.spec import word_lists
from tokenry.spec.patterns import escape
from tokenry.spec.whole_words import JOINER, MARK
from tokenry.spec.word_lists import LITERAL, any_of, unescape

_SIGNS = frozenset(["▁", MARK, JOINER])
_HIDDEN_CUT = re.compile(rf"({LITERAL})\(\?=\(\?:({LITERAL}(?:\|{LITERAL})*+)\)\\z\)")


def splits(spec: s.Spec) -> Iterator[s.Split]:
    """The steps that stand for the model's frozen tokens. A BPE must have its merges listed."""
    model = spec.model
    frozen = [token for id in model.frozen if (token := model.tokens[id])]
    if not frozen:
        return
    yield s.Split(s.Pattern(any_of(frozen)))
    if isinstance(model, s.BPE) and (branches := _hidden_cuts(model, spec.added_tokens)):
        yield s.Split(s.Pattern(rf"\A(?:{'|'.join(branches)})"))


class _Merges:
    """Applies a model's listed merges to a short text, in plain Python."""

    def __init__(self, model: s.BPE) -> None:
        self._tokens = set(model.tokens)
        fallback = set(BYTE_TOKENS)
        self._spells_all = model.byte_fallback and fallback <= self._tokens
        self._ranks = {pair: rank for rank, pair in enumerate(model.merges or ())}

    def apply(self, text: str) -> list[str]:
        parts, none = list(text), len(self._ranks) + (1 << 32)
        while len(parts) > 1:
            ranks = [self._ranks.get(pair, none) for pair in pairwise(parts)]
            if (best := min(ranks)) == none:
                break
            at = ranks.index(best)
            parts[at : at + 2] = [parts[at] + parts[at + 1]]
        return parts

    def may_cut(self, head: str, tail: str) -> bool:
        """Whether the sides, each looked up whole first, give what merging them together does."""
        sides = ([side] if side in self._tokens else self.apply(side) for side in (head, tail))
        # Unknown characters on both sides of the cut would have been fused.
        known = self._spells_all or head[-1] in self._tokens or tail[0] in self._tokens
        return known and list(chain.from_iterable(sides)) == self.apply(head + tail)


def _hidden_cuts(model: s.BPE, added: tuple[s.AddedToken, ...]) -> list[str]:
    """A branch for the tokens that the model could not give before it looked pieces up whole."""
    merges, found = _Merges(model), model.frozen | {token.id for token in added}
    tails: dict[str, list[str]] = {}
    for id, token in enumerate(model.tokens):
        if not token or id in model.frozen:
            continue
        if id in model.hidden or not (
            model.ignore_merges or id in found or merges.apply(token) == [token]
        ):
            cuts = (at for at in range(1, len(token)) if merges.may_cut(token[:at], token[at:]))
            if at := next(cuts, None):
                tails.setdefault(escape(token[:at]), []).append(escape(token[at:]))
    return [rf"{head}(?=(?:{'|'.join(rest)})\z)" for head, rest in tails.items()]


def _never_a_piece(spec: s.Spec, merges: _Merges) -> set[int]:
    """The added tokens that a lookup cannot give.

    Their text is cut out first or, if it is a special token's read as plain text, may not give its
    ID. That leaves only text which a step rewrites into theirs, and no step here writes anything
    but spaces and marks.
    """
    for step in (*spec.normalizers, *spec.pre_tokenizers):
        match step:
            case s.Replace(content=text) | s.Prepend(text) | s.Metaspace(text) if text in _SIGNS:
                pass
            case s.Split():
                pass
            case _:
                return set()
    return {
        token.id
        for token in spec.added_tokens
        if not (token.single_word or token.normalized)
        if _SIGNS.isdisjoint(token.content) and len(merges.apply(token.content)) > 1
    }


def unfolded(spec: s.Spec) -> s.Spec:
    """`spec` with frozen tokens in place of such splits, or as it is if that is not proven."""
    model, steps = spec.model, spec.pre_tokenizers
    if not isinstance(model, s.BPE) or not model.ignore_merges or model.merges is None:
        return spec
    if model.frozen or model.prefix or model.suffix or model.supermerges or model.deletions:
        return spec
    cuts = _cuts_of(steps[-1]) if steps else []
    at = len(steps) - 1 - bool(cuts)
    if at < 0 or not (listed := _listed(steps[at])):
        return spec
    words = set(listed)
    ids = {token: id for id, token in enumerate(model.tokens) if id not in model.hidden}
    specials = spec.special_ids
    if not all(word in ids and ids[word] not in specials for word in words):
        return spec
    merges = _Merges(model)
    if not all(head + tail not in words and merges.may_cut(head, tail) for head, tail in cuts):
        return spec
    hidden = {ids[token] for token in map("".join, cuts) if token in ids}
    hidden |= _never_a_piece(spec, merges)
    model = replace(
        model, frozen=frozenset(map(ids.__getitem__, words)), hidden=model.hidden | hidden
    )
    return replace(spec, model=model, pre_tokenizers=steps[:at])


def _source(step: s.PreTokenizer) -> str:
    """The regex of a split that isolates its matches."""
    plain = isinstance(step, s.Split) and step == s.Split(s.Pattern(step.pattern.source))
    return step.pattern.source if isinstance(step, s.Split) and plain else ""


def _listed(step: s.PreTokenizer) -> tuple[str, ...]:
    """The texts of a split that takes the longest of them at the leftmost place."""
    source = _source(step)
    words = word_lists.texts_of(source) or ()
    if not words or "" in words:
        return ()
    flat = "|".join(map(escape, sorted(words, key=len, reverse=True)))  # As in the first release.
    return words if source in (flat, any_of(words)) else ()


def _cuts_of(step: s.PreTokenizer) -> list[tuple[str, str]]:
    """The two sides of each hidden token that a split cuts, if that is all it does."""
    found = list(_HIDDEN_CUT.finditer(_source(step)[len(r"\A(?:") : -1]))
    if _source(step) != rf"\A(?:{'|'.join(branch[0] for branch in found)})":
        return []
    return [
        (unescape(branch[1]), unescape(tail))
        for branch in found
        for tail in re.findall(LITERAL, branch[2])
    ]
