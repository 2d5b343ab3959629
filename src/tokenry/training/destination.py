"""Sees to it that a training run ends with its tokenizer on the disk.

A run may take hours. So the design is tried against the target's format before any text is read,
and a result that still cannot be saved as asked is kept in tokenry's own format.
"""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tokenry.base import files
from tokenry.base.errors import ConversionError, InputError, StorageError
from tokenry.engine import engine_of
from tokenry.saving import Format
from tokenry.saving.conversion import Conversion, convert
from tokenry.saving.preflight import files_for
from tokenry.tokenizer import Tokenizer
from tokenry.training import Trainer
from tokenry.training.words import Words


def trainer_for(format: Format, options: Mapping[str, Any]) -> Trainer:
    """A Trainer with these options, and with defaults that `format` can hold."""
    steps = ("normalization", "pattern", "like", "alphabet")
    is_default = all(options.get(name) is None for name in steps)
    has_fitting_model = options.get("algorithm") in ("unigram", "word", "char")
    if format == "sentencepiece" and is_default and has_fitting_model:
        options = {**options, "normalization": "sentencepiece_exact"}
    return Trainer(**options)


def check_savable(trainer: Trainer, target: Path, format: Format, force: bool) -> None:
    """Refuse now what would be refused after the work, by training the design on one word."""

    if trainer.options.algorithm == "boundless" and format != "tokenry":
        raise InputError(
            f"The {format} format cannot express BoundlessBPE, where only whole words may join. "
            "Name a file that ends in .tokenry, or use --algorithm superbpe."
        )
    with warnings.catch_warnings(action="ignore"):
        trial = trainer.fit(Words.of({"a": 1}), ["a"])
    try:
        paths = files_for(trial.spec, target, format)
    except ConversionError as error:
        raise ConversionError(f"This design cannot be saved as {format}: {error}") from None
    files.check_outputs(paths, force=force)


def save_or_keep(tok: Tokenizer, path: Path, format: Format, force: bool) -> Conversion:
    """Save the tokenizer. If that fails, keep it in a spare file, which the error names."""

    try:
        return convert(engine_of(tok), path, format, force=force)
    except (ConversionError, StorageError, InputError) as error:
        # With the fingerprint in its name, the spare can replace only the same tokenizer.
        spare = Path(f"{path.name or 'trained'}.{tok.fingerprint[-8:]}.tokenry")
        spare = path.parent / spare if os.access(path.parent, os.W_OK) else spare
        convert(engine_of(tok), spare, "tokenry", force=True)
        raise type(error)(
            f"{error}\nThe trained tokenizer is kept in {spare}, which `tokenry convert` takes."
        ) from None
