"""Rewrites the sizes and token IDs in a transformers config or generation config.

Each architecture has keys of its own, so they are recognised by the form of their names, at any
depth. Every function returns a new dict, and leaves alone what it does not recognise.
"""

import re
from collections.abc import Mapping
from typing import Any

from tokenry.base.errors import InputError
from tokenry.editing.vocabulary import Ids

Json = dict[str, Any]

# Keys whose values are IDs, such as "eos_token_id" and Whisper's "lang_to_id".
_NAMES_IDS = re.compile(r"_token_(id|ids|index)$|^(lang|task)_to_id$")
_SUPPRESSED = ("suppress_tokens", "begin_suppress_tokens")
_TEXT_PARTS = ("text_config", "llm_config", "language_config", "decoder")


def text_part(config: Json) -> Json:
    """The settings of the language model, which a model of several parts nests."""
    parts = (config.get(key) for key in _TEXT_PARTS)
    return next((p for p in parts if isinstance(p, dict) and "vocab_size" in p), config)


def resized(config: Json, before: int, after: int) -> Json:
    """`config` with `after` for each vocabulary size that was `before`."""

    def entry(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return resized(value, before, after)
        return after if key.endswith("vocab_size") and value == before else value

    return {key: entry(key, value) for key, value in config.items()}


def renumbered(config: Json, id_map: Ids, file: str) -> Json:
    """`config` with the new IDs. `file` is its name, for an error.

    An entry that forbids or biases a removed token is dropped. Any other that names one is an
    error.
    """

    def survives(ids: Any) -> bool:
        each = ids if isinstance(ids, list) else [ids]
        # `type` keeps out True and False. A number outside the map, such as -1, is no token's ID.
        return not any(type(id) is int and 0 <= id < len(id_map) and id_map[id] < 0 for id in each)

    def mapped(ids: Any, key: str) -> Any:
        if isinstance(ids, list):
            return [mapped(id, key) for id in ids]
        if isinstance(ids, dict):
            return {name: mapped(id, key) for name, id in ids.items()}
        if not survives(ids):
            raise InputError(
                f"{file}: {key} names the ID {ids}, which the edit removes. Prune to a larger "
                "size, or first give that token a role."
            )
        return int(id_map[ids]) if type(ids) is int and 0 <= ids < len(id_map) else ids

    def entry(key: str, value: Any) -> Any:
        if _NAMES_IDS.search(key):
            return mapped(value, key)
        if isinstance(value, dict):
            return renumbered(value, id_map, file)
        if not isinstance(value, list):
            return value
        if key in (*_SUPPRESSED, "bad_words_ids"):
            return mapped(list(filter(survives, value)), key)
        if key == "forced_decoder_ids":
            return [[place, mapped(id, key)] for place, id in value]
        if key == "sequence_bias":
            return [[mapped(ids, key), bias] for ids, bias in value if survives(ids)]
        return value

    return {key: entry(key, value) for key, value in config.items()}


def with_roles(config: Json, roles: Mapping[str, int | list[int] | None]) -> Json:
    """`config` with the IDs of `roles`, which holds only those that the edit changed.

    BOS, EOS and padding are always written, and other roles only if the config has them.
    """
    ids = {f"{role}_token_id": id for role, id in roles.items()}
    usual = ("bos_token_id", "eos_token_id", "pad_token_id")
    changed = config | {key: id for key, id in ids.items() if key in usual or key in config}
    inner = text_part(config)
    return {k: with_roles(v, roles) if v is inner else v for k, v in changed.items()}
