"""Translates a whole file of stored IDs to another tokenizer, a row at a time.

The file may be larger than memory, so the new rows are written as they are made, and only a summary
is kept.
"""

import json
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from tokenry.analysis.comparing.translate import translate_ids
from tokenry.base import files
from tokenry.base.errors import InputError
from tokenry.corpus.id_rows import IdRow
from tokenry.tokenizer import Tokenizer

_MOST_LISTED = 1000  # Of the IDs with no counterpart. All of them are counted.


def translate_rows(
    old: Tokenizer, new: Tokenizer, rows: Iterable[IdRow], path: Path | None, *, force: bool
) -> dict[str, Any]:
    """The totals, the first row's new IDs, and what has no counterpart.

    With a `path`, each result of `translate_ids` is written there as a line of JSON.
    """
    found: dict[str, Any] = dict.fromkeys(("rows", "old_tokens", "new_tokens", "missing_count"), 0)
    found |= {"missing": [], "first": [], "saved": path and str(path)}
    with files.new_file(path, force=force) if path else nullcontext() as file:
        for row in rows:
            try:
                result = translate_ids(old, new, row.ids)
            except InputError as error:
                raise InputError(f"{row.start.where}: {error}") from error
            if file:
                file.write(json.dumps(result).encode() + b"\n")
            found["first"] = found["first"] if found["rows"] else result["ids"]
            found["rows"] += 1
            found["old_tokens"] += len(row.ids)
            found["new_tokens"] += len(result["ids"])
            found["missing_count"] += len(result["missing"])
            listed = result["missing"][: _MOST_LISTED - len(found["missing"])]
            found["missing"] += [{"where": row.start.where, **each} for each in listed]
    return found
