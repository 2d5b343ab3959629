"""Sees to it that a training run ends with its tokenizer on the disk.

A run may take hours. So the design is tried against the target's format before any text is read,
and a result that still cannot be saved as asked is kept in tokenry's own format.
"""

import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokenry import formats, spec as s
from tokenry.base import files
from tokenry.base.errors import ConversionError, InputError, StorageError
from tokenry.engine import engine_of
from tokenry.saving import Format
from tokenry.saving.conversion import Conversion, convert, drafts
from tokenry.saving.preflight import check_steps, files_for
from tokenry.tokenizer import Tokenizer
from tokenry.training import Trainer
from tokenry.training.words import Words

_STEPS = ("normalization", "pattern", "like", "alphabet")


def trainer_for(format: Format, options: Mapping[str, Any]) -> Trainer:
    """A Trainer with these options, and with defaults that `format` can hold."""
    if format == "gguf":
        return Trainer(**_for_llama_cpp(options))
    is_default = all(options.get(name) is None for name in _STEPS)
    has_fitting_model = options.get("algorithm") in ("unigram", "word", "char")
    if format == "sentencepiece" and is_default and has_fitting_model:
        options = {**options, "normalization": "sentencepiece_exact"}
    return Trainer(**options)


def _for_llama_cpp(options: Mapping[str, Any]) -> Mapping[str, Any]:
    """The options, with steps that llama.cpp has wherever the user chose none."""
    if options.get("like") is not None:
        return options
    usual = Trainer(**options)
    algorithm, digits = usual.options.algorithm, usual.options.digits
    if algorithm == "unigram" and usual.options.byte_fallback is None:
        options = {**options, "byte_fallback": False}
    if options.get("pattern") is not None or algorithm in ("word", "boundless"):
        return options
    if algorithm == "superbpe":
        return {**options, "pattern": "superbpe"}
    if _trial(usual).spec.is_byte_level:
        # llama.cpp only approximates the usual pattern, o200k. These it has exactly.
        return {**options, "pattern": "qwen35" if digits in (None, "single") else "llama3"}
    options = {**options, "pattern": None if algorithm == "wordpiece" else "spaces"}
    if algorithm not in ("wordpiece", "unigram") or digits:
        return options
    # llama.cpp has its own version of these two's steps. The file of a trial has the nearest.
    trial = _trial(Trainer(**options)).spec
    [(_, source)] = drafts(trial, Path("trial.gguf"), "gguf")
    like = replace(formats.read(source), added_tokens=trial.added_tokens, roles=trial.roles)
    if algorithm == "wordpiece":
        if not all(isinstance(step, s.BertNormalizer | s.Lowercase) for step in trial.normalizers):
            return options
        # The trainer takes the prefix from the decoder, and llama.cpp's words have none.
        like = replace(like, decoders=(s.WordPieceDecoder(prefix=""),))
    else:
        like = replace(like, pre_tokenizers=(s.Metaspace(prepend_scheme="never"),))
    return {**options, **dict.fromkeys(_STEPS), "like": Tokenizer(like)}


def _trial(trainer: Trainer) -> Tokenizer:
    """The trainer's design, trained on one word."""
    with warnings.catch_warnings(action="ignore"):
        return trainer.fit(Words.of({"a": 1}), ["a"])


def check_savable(trainer: Trainer, target: Path, format: Format, force: bool) -> None:
    """Refuse now what would be refused after the work, by training the design on one word."""

    if trainer.options.algorithm == "boundless" and format != "tokenry":
        raise InputError(
            f"The {format} format cannot express BoundlessBPE, where only whole words may join. "
            "Name a file that ends in .tokenry, or use --algorithm superbpe."
        )
    trial = _fitted(_trial(trainer), format)
    try:
        paths = files_for(trial.spec, target, format)
        if format == "gguf":
            check_steps(engine_of(trial), target, force=force)
    except ConversionError as error:
        raise ConversionError(f"This design cannot be saved as {format}: {error}") from None
    files.check_outputs(paths, force=force)


def _fitted(tok: Tokenizer, format: Format) -> Tokenizer:
    """The trained tokenizer without the limit on a word's length, if `format` has none."""
    model = tok.spec.model
    if format != "gguf" or not isinstance(model, s.WordPiece):
        return tok
    engine_of(tok).report_inputs()
    return Tokenizer(replace(tok.spec, model=replace(model, max_chars=None)))


def save_or_keep(tok: Tokenizer, path: Path, format: Format, force: bool) -> Conversion:
    """Save the tokenizer. If that fails, keep it in a spare file, which the error names."""

    try:
        return convert(engine_of(_fitted(tok, format)), path, format, force=force)
    except (ConversionError, StorageError, InputError) as error:
        # With the fingerprint in its name, the spare can replace only the same tokenizer.
        spare = Path(f"{path.name or 'trained'}.{tok.fingerprint[-8:]}.tokenry")
        spare = path.parent / spare if os.access(path.parent, os.W_OK) else spare
        convert(engine_of(tok), spare, "tokenry", force=True)
        raise type(error)(
            f"{error}\nThe trained tokenizer is kept in {spare}, which `tokenry convert` takes."
        ) from None
