"""Builds the steps and the template that a family's class has in its code.

The table of families has them at their defaults, and tokenizer_config.json can change them. Loading
a bare vocabulary uses the result, and so does `check`, to tell what transformers would do.
"""

from collections.abc import Mapping
from dataclasses import replace

from tokenry import spec as s
from tokenry.base.errors import FormatError
from tokenry.formats.families.rows import Pipeline, When
from tokenry.formats.fields import Fields


def normalizers(
    pipeline: Pipeline, config: Fields, charsmap: bytes = b""
) -> tuple[s.Normalizer, ...]:
    """The class's normalizers. `charsmap` is the file's own, if it has one."""
    found: list[s.Normalizer] = []
    for step in pipeline.normalizers:
        if isinstance(step, When):
            found += [step.step] * (config.get(step.flag, bool, step.default) == step.value)
        elif isinstance(step, s.Precompiled):
            found += [s.Precompiled(charsmap)] * bool(charsmap)
        elif isinstance(step, s.BertNormalizer):
            chinese = config.get("tokenize_chinese_chars", bool, True)
            accents = config.optional("strip_accents", bool)
            lowercase = config.get("do_lower_case", bool, True)
            found.append(s.BertNormalizer(True, chinese, accents, lowercase))
        else:
            found.append(step)
    return tuple(found)


def pre_tokenizers(pipeline: Pipeline, config: Fields) -> tuple[s.PreTokenizer, ...]:
    """The class's pre-tokenizers."""
    given = {key: config.optional(key, bool) for key in pipeline.settings.split()}
    prefix = given.get("add_prefix_space")

    def configured(step: s.PreTokenizer) -> s.PreTokenizer:
        if isinstance(step, s.ByteLevel) and prefix:
            return replace(step, add_prefix_space=True)
        if isinstance(step, s.Metaspace) and (prefix is False or given.get("legacy")):
            return replace(step, prepend_scheme="never" if prefix is False else "always")
        return step

    return tuple(map(configured, pipeline.pre_tokenizers))


def template(single: str, pair: str, ids: Mapping[str, int], folder: str) -> s.Template:
    """A template in the notation of `Family`. `ids` has the ID for each word of it."""

    def slots(notation: str) -> tuple[s.Slot, ...]:
        found = []
        for type_id, part in enumerate(notation.split("|")):
            for word in part.split():
                if word in ("A", "B"):
                    found.append(s.Slot("A" if word == "A" else "B", type_id))
                elif word in ids:
                    found.append(s.Slot((ids[word],), type_id))
                else:
                    raise FormatError(
                        f"{folder}: the vocabulary has no {word} token to insert. Name it as "
                        f"{word}_token in a tokenizer_config.json, and load the folder."
                    )
        return tuple(found)

    return s.Template(slots(single), slots(pair))


def with_ends(*, bos: bool, eos: bool) -> tuple[str, str]:
    """The notation for a text and a pair, as `add_bos_token` and `add_eos_token` lay them out."""
    first, last = "bos" * bos, "eos" * eos
    return f"{first} A {last}", f"{first} A {last} | {first} B {last}"
