"""Weighs a folder's vocabulary file against other witnesses, and overrules it where it is wrong.

The witnesses are the publisher's own file, the two configs and the vocabulary itself. The table of
families says what each known fault looks like, and nothing else is ever changed. So a sound folder
stays as it is, and so does one that tokenry saved, whose tokenizer.json is exactly what was meant.

Each change is recorded in `Spec.stored["overruled"]`, for `inspect` and `check` to report.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

from tokenry import spec as s
from tokenry.formats.families import FAMILIES
from tokenry.formats.families.rows import Correction, Family, Insert, Lower, Resplit
from tokenry.formats.hf.side_files import SideFiles
from tokenry.formats.ranks.reader import spelled
from tokenry.spec.patterns import PATTERNS

_CONFIG = "tokenizer_config.json"
_STRING = rb'("(?:[^"\\]|\\.)*")'


def weighed(spec: s.Spec, side: SideFiles) -> s.Spec:
    """`spec` with each known fault mended that the folder shows."""
    if side.is_own:
        return spec
    for family, correction, belongs in _candidates(side):
        asked = side.config.values.get(correction.flag or "")
        if asked is False:
            continue
        # The witness to name, or None if nothing speaks for the correction.
        witness = (
            _CONFIG if asked is True else f"known of {family.name}" * correction.default or None
        )
        if isinstance(correction, Resplit):
            spec = _resplit(spec, side, correction, witness, belongs)
        elif isinstance(correction, Insert) and belongs and witness:
            spec = _inserted(spec, correction, witness)
        elif isinstance(correction, Lower) and belongs and witness:
            spec = _lowered(spec, correction, witness)
    return spec


def overruled(spec: s.Spec) -> list[dict[str, Any]]:
    """What loading overruled, as JSON data."""
    return cast("list[dict[str, Any]]", spec.stored.get("overruled", []))


def overrule(
    spec: s.Spec, why: Correction, witness: str, was: str, now: str, **change: Any
) -> s.Spec:
    """`spec` with one field changed, and a record of it. `was` and `now` put the two in words."""
    [field] = change
    record = {
        "field": field,
        "origin": spec.origins[field],
        "was": was,
        "now": now,
        "reason": why.reason,
        "source": why.source,
        "flag": why.flag,
    }
    return replace(
        spec,
        **change,
        stored={**spec.stored, "overruled": [*overruled(spec), record]},
        origins={**spec.origins, field: witness},
    )


def _candidates(side: SideFiles) -> Iterator[tuple[Family, Correction, bool]]:
    """Every correction, with its family and whether the folder's model is of that family."""
    for family in FAMILIES:
        by_type = not side.model_types.isdisjoint(family.model_types.split())
        for correction in family.corrections:
            yield family, correction, family is side.family or (correction.any_class and by_type)


def _resplit(
    spec: s.Spec, side: SideFiles, rule: Resplit, witness: str | None, belongs: bool
) -> s.Spec:
    """`spec` with the right pattern, if it has the stale one and the evidence is against that."""
    first = next(iter(spec.pre_tokenizers), None)
    if not isinstance(first, s.Split) or first.pattern.source != PATTERNS[rule.stale]:
        return spec
    if rule.stated_as and (right := side.config.optional(rule.stated_as, str)):
        witness = _CONFIG
    elif rule.stated_in and (right := _tekken_pattern(side.files.get(rule.stated_in, b""), spec)):
        witness = rule.stated_in
    elif _is_likely(spec, side, rule, belongs):
        right = PATTERNS[rule.right]
    else:
        return spec
    if right == first.pattern.source or not witness:
        return spec
    steps = (replace(first, pattern=s.Pattern(right)), *spec.pre_tokenizers[1:])
    now = f"the {rule.right} pattern" if right == PATTERNS[rule.right] else f"{witness}'s pattern"
    return overrule(spec, rule, witness, f"the {rule.stale} pattern", now, pre_tokenizers=steps)


def _is_likely(spec: s.Spec, side: SideFiles, rule: Resplit, belongs: bool) -> bool:
    """Whether the rule holds for a folder that does not state its pattern.

    Where there are landmarks, no witness is enough alone: a model type is reused with other
    vocabularies, a vocabulary by other models, and the flag is often set just to silence a warning.
    So two of the three must agree, unless the vocabulary is all that there is to go by.
    """
    if rule.landmarks is None:
        return belongs
    first, tokens = rule.landmarks[0], tuple(rule.landmarks[1].split())
    has_vocabulary = spec.model.tokens[first : first + len(tokens)] == tokens
    is_asked = side.config.values.get(rule.flag or "") is True
    return has_vocabulary + belongs + is_asked >= 2 or (has_vocabulary and not side.model_types)


def _tekken_pattern(head: bytes, spec: s.Spec) -> str | None:
    """The pattern in the head of a tekken.json, if the tokens there are those of `spec`.

    The head is no whole JSON, so it is searched. A file that is damaged is no witness.
    """
    pattern = re.search(rb'"pattern"\s*:\s*' + _STRING, head)
    offset = re.search(rb'"default_num_special_tokens"\s*:\s*(\d{1,9})', head)
    encoded = re.findall(rb'"token_bytes"\s*:\s*"([^"]*)"', head)
    if pattern and offset and encoded:
        with suppress(ValueError):
            if spec.model.tokens[int(offset[1]) :][: len(encoded)] == tuple(spelled(encoded)):
                return str(json.loads(pattern[1]))
    return None


def _inserted(spec: s.Spec, rule: Insert, witness: str) -> s.Spec:
    """`spec` with the role's token beside each text, unless something is inserted there already."""
    template, opens = spec.template, rule.role == "bos"
    has_text = any(slot.content == "A" for slot in template.single)
    if rule.role not in spec.roles or not has_text or template.around_text[not opens]:
        return spec

    def around(slots: tuple[s.Slot, ...]) -> Iterator[s.Slot]:
        for slot in slots:
            token = [s.Slot((spec.roles[rule.role],), slot.type_id)] * isinstance(slot.content, str)
            yield from (*token, slot) if opens else (slot, *token)

    mended = replace(
        template, single=tuple(around(template.single)), pair=tuple(around(template.pair))
    )
    name, place = rule.role.upper(), "first" if opens else "last"
    return overrule(spec, rule, witness, f"no {name}", f"{name} {place}", template=mended)


def _lowered(spec: s.Spec, rule: Lower, witness: str) -> s.Spec:
    """`spec` with a first step that lower-cases, unless one of its steps does."""
    for step in spec.normalizers:
        if isinstance(step, s.Lowercase) or (isinstance(step, s.BertNormalizer) and step.lowercase):
            return spec
    steps = (s.Lowercase(), *spec.normalizers)
    return overrule(spec, rule, witness, "case kept", "lower case", normalizers=steps)
