"""Finds out, before long work, whether its result could be saved where it is meant to go.

Training or editing may take hours, and `convert` would refuse a bad target only afterwards. These
ask its own questions early, and write nothing.
"""

from pathlib import Path

from tokenry.saving import Format
from tokenry.saving.conversion import draft_files, format_of
from tokenry.spec import Spec


def main_file(target: Path, format: Format | None) -> tuple[Path, Format]:
    """The file that will hold the vocabulary, and the format, which the name may decide."""
    format = format_of(target, format)
    return (target / "tokenizer.json" if format == "hf" else target), format


def files_for(spec: Spec, target: Path, format: Format) -> list[Path]:
    """Every file that saving would write. If the format cannot hold the Spec, a ConversionError."""
    return list(draft_files(spec, target, format)[0])
