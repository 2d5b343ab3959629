"""Finds out, before long work, whether its result could be saved where it is meant to go.

Training or editing may take hours, and `convert` would refuse a bad target only afterwards. These
ask its own questions early, and write nothing.
"""

from pathlib import Path

from tokenry.base.errors import ConversionError
from tokenry.engine import Engine
from tokenry.formats.folder import SIDE_FILES
from tokenry.saving import Format, llama_cpp
from tokenry.saving.conversion import best_draft, drafts, explain, format_of
from tokenry.spec import Spec


def main_file(target: Path, format: Format | None) -> tuple[Path, Format]:
    """The file that will hold the vocabulary, and the format, which the name may decide."""
    format = format_of(target, format)
    return (target / "tokenizer.json" if format == "hf" else target), format


def files_for(spec: Spec, target: Path, format: Format) -> list[Path]:
    """Every file that saving would write. If the format cannot hold the Spec, a ConversionError."""
    return list(next(drafts(spec, target, format))[0])


def check_steps(trial: Engine, target: Path, *, force: bool) -> None:
    """Refuses steps that llama.cpp does not have, whatever vocabulary comes to follow them."""
    draft = best_draft(trial, target, "gguf", force=force)
    if not llama_cpp.cuts_alike(trial.spec, draft.loaded):
        raise ConversionError(llama_cpp.missing_pattern(trial.spec))
    if difference := draft.difference or draft.template_difference:
        raise ConversionError(
            f"it gives other IDs. {explain(difference, trial, draft.copy, 'gguf')}"
        )


def names_in_use(spec: Spec, target: Path, format: Format) -> list[Path]:
    """The paths that no other output may take: those written, and those that loading would read."""
    beside = [target / name for name in SIDE_FILES] if format == "hf" else []
    return [target, *files_for(spec, target, format), *beside]
