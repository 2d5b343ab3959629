"""Rewrites a Spec in the components that tokenizer.json has.

Each rewrite is exact wherever the format allows, and otherwise the nearest thing. Which of the two
it was is for the conversion's proof to find.
"""

from collections.abc import Iterator
from dataclasses import replace

from tokenry import spec as s
from tokenry.formats.dialects import respell
from tokenry.spec import frozen_splits
from tokenry.spec.patterns import PATTERNS

_NEVER = -1e6  # The score of a Unigram entry that should match no text.


def lower(spec: s.Spec) -> s.Spec:
    """A Spec that the writer can spell out field by field."""
    added = tuple({token.id: token for token in reversed(spec.added_tokens)}.values())
    added = tuple(sorted(added, key=lambda token: token.id))
    model = spec.model
    if isinstance(model, s.BPE) and model.merges is None:
        model = replace(model, merges=_implied_merges(model))
    cuts = tuple(frozen_splits.splits(replace(spec, model=model)))
    if isinstance(model, s.BPE) and cuts:
        model = replace(model, ignore_merges=True)
    model = replace(model, tokens=_pin_added(model.tokens, added))
    if isinstance(model, s.Unigram):
        model = _fill_unigram(model, added)
    decoders = spec.decoders and tuple(new for old in spec.decoders for new in _decoders(old))
    return replace(
        spec,
        model=model,
        added_tokens=added,
        normalizers=tuple(new for old in spec.normalizers for new in _normalizers(old)),
        pre_tokenizers=(*map(_pre_tokenizer, spec.pre_tokenizers), *cuts),
        decoders=decoders,
    )


def _implied_merges(model: s.BPE) -> tuple[tuple[str, str], ...]:
    """Every way to cut a token into two tokens, in the order in which tokens are preferred.

    The order among one token's cuts is free, since merging always reaches a token by the same cut.
    Tokens of equal score merge from the left, which for runs of one character is longest first.
    """
    ids = {token: id for id, token in enumerate(model.tokens) if token and id not in model.hidden}
    results = sorted(ids, key=ids.__getitem__)
    if (scores := model.scores) is not None:
        results.sort(key=lambda token: (-scores[ids[token]], -len(token)))
    return tuple(
        (token[:cut], token[cut:])
        for token in results
        if ids[token] not in model.frozen
        for cut in range(1, len(token))
        if token[:cut] in ids and token[cut:] in ids
    )


def _pin_added(
    tokens: tuple[str | None, ...], added: tuple[s.AddedToken, ...]
) -> tuple[str | None, ...]:
    """Enters the added tokens in the model's vocabulary, if they would otherwise be renumbered.

    tokenizers ignores their stored IDs, and counts on from the number of the model's entries.
    """
    known = set(tokens) - {None}
    outside = [token for token in added if token.content not in known]
    if all(token.id == id for id, token in enumerate(outside, len(known))):
        return tokens
    pinned = [*tokens, *[None] * (outside[-1].id + 1 - len(tokens))]
    for token in outside:
        pinned[token.id] = token.content
    return tuple(pinned)


def _fill_unigram(model: s.Unigram, added: tuple[s.AddedToken, ...]) -> s.Unigram:
    """A Unigram list has no holes, and every entry of it can match text."""
    lowest = min(
        (score for id, score in enumerate(model.scores) if id not in model.hidden), default=0
    )
    cut_out = {token.id for token in added}
    scores = [*model.scores, *[lowest] * (len(model.tokens) - len(model.scores))]
    tokens = list(model.tokens)
    for id, token in enumerate(tokens):
        if token is None:
            tokens[id], scores[id] = f"<unassigned \uffff{id}>", lowest
        elif id in model.hidden:
            scores[id] = lowest if id in cut_out else _NEVER
    return replace(model, tokens=tuple(tokens), scores=tuple(scores))


def _oniguruma(pattern: s.Pattern) -> s.Pattern:
    return s.Pattern(respell(pattern, "oniguruma")) if pattern.dialect == "fancy" else pattern


def _literal(text: str, content: str) -> s.Replace:
    return s.Replace(s.Pattern(text, "literal"), content)


def _normalizers(step: s.Normalizer) -> Iterator[s.Normalizer]:
    match step:
        case s.Replace():
            yield replace(step, pattern=_oniguruma(step.pattern))
        case s.SentencePieceNormalizer():
            yield from _sentencepiece_steps(step)
        case _:
            yield step


def _sentencepiece_steps(step: s.SentencePieceNormalizer) -> Iterator[s.Normalizer]:
    space = "▁" if step.escape_whitespaces else " "
    if step.charsmap:
        yield s.Precompiled(step.charsmap)
    if step.remove_extra_whitespaces:
        yield s.Replace(s.Pattern(r"\A +|(?<= ) +"), "")
    if step.add_dummy_prefix and not step.whitespace_as_suffix:
        yield s.Prepend(space)
    if step.escape_whitespaces:
        yield _literal(" ", space)
    if step.remove_extra_whitespaces:
        yield s.Replace(s.Pattern(rf"(?<!{space}){space}++\z"), "")
    if step.add_dummy_prefix and step.whitespace_as_suffix:
        yield s.Replace(s.Pattern(r"(?<=[\s\S])\z"), space)


def _pre_tokenizer(step: s.PreTokenizer) -> s.PreTokenizer:
    if not isinstance(step, s.Split):
        return step
    matches_everything = (
        step.pattern.dialect == "fancy" and step.pattern.source in PATTERNS.values()
    )
    if matches_everything and step.behavior == "removed" and step.invert:
        return s.Split(_oniguruma(step.pattern))  # The form that other readers know.
    return replace(step, pattern=_oniguruma(step.pattern))


def _decoders(step: s.Decoder) -> Iterator[s.Decoder]:
    match step:
        case s.Replace():
            yield replace(step, pattern=_oniguruma(step.pattern))
        case s.SentencePieceDecoder():
            yield from (_literal("▁", " "), s.ByteFallback(), s.Fuse())
            if step.add_dummy_prefix or step.remove_extra_whitespaces:
                yield s.StripDecoder(" ", start=1)
        case _:
            yield step
