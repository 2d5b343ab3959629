"""Reads the value of `--ids`: the IDs themselves, or a file of them."""

import os
import re

from tokenry.base.errors import InputError
from tokenry.cli.id_rows import id_rows
from tokenry.cli.options import Reading


def read_ids(given: str, encoding: str) -> dict[str, list[int]]:
    """Each row of IDs, by its place. There is at least one."""
    in_place = re.match(r"\s*([\[{]|-?\d+([\s,;]|$))", given) and not os.path.isfile(given)
    reading = Reading(lines=True, input_format="text", encoding=encoding)
    paths, texts = ([], [given]) if in_place else ([given], [])
    rows: dict[str, list[int]] = {}
    for row in id_rows(reading.corpus_of(paths, texts)):
        where = row.start.where
        rows[where if where not in rows else f"{where}, row {len(rows) + 1}"] = row.ids
    if not rows:
        name = "Standard input" if given == "-" else given
        raise InputError(f"{name} holds no IDs. Give numbers between spaces or commas.")
    return rows
