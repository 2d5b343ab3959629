"""The options of `from_pretrained` that change the pipeline.

Only a caller's apply. The same keys in tokenizer_config.json do not, because tokenizer.json already
says what the model was trained with.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, assert_never

from tokenry import spec as s
from tokenry.base import alphabet
from tokenry.spec.patterns import PATTERNS

Step = s.Normalizer | s.PreTokenizer | s.Decoder

# Each of BERT's options, and the field of its normalizer that it sets.
_BERT = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}

PIPELINE_OPTIONS = {*_BERT, "add_prefix_space", "trim_offsets", "legacy", "fix_mistral_regex"}


def edits(spec: s.Spec, options: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of `spec` that the options change."""
    given = {key: value for key, value in options.items() if value is not None}
    prefix = given.get("add_prefix_space")
    template = replace(
        spec.template, trim_offsets=given.get("trim_offsets", spec.template.trim_offsets)
    )
    if prefix is not None and any(isinstance(step, s.ByteLevel) for step in spec.pre_tokenizers):
        template = replace(template, keep_first_space=prefix)
    steps = spec.pre_tokenizers
    if given.get("fix_mistral_regex") and steps and isinstance(steps[0], s.Split):
        steps = (s.Split(s.Pattern(PATTERNS["tekken"])), *steps[1:])
    fields = {
        "normalizers": _changed(spec.normalizers, given),
        "pre_tokenizers": _changed(steps, given),
        "decoders": spec.decoders and _changed(spec.decoders, given),
        "template": template,
    }
    return {name: value for name, value in fields.items() if value != getattr(spec, name)}


def _changed(steps: tuple[Step, ...], given: Mapping[str, Any]) -> tuple[Step, ...]:
    changed = (_step(step, given) for step in steps)
    return tuple(step for step in changed if step is not None)


def _step(step: Step, given: Mapping[str, Any]) -> Step | None:
    """The step as the options change it, or None if they remove it."""
    prefix = given.get("add_prefix_space")
    match step:
        case s.BertNormalizer():
            return replace(step, **{_BERT[key]: given[key] for key in _BERT if key in given})
        # After a Split, the space would go before every word.
        case s.ByteLevel(use_regex=True) if prefix is not None:
            return replace(step, add_prefix_space=prefix)
        case s.SentencePieceNormalizer() | s.SentencePieceDecoder() if prefix is not None:
            return replace(step, add_dummy_prefix=prefix)
        # Older Llama files add the space, and take it off again, in steps of their own.
        case s.Prepend(prefix=alphabet.MARKER) | s.StripDecoder(content=" ", start=1) if (
            prefix is False
        ):
            return None
        case s.Metaspace() if prefix is False:
            return replace(step, prepend_scheme="never")
        case s.Metaspace() if step.prepend_scheme == "never" and not prefix:
            return step
        # With `legacy`, the text after each added token gets a space too.
        case s.Metaspace() if "legacy" in given or step.prepend_scheme == "never":
            return replace(step, prepend_scheme="always" if given.get("legacy") else "first")
        case (
            s.UnicodeForm()
            | s.Lowercase()
            | s.Strip()
            | s.StripAccents()
            | s.Replace()
            | s.Prepend()
            | s.Nmt()
            | s.ByteMap()
            | s.Precompiled()
            | s.SentencePieceNormalizer()
            | s.CharMap()
            | s.ByteLevel()
            | s.Split()
            | s.Metaspace()
            | s.Whitespace()
            | s.WhitespaceSplit()
            | s.BertPreTokenizer()
            | s.Punctuation()
            | s.Digits()
            | s.CharDelimiterSplit()
            | s.UnicodeScripts()
            | s.FixedLength()
            | s.ByteLevelDecoder()
            | s.ByteFallback()
            | s.Fuse()
            | s.StripDecoder()
            | s.WordPieceDecoder()
            | s.SuffixDecoder()
            | s.CTCDecoder()
            | s.SentencePieceDecoder()
        ):
            return step
        case _:
            assert_never(step)
