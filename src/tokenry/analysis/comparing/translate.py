"""Carries IDs from one tokenizer to another, and flags those that have no counterpart.

Ordinary tokens are matched by their bytes, so GPT-2's `Ġthe` is Mistral's `▁the`. Special tokens
are matched by name, or else by role. A row of IDs is decoded and encoded again, since the new
tokenizer may split its text elsewhere. A logit bias belongs to one token, so it moves only where
the new tokenizer has that very token.
"""

from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import groupby
from typing import Any

from tokenry.analysis.statistics.meters import Source, tokenizer_of
from tokenry.analysis.statistics.summary import Json
from tokenry.base.checks import real_number
from tokenry.base.errors import InputError, InputTypeError
from tokenry.decoding.decoder import Decoder
from tokenry.decoding.ids import Ids, flatten
from tokenry.engine import Engine, engine_of
from tokenry.tokenizer import Tokenizer

# The closest meaning first, for a token with several roles.
_ROLES = ("eos", "bos", "sep", "cls", "mask", "pad", "unk")


class Lexicon:
    """What a tokenizer's IDs mean: the bytes of an ordinary token, the name of a special one."""

    def __init__(self, engine: Engine) -> None:
        self.specials = {id: engine.id_to_token(id) or "" for id in sorted(engine.special_ids)}
        self.special_ids = {name: id for id, name in self.specials.items()}
        ids = engine.spellings.is_ordinary.nonzero()[0].tolist()
        if (table := engine.decode_table).tabular and not table.after:
            # The table has each token's bytes as they are, which spares a call for each.
            blob, bounds = table.blob.tobytes(), table.bounds.tolist()
            self.texts = {id: blob[bounds[id] : bounds[id + 1]] for id in ids}
        else:
            self.texts = {id: engine.companion(Decoder).token_bytes(id) for id in ids}
        self._byte_tokens = engine.spellings.byte_tokens

    @cached_property
    def ids(self) -> dict[bytes, int]:
        """The ID of each ordinary token, by its bytes.

        Where `<0x41>` and `A` mean the same, a model writes the second. So byte tokens and higher
        IDs come first in the order, and the others overwrite them.
        """
        order = sorted(self.texts, key=lambda id: (id not in self._byte_tokens, -id))
        return {self.texts[id]: id for id in order}

    def shown(self, id: int) -> str:
        """A token as a report shows it, with escapes for a part of a character."""
        if id in self.specials:
            return self.specials[id]
        return self.texts[id].decode(errors="backslashreplace")


def lexicon(tok: Tokenizer) -> Lexicon:
    """The tokenizer's Lexicon, which is made once."""
    return engine_of(tok).companion(Lexicon)


def _special_counterpart(old: Tokenizer, new: Tokenizer, id: int) -> int | None:
    """The special token with the same name, or else with the same role."""
    if (found := lexicon(new).special_ids.get(lexicon(old).specials[id])) is not None:
        return found
    roles = [role for role in _ROLES if engine_of(old).roles.get(role) == id]
    return engine_of(new).roles.get(roles[0]) if roles else None


def translate_ids(old: Source, new: Source, ids: Ids) -> Json:
    """The IDs that `new` gives the text that `ids` stand for under `old`.

    A special token goes to the one with its name, or else its role. `missing` has the place, ID
    and reason of everything that could not be carried over.

    >>> translate_ids("cl100k_base", "o200k_base", [9906, 1917])
    {'ids': [13225, 2375], 'missing': []}
    """
    old, new = tokenizer_of(old), tokenizer_of(new)
    meanings, listed = lexicon(old), [int(id) for id in flatten(ids)]
    old.decode_bytes(listed)  # Names an ID that does not exist.
    result: list[int] = []
    missing: list[Json] = []

    def flag(index: int, text: str, reason: str) -> None:
        missing.append({"index": index, "id": listed[index], "text": text, "reason": reason})

    start = 0
    for is_special, items in groupby(listed, meanings.specials.__contains__):
        run = list(items)
        if is_special:
            for index, id in enumerate(run, start):
                found = _special_counterpart(old, new, id)
                result += [] if found is None else [found]
                if id == engine_of(old).unknown_id:
                    flag(index, meanings.shown(id), "the text behind an unknown token is lost")
                elif found is None:
                    flag(index, meanings.shown(id), "no special token has its name or its role")
        else:
            encoded, problem = _encode(new, old.decode_bytes(run))
            result += encoded
            if problem:
                flag(start, *problem)
        start += len(run)
    return {"ids": result, "missing": missing}


def _encode(new: Tokenizer, data: bytes) -> tuple[list[int], tuple[str, str] | None]:
    """The IDs of some bytes, and if any text is lost on the way, that text and the reason."""
    text = data.decode(errors="replace")
    # A run may begin or end inside a character. Only some tokenizers can take such bytes.
    if text.encode() != data:
        try:
            ids = new.encode(data, add_special_tokens=False)
        except InputError:
            ids = new.encode(text, add_special_tokens=False)
        if new.decode_bytes(ids) == data:
            return ids, None
        return ids, (text[:40], "the run that starts here holds a part of a character")
    ids = new.encode(text, add_special_tokens=False)
    if (unk := engine_of(new).unknown_id) is not None and unk in ids:
        start, end = new.tokenize(text, add_special_tokens=False).offsets[ids.index(unk)]
        return ids, (text[start:end][:40], "the run that starts here has text that is unknown")
    return ids, None


def translate_logit_bias(old: Source, new: Source, bias: Mapping[Any, float]) -> Json:
    """The same biases under the IDs that `new` has for the same tokens.

    A token that `new` spells with several is listed in `missing`, since a bias on those would
    touch other words too. Keys may be strings, as they are in JSON.

    >>> translate_logit_bias("cl100k_base", "o200k_base", {9906: -100})["bias"]
    {13225: -100}
    """
    old, new = tokenizer_of(old), tokenizer_of(new)
    before, after = lexicon(old), lexicon(new)
    result: dict[int, float] = {}
    moved, missing = [], []
    for id, value in _entries(bias):
        data = old.token_bytes(id)  # Names an ID that does not exist.
        entry = {"id": id, "text": before.shown(id), "bias": value}
        found = _special_counterpart(old, new, id) if id in before.specials else after.ids.get(data)
        if found is not None and result.setdefault(found, value) == value:
            moved.append(entry | {"new_id": found})
        elif found is not None:
            missing.append(entry | {"pieces": [], "reason": f"ID {found} has another bias"})
        elif id in before.specials:
            missing.append(entry | {"pieces": [], "reason": "no such special token"})
        else:
            tokens = [after.shown(each) for each in _encode(new, data)[0]]
            reason = "read as another token" if len(tokens) == 1 else "not one token"
            missing.append(entry | {"pieces": tokens, "reason": reason})
    return {"bias": result, "translated": moved, "missing": missing}


def _entries(bias: Mapping[Any, Any]) -> Iterable[tuple[int, Any]]:
    """Each ID of a logit bias with its value, both checked. The value keeps its type."""
    example = 'as in {"9906": -100}'
    if not isinstance(bias, Mapping):
        raise InputTypeError(f"A logit bias maps IDs to numbers, {example}.")
    for key, value in bias.items():
        name = str(key).strip()
        if not (name.isdecimal() and len(name) < 20):
            raise InputError(f"{name[:40]!r} is not an ID. Write the logit bias {example}.")
        real_number(f"The bias of ID {name}", value)
        yield int(name), value
