"""Writes all that an edit gives: the tokenizer or a fitted model, and the map of IDs."""

import json
from pathlib import Path

from tokenry.base import files
from tokenry.editing.result import Edit
from tokenry.saving import Format


def write_edit(
    edit: Edit,
    target: Path,
    format: Format | None,
    *,
    model: Path | None,
    id_map: Path | None,
    force: bool,
) -> None:
    """Save the tokenizer, with a fitted copy of `model` if there is one, and then the ID map."""
    if model:
        edit.save_model(model, target, force=force)
    else:
        edit.tokenizer.save(target, format, force=force)
    if id_map:
        ids = {"version": 1, "id_map": edit.id_map.tolist(), "masked_ids": edit.masked_ids.tolist()}
        files.write_file(id_map, json.dumps(ids).encode() + b"\n", force=force)


def training_advice(edit: Edit) -> str | None:
    """Why the model must be trained after this edit, if it must."""
    if edit.report.removed:
        cause = "it has never seen the removed tokens' text spelled with the rest"
    elif edit.report.added:
        cause = "the new tokens' embeddings are only averages of old ones"
    else:
        return None
    return f"The model must be trained before use: {cause}."
