"""Copies a caller's messages, tools and variables into the values that a template sees.

Only copies made of JSON's types reach a template, so it can call no method of a caller's object.
Each string in a copy knows its author (sandbox/origins.py): REPLY or CALL for what the model wrote,
and CONTEXT for the rest. A plain `str` counts as the template's own, so only names that templates
build their markers from are left plain.
"""

import importlib
import inspect
import re
from datetime import datetime
from typing import Any

import numpy as np

from tokenry.base.errors import InputError, InputTypeError
from tokenry.chat.conversation import REPLY_FIELDS, ToolResult, is_message
from tokenry.chat.sandbox.blanks import Blanks
from tokenry.chat.sandbox.limits import ITEM
from tokenry.chat.sandbox.origins import ASIDE, AUTHOR, CONTEXT, REPLY, plain, uniform
from tokenry.corpus.conversations.calls import usual_tool
from tokenry.corpus.conversations.messages import Message, fields_of, listed
from tokenry.corpus.conversations.roles import RESULT_NAMES, is_reply

_SETTING = CONTEXT | ASIDE  # The author of tools, documents and variables.
# Keys of the formats themselves, which are too common to be worth giving origins.
_KEYS = frozenset(
    "arguments content description enum function id items name parameters properties required "  # noqa: SIM905
    "role text tool_call_id tool_calls type".split()
)
# Templates build markers such as `<|user|>` out of a role, a type or an option.
_WORD = re.compile(r"[A-Za-z][\w-]{0,40}", re.ASCII)


class CallerData:
    """Makes the copies, and keeps what the sandbox must know about them.

    `size` is the weight of all that was copied, from which the sandbox sets its limits. `sizes` and
    `authors` have the weight and the author of each list and dict, by `id`, so that it never walks
    them again. A conversation's data starts from the `shared` data of the tools and variables.
    `now` is the time that the template sees. With `blanks`, the messages hold stand-ins for texts.
    """

    # The sandbox knows no shape of conversation, so it asks this, and `is_learned`.
    is_message = staticmethod(is_message)

    def __init__(
        self,
        shared: "CallerData | None" = None,
        *,
        now: datetime | None = None,
        blanks: Blanks | None = None,
    ) -> None:
        self.now: datetime = shared.now if shared else now or datetime.now()
        self.blanks = blanks
        self._unlearned: set[int] = set()
        self.size: int = shared.size if shared else 0
        self.sizes: dict[int, int] = dict(shared.sizes) if shared else {}
        self.authors: dict[int, int] = dict(shared.authors) if shared else {}
        self._alive: list[object] = [shared]  # An `id` means nothing once its object is gone.

    def is_learned(self, message: Message) -> bool:
        """Whether a message is a reply, and was not set aside."""
        return is_reply(message) and id(message) not in self._unlearned

    def like(self, message: Message, other: Message) -> Message:
        """`other`, which is to be set aside if `message` is."""
        if id(message) in self._unlearned:
            self._alive.append(other)
            self._unlearned.add(id(other))
        return other

    def copy(self, value: Any, author: int = CONTEXT) -> Any:
        """A deep copy of `value`, in which `author` wrote the strings."""
        try:
            return self._copy(value, author)
        except RecursionError:
            raise InputError(
                "A message, tool or variable nests too deeply, or contains itself."
            ) from None

    def _copy(self, value: Any, author: int) -> Any:
        self.size += ITEM
        if isinstance(value, str):
            self.size += len(value)
            return uniform(plain(value), author)
        if value is None or type(value) in (int, float, bool):
            return value
        before = self.size
        result: Any
        if isinstance(value, list | tuple):
            items = [self._copy(item, author) for item in value]
            result = items if isinstance(value, list) else tuple(items)
        elif (fields := fields_of(value)) is not None:
            kind = fields.get("type")
            if isinstance(kind, str) and kind in RESULT_NAMES:
                result, author = ToolResult(), CONTEXT
            else:
                result = {}
            for key, item in fields.items():
                self._put(result, key, item, author)
        else:
            return _scalar(value)
        self._alive.append(result)
        self.sizes[id(result)], self.authors[id(result)] = self.size - before, author
        return result

    def _put(self, target: dict[Any, Any], key: Any, value: Any, author: int) -> None:
        """Copy one field into `target`. A tool's result is context even inside a reply."""
        if key in ("role", "type") and isinstance(value, str) and _WORD.fullmatch(value):
            value = plain(value)
            self.size += ITEM + len(value)
        elif key in RESULT_NAMES and author & AUTHOR == REPLY:
            value = self.copy(value, CONTEXT)
            if isinstance(value, list):
                value = [ToolResult(each) if isinstance(each, dict) else each for each in value]
        else:
            value = self.copy(value, author)
        self.size += ITEM
        target[key if type(key) is str and key in _KEYS else self.copy(key, author)] = value

    def variable(self, name: str, value: Any, *, trusted: bool) -> Any:
        """The copy of a template's variable. If `trusted`, one such as `bos_token` may be special.

        A row of a data set is not trusted so, since it is as much a stranger's text as its
        messages.
        """
        is_token = trusted and name.endswith("_token")
        if isinstance(value, str) and (is_token or _WORD.fullmatch(value)):
            return plain(value)
        return self.copy(value, _SETTING)

    def message(self, message: Message, *, learned: bool = True) -> Message:
        """The copy of a message. A reply that is not `learned` is set aside."""
        copy: Message = {}
        before, reply, aside = self.size, is_reply(message), 0 if learned else ASIDE
        for key, value in message.items():
            author = REPLY_FIELDS.get(key, REPLY) | aside if reply else CONTEXT
            self._put(copy, key, value, author)
        self._alive.append(copy)
        self.sizes[id(copy)] = self.size - before
        if aside:
            self._unlearned.add(id(copy))
        return copy

    def schemas(self, name: str, items: Any) -> list[Any] | None:
        """The copy of `tools` or `documents`."""
        if items is None:
            return None
        items = listed(name, items, "a list of dicts")
        for number, item in enumerate(items):
            if name == "tools" and (inspect.isfunction(item) or inspect.ismethod(item)):
                items[number] = _schema_of(item)
            elif (fields := fields_of(item)) is None:
                raise InputTypeError(
                    f"{name}[{number}] is of type {type(item).__name__}. Pass a list of dicts."
                )
            elif name == "tools":
                items[number] = usual_tool(fields)
        copies: list[Any] = self.copy(items, _SETTING)
        return copies


def _scalar(value: Any) -> Any:
    """A number without its class. Anything else, such as an image, becomes a placeholder."""
    if isinstance(value, np.number | np.bool_):
        return value.item()
    if isinstance(value, int):
        return int.__int__(value)
    if isinstance(value, float):
        return float.__float__(value)
    return uniform(f"<{type(value).__name__}>", CONTEXT)


def _schema_of(function: Any) -> Any:
    """The JSON schema of a Python function, as transformers makes it from the docstring."""
    try:
        return importlib.import_module("transformers.utils").get_json_schema(function)
    except Exception as error:  # Its errors share no base class.
        raise InputError(
            f"The tool {function.__name__} is a function, and transformers could not describe it "
            f"({error}). Pass its JSON schema instead."
        ) from error
