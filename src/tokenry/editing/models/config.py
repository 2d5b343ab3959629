"""Reads and rewrites the sizes and token IDs in a transformers config or generation config.

Each architecture has keys of its own, so they are recognised by the form of their names, at any
depth. Every function returns a new dict, and leaves alone what it does not recognise.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tokenry.base.errors import InputError
from tokenry.editing.models.embeddings import RowMap

Json = dict[str, Any]
Place = tuple[str, ...]  # The keys that lead to a setting.
Roles = Mapping[str, int | list[int] | None]

# Keys whose values are IDs, such as "eos_token_id" and Whisper's "lang_to_id".
_NAMES_IDS = re.compile(
    r"(^|_)token_(id|ids|index)$|^(bos|eos|pad|unk|mask)_index$"
    r"|^(lang|task)_to_id$|^text_decoder_lang_to_code_id$|^vocabulary_map$"
)
# Keys such as "image_patch_id", which are taken for IDs if they have that of an added token.
_MAY_NAME_AN_ID = re.compile(r"(?<!layer)(?<!lang)_id$")
# Keys for the ID at which the tokens for images or sound begin.
_OPENS_A_RANGE = re.compile(r"(vocab|token)_offset$")
_SUPPRESSED = ("suppress_tokens", "begin_suppress_tokens")
_TEXT_PARTS = ("text_config", "llm_config", "language_config", "decoder")


def numbers(config: Json) -> dict[Place, int]:
    """Every setting that is a whole number."""
    return {place: value for place, value in leaves(config) if type(value) is int}


def leaves(config: Json, within: Place = ()) -> Iterator[tuple[Place, Any]]:
    """Every setting that is not itself a group of settings."""
    for key, value in config.items():
        if isinstance(value, dict):
            yield from leaves(value, (*within, key))
        else:
            yield (*within, key), value


def text_part(config: Json) -> Place:
    """Where the settings of the language model are, which a model of several parts nests."""
    for key in _TEXT_PARTS:
        if isinstance(part := config.get(key), dict):
            inner = text_part(part)
            if inner or "vocab_size" in part:
                return (key, *inner)
    return ()


def resized(config: Json, sizes: Mapping[Place, int], within: Place = ()) -> Json:
    """`config` with these sizes, where it states them."""
    return {
        key: resized(value, sizes, place) if isinstance(value, dict) else sizes.get(place, value)
        for key, value in config.items()
        for place in [(*within, key)]
    }


@dataclass(frozen=True)
class Renumbering:
    """Gives the token IDs in a config their new numbers."""

    rows: RowMap
    sizes: Collection[int]  # The model's sizes for the old vocabulary.
    added_ids: Collection[int]  # Those of the old vocabulary's added tokens.
    file: str  # For errors.

    def apply(self, config: Json, *, is_nested: bool = False) -> Json:
        """`config` with the new IDs.

        An entry that forbids or biases a removed token is dropped. Any other that names one is an
        error.
        """
        # A part with a vocabulary of its own, such as a codec, means that by the IDs within it.
        own = config.get("vocab_size")
        first = own if is_nested and type(own) is int and own not in self.sizes else 0
        return {key: self._entry(key, value, first) for key, value in config.items()}

    def _entry(self, key: str, value: Any, first: int) -> Any:
        if _OPENS_A_RANGE.search(key) and type(value) is int and value > 0:
            if self.rows.size > len(self.rows.id_map):
                raise InputError(
                    f"{self.file}: the model takes the IDs from {value:,} on for images or sound "
                    f"({key}), so no token for text can follow them. Rename an unused one instead."
                )
            return int((self.rows.id_map[:value] >= 0).sum())
        is_added = type(value) is int and value in self.added_ids
        if _NAMES_IDS.search(key) or (is_added and _MAY_NAME_AN_ID.search(key)):
            return self._mapped(value, key, first)
        if isinstance(value, dict):
            return self.apply(value, is_nested=True)
        if not isinstance(value, list):
            return value
        if key in (*_SUPPRESSED, "bad_words_ids"):
            return self._mapped(list(filter(self._survives, value)), key)
        if key == "forced_decoder_ids":
            return [[place, self._mapped(id, key)] for place, id in value]
        if key == "sequence_bias":
            return [[self._mapped(ids, key), bias] for ids, bias in value if self._survives(ids)]
        return value

    def _survives(self, ids: Any) -> bool:
        """Whether these IDs still mean what they did. A spare row may be dropped, or taken."""
        if isinstance(ids, list):
            return all(map(self._survives, ids))
        # `type` keeps out True and False. A number such as -1 is no token's ID.
        if type(ids) is not int or ids < 0:
            return True
        if ids < len(self.rows.id_map):
            return bool(self.rows.id_map[ids] >= 0)
        return ids >= (max(self.sizes) if self.rows.removes else self.rows.size)

    def _mapped(self, ids: Any, key: str, first: int = 0) -> Any:
        if isinstance(ids, list):
            return [self._mapped(id, key, first) for id in ids]
        if isinstance(ids, dict):
            return {name: self._mapped(id, key, first) for name, id in ids.items()}
        if type(ids) is not int or ids < first:
            return ids
        is_token = ids < len(self.rows.id_map)
        if self._survives(ids):
            return int(self.rows.id_map[ids]) if is_token else ids
        if is_token:
            raise InputError(
                f"{self.file}: {key} names the ID {ids}, which the edit removes. Prune to a larger "
                "size, or first give that token a role."
            )
        raise InputError(
            f"{self.file}: {key} names the ID {ids}, which has no token, and the edit would "
            f"{'drop its row' if self.rows.removes else 'give it to a new one'}. First set {key} "
            "to a token's ID, or add special tokens to the model's tokenizer up to that ID."
        )


def with_roles(config: Json, roles: Roles) -> Json:
    """`config` with the IDs of `roles`, which holds only those that the edit changed.

    BOS, EOS and padding are always written, and other roles only if the config has them.
    """
    ids = {f"{role}_token_id": id for role, id in roles.items()}
    usual = ("bos_token_id", "eos_token_id", "pad_token_id")
    changed = config | {key: id for key, id in ids.items() if key in usual or key in config}
    return changed | {key: with_roles(config[key], roles) for key in text_part(config)[:1]}
