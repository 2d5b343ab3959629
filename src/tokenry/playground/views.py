"""What the page shows of one tokenizer, as JSON data.

A view has parallel lists, not an object for each token, so that a long text stays quick to send. A
piece is a stretch of text with the tokens that cover it: several if they share a character, and
none if the tokenizer dropped it.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from tokenry.analysis.inspecting import inspect as inspection
from tokenry.base.errors import InputError, TokenryError
from tokenry.decoding.decoder import Decoder
from tokenry.engine import Engine, Special, engine_of
from tokenry.reports import colouring
from tokenry.reports.colouring import Kind, Piece
from tokenry.tokenizer import Tokenizer

Json = dict[str, Any]


class Views:
    def __init__(self, name: str, tok: Tokenizer, template: str | None = None) -> None:
        self.name, self._tok, self._template = name, tok, template

    def summary(self) -> Json:
        return {"name": self.name, "vocab_size": self._tok.vocab_size}

    @cached_property
    def _untrimmed(self) -> Engine:
        """The same IDs, with the spaces that a token holds left in its span."""
        engine = engine_of(self._tok)
        if not engine.template.trim_offsets:
            return engine
        template = replace(engine.template, trim_offsets=False)
        return Engine.from_spec(replace(engine.spec, template=template), name=engine.name)

    def text(self, text: str, *, add_special_tokens: bool, special: Special) -> Json:
        rows = self._untrimmed.rows(
            [text], add_special_tokens=add_special_tokens, special=special, offsets="char"
        )
        assert rows.offsets is not None
        ids, spans = rows.ids.tolist(), list(zip(*rows.offsets.T.tolist(), strict=True))
        entries = self._entries(ids)
        names = [entries[id][0] for id in ids]
        pieces = colouring.pieces_of_text(text, spans, self._kinds(ids), names)
        # Where each piece ends in the text. One that was inserted takes up none of it.
        ends, end, at = [], 0, 0
        for piece in pieces:
            inserted = piece.kind == "special" and spans[at][0] == spans[at][1]
            if not inserted and text.startswith(piece.text, end):
                end += len(piece.text)
            ends.append(end)
            at += piece.tokens
        return self._view(ids, entries, pieces) | {"ends": ends}

    def chat(self, messages: Any, tools: Any, *, prompt: bool, special: Special) -> Json:
        if self._template is None and not engine_of(self._tok).chat_templates:
            raise InputError(
                "This tokenizer has no chat template. Give the playground a --template, or the "
                "tokenizer of a chat model."
            )
        chat = self._tok.chat(
            messages,
            tools=tools,
            add_generation_prompt=prompt,
            template=self._template,
            special=special,
        )
        ids = chat.ids
        try:
            mask = chat.assistant_mask
        except TokenryError:  # There is no reply, or the template hides it.
            mask = [0] * len(ids)
        entries = self._entries(ids)
        contents = (bytes.fromhex(entries[id][1]) for id in ids)
        pieces = list(colouring.pieces_of_bytes(contents, self._kinds(ids), mask))
        learned = [int(piece.learned) for piece in pieces]
        return self._view(ids, entries, pieces) | {"learned": learned, "replied": sum(mask)}

    def trace(self, text: str, *, special: Special) -> Json:
        return inspection.trace(self._tok, text, add_special_tokens=False, special=special)

    def _entries(self, ids: Sequence[int]) -> dict[int, tuple[str, str]]:
        """Each ID's name in the vocabulary, and its bytes in hexadecimal."""
        name, content = (
            engine_of(self._tok).id_to_token,
            engine_of(self._tok).companion(Decoder).token_bytes,
        )
        return {id: (name(id) or "", content(id).hex(" ")) for id in set(ids)}

    def _kinds(self, ids: Sequence[int]) -> list[Kind]:
        kinds: dict[int | None, Kind] = dict.fromkeys(engine_of(self._tok).special_ids, "special")
        kinds[engine_of(self._tok).unknown_id] = "unknown"
        return [kinds.get(id, "token") for id in ids]

    def _view(self, ids: list[int], entries: dict[int, Any], pieces: Sequence[Piece]) -> Json:
        unknown = engine_of(self._tok).unknown_id
        return {
            "ids": ids,
            "entries": entries,
            "texts": [piece.text for piece in pieces],
            "kinds": [piece.kind for piece in pieces],
            "counts": [piece.tokens for piece in pieces],
            "unknown": 0 if unknown is None else ids.count(unknown),
            "max_length": self._tok.max_length,
        }
