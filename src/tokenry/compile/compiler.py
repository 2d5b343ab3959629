"""Puts the lowered steps, model, cuts and decoder together into a Plan."""

from dataclasses import astuple, replace

import numpy as np

from tokenry import _kernel
from tokenry import spec as s
from tokenry.base.errors import FormatError
from tokenry.compile import checks, cuts, decoding, grammars, models, round_trip, steps, superwords
from tokenry.compile.plan import Node, Plan, Switches
from tokenry.spec import frozen_splits

_TRIMMED = "Ġ \t\n\v\f\r\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)


def compile_spec(spec: s.Spec, switches: Switches) -> Plan:
    checks.check(spec)
    spec = frozen_splits.unfolded(spec) if switches.cuts else spec
    added = _as_matched(spec)
    lowered = [step for _, stage in stages(spec) for step in stage]
    on_bytes = bool(lowered) and lowered[-1]["op"] == "spell" and models.takes_bytes(spec.model)
    byte_level = any(step["op"] == "spell" for step in lowered)
    replaces_bytes = any(step["op"] == "spacing" for step in lowered[:2])
    lowered = steps.without_idle_splits(lowered[:-1] if on_bytes else lowered)
    if switches.simd != "off":
        lowered = grammars.recognise(lowered)

    special_ids = sorted({token.id for token in added if token.special})
    model = models.lower(spec.model, special_ids, on_bytes=on_bytes, pruning=switches.pruning)
    frozen = steps.added(s.AddedToken(id, spec.model.tokens[id] or "") for id in spec.model.frozen)
    if switches.cuts:
        layout = cuts.find(lowered, frozen, model)
        if not spec.template.trim_offsets:  # Spans are trimmed before a second stage joins them.
            model, layout = superwords.split(spec.model, model, layout)
    else:
        layout = cuts.Layout(lowered + frozen, None, [])

    tokens = _all_tokens(spec.model.tokens, added)
    decoder, arrays = decoding.lower(spec, tokens)
    arrays["token_blob"], arrays["token_bounds"] = _kernel.flatten(tokens, None)
    single = [slot.content for slot in spec.template.single]
    text_at = single.index("A")
    pipeline = {
        **layout._asdict(),
        "model": model.node,
        "edges": cuts.tells_edges(layout.tail, model.node),
        "tracks": _asks_for_origin(lowered),
        "seams": cuts.seams(layout, model.node, getattr(spec.model, "supermerges", ())),
        "trim": _trim(spec.template, tokens, added),
        "before": [id for ids in single[:text_at] for id in ids],
        "after": [id for ids in single[text_at + 1 :] for id in ids],
        "vocab_size": len(tokens),
    }
    meta = {
        "pipeline": pipeline,
        "caches_added": any(step["op"] == "added" for step in layout.tail[: -len(frozen) or None]),
        "decoding": decoder,
        "keeps_text": round_trip.holds(spec, lowered, model.node),
        "invalid_bytes": "escape" if byte_level or replaces_bytes else spec.invalid_text,
        "invalid_text": spec.invalid_text,
        "added_tokens": [tuple(vars(token).values()) for token in spec.added_tokens],
        "special_ids": special_ids,
        "template": astuple(spec.template),
        "roles": dict(spec.roles),
        "stop_ids": list(spec.stop_ids),
        "max_length": spec.max_length,
        "padding_side": spec.padding_side,
        "truncation_side": spec.truncation_side,
        "chat_templates": dict(spec.chat_templates),
    }
    return Plan(meta, arrays)


def stages(spec: s.Spec) -> list[tuple[str, list[Node]]]:
    """Everything before the model, in order: each stage's name and its steps."""
    added, longest_first = _as_matched(spec), spec.added_matching == "longest_first"
    raw, normalized = (
        steps.added((t for t in added if t.normalized is late), longest_first=longest_first)
        for late in (False, True)
    )
    found = [
        ("added tokens", raw),
        *((type(part).__name__, list(steps.normalizer(part))) for part in spec.normalizers),
        ("normalized added tokens", normalized),
        *((type(part).__name__, list(steps.pre_tokenizer(part))) for part in spec.pre_tokenizers),
    ]
    return [stage for stage in found if stage[1]]


def _as_matched(spec: s.Spec) -> list[s.AddedToken]:
    """The added tokens, with their content normalized where they match after normalization."""
    if not spec.normalizers or not any(token.normalized for token in spec.added_tokens):
        return list(spec.added_tokens)
    rewrite = _kernel.Steps([step for part in spec.normalizers for step in steps.normalizer(part)])
    return [
        replace(token, content="".join(text for text, _ in rewrite.pieces(token.content)))
        if token.normalized
        else token
        for token in spec.added_tokens
    ]


def _all_tokens(
    vocabulary: tuple[str | None, ...], added: list[s.AddedToken]
) -> tuple[str | None, ...]:
    tokens = list(vocabulary)
    tokens += [None] * (max((token.id + 1 for token in added), default=0) - len(tokens))
    for token in added:
        tokens[token.id] = token.content
    while tokens and tokens[-1] is None:
        tokens.pop()
    if not tokens:
        raise FormatError("the vocabulary is empty.")
    return tuple(tokens)


def _asks_for_origin(lowered: list[Node]) -> bool:
    """Whether a step asks if its piece starts the text, after one that may have moved the start."""
    last = max((at for at, step in enumerate(lowered) if step.get("only_first")), default=0)
    # The step just before it is the one that writes the space marker.
    return not all(map(steps.keeps_start, lowered[: max(last - 1, 0)]))


def _trim(
    template: s.Template, tokens: tuple[str | None, ...], added: list[s.AddedToken]
) -> Node | None:
    if not template.trim_offsets:
        return None
    texts = [token or "" for token in tokens]
    kept = [[len(strip(text, _TRIMMED)) for text in texts] for strip in (str.lstrip, str.rstrip)]
    spaces = np.minimum(np.array(list(map(len, texts))) - np.array(kept), 254).T
    spaces[[token.id for token in added]] = 255
    return {"spaces": spaces.astype(np.uint8, order="C"), "keep_first": template.keep_first_space}
