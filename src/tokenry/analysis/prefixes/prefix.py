"""The prefix that two prompts share, and why it ends where it does.

A prompt cache reuses only the tokens before the first that differs. So the shared length is counted
in tokens, and is exact wherever the template is known. The cause is then looked for in the tokens
(`_cause`), in the text (`causes.py`), and for conversations in the part of the request that wrote
that text (`_in_conversation`).
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

from tokenry.analysis.prefixes.causes import CAUSES, Cause, cause_at, character_at
from tokenry.analysis.prefixes.prompts import Prompt, PromptReader, Request
from tokenry.analysis.prefixes.stand_in import ESTIMATE
from tokenry.analysis.tokenized import Tokenized, common_length, naming_errors
from tokenry.base.checks import whole_number
from tokenry.base.errors import InputError
from tokenry.chat.request import Request as ChatRequest
from tokenry.engine import Special, engine_of
from tokenry.tokenizer import Tokenizer

_CONTEXT = 30  # Characters that are shown on each side of the difference.


@dataclass(frozen=True)
class PrefixSide:
    """One prompt, at the place where the two part."""

    tokens: int  # In the whole prompt.
    id: int | None  # Its first token that is not shared, or None if it has no more.
    token: str | None
    character: int  # The place of the first difference, in its text or its rendered conversation.
    line: int  # The same place, from 1.
    before: str
    after: str


@dataclass(frozen=True)
class Prefix:
    """What a cache that holds prompt `a` can give to prompt `b`."""

    shared: int
    cacheable: int  # The shared tokens that fill whole blocks.
    block_size: int
    cause: str
    where: str | None  # For conversations: a message, the tools or the template.
    message: str
    remedy: str
    a: PrefixSide
    b: PrefixSide
    same_after: int  # The tokens that agree again after the difference, and are lost to it.
    shared_tomorrow: int | None  # If less, because the chat template writes the date.


def prefix(
    tokenizer: Tokenizer,
    a: Any,
    b: Any,
    *,
    block_size: int = 16,
    min_tokens: int = 0,
    template: str | None = None,
    variables: Mapping[str, Any] | None = None,
    allow_loss: bool = False,
    add_generation_prompt: bool = False,
    add_special_tokens: bool = True,
    special: Special = "text",
) -> Prefix:
    """The tokens that two prompts share, and why the first that differs does.

    A prompt is a text, a row of IDs, a list of messages, or a request with "messages" and perhaps
    "tools" and "chat_template_kwargs". A cache keeps whole blocks of `block_size` tokens, and no
    prefix that is shorter than `min_tokens`.

    >>> from tokenry.analysis import prefix
    >>> found = prefix(tokenry.load("openai-community/gpt2"), "Answer: ", "Answer: yes")
    >>> found.shared, found.cause
    (2, 'merge')
    """
    engine = engine_of(tokenizer)
    block_size = whole_number("block_size", block_size, least=1)
    min_tokens = whole_number("min_tokens", min_tokens, least=0)
    options = ChatRequest(
        engine,
        template,
        variables=variables or {},
        special=special,
        allow_loss=allow_loss,
        add_generation_prompt=add_generation_prompt,
    )
    reader = PromptReader(tokenizer, options, add_special_tokens)
    with naming_errors("The first prompt"):
        first = reader.read(a)
    with naming_errors("The second prompt"):
        second = reader.read(b)
    one, other = first.tokenized, second.tokenized
    shared = common_length(one.ids, other.ids)
    at_a, at_b = _first_difference(one, other, shared)
    cause, where = _cause(tokenizer, first, second, shared, at_a, at_b), None
    if first.request and second.request and cause not in ("same", "extends", "merge"):
        cause, where = _in_conversation(
            tokenizer, first.request, second.request, one, shared, cause
        )
    message, remedy = CAUSES[cause]
    if cause in ("white-space", "unicode"):
        here, there = character_at(one.text, at_a), character_at(other.text, at_b)
        message += f" The first has {here} where the second has {there}."
    if any(each.request and each.request.is_estimated(tokenizer) for each in (first, second)):
        message += f" {ESTIMATE}"
    whole = shared - shared % block_size
    return Prefix(
        shared=shared,
        cacheable=whole if whole >= min_tokens else 0,
        block_size=block_size,
        cause=cause,
        where=where,
        message=message,
        remedy=remedy,
        a=_side(tokenizer, one, shared, at_a),
        b=_side(tokenizer, other, shared, at_b),
        same_after=_same_after(one.ids[shared:], other.ids[shared:]),
        shared_tomorrow=_shared_tomorrow(tokenizer, second, shared),
    )


def _first_difference(a: Tokenized, b: Tokenized, shared: int) -> tuple[int, int]:
    """The place in each text of the first character that differs after the shared tokens.

    Any that differ before then do not matter, since the tokenizer made them equal.
    """
    start_a, start_b = a.ends[shared], b.ends[shared]
    same = common_length(a.text[start_a:], b.text[start_b:])
    return start_a + same, start_b + same


def _cause(
    tok: Tokenizer, first: Prompt, second: Prompt, shared: int, at_a: int, at_b: int
) -> Cause:
    """The cause, as far as the tokens and the texts tell it."""
    a, b = first.tokenized, second.tokenized
    if shared in (len(a.ids), len(b.ids)):
        return "same" if len(a.ids) == len(b.ids) else "extends"
    # The prompts whose text runs out before any character differs.
    ended = [p for p, at in ((first, at_a), (second, at_b)) if at == len(p.tokenized.text)]
    if any(p.appended and shared >= len(p.tokenized.ids) - p.appended for p in (first, second)):
        return "end-token" if len(ended) < 2 else "tokenization"
    if len(ended) == 2 or (
        (first.as_ids or second.as_ids) and _same_text_split_differently(tok, a, b, shared)
    ):
        return "tokenization"
    if ended:
        rest = a.text[at_a:] + b.text[at_b:]
        return "merge" if rest.strip() else "white-space"
    return cause_at(a.text, b.text, at_a, at_b)


def _same_text_split_differently(tok: Tokenizer, a: Tokenized, b: Tokenized, shared: int) -> bool:
    """Whether some of the next tokens of each prompt spell the same bytes.

    Bytes that end in white space do not count: how that is split depends on what follows it.
    """
    one, other = (set(accumulate(map(tok.token_bytes, each.ids[shared:][:50]))) for each in (a, b))
    return any(data[-1:].strip() for data in one & other)


def _in_conversation(
    tok: Tokenizer, a: Request, b: Request, rendered: Tokenized, shared: int, cause: Cause
) -> tuple[Cause, str]:
    """The cause and the part at fault: the template's variables, the tools or a message.

    A part is tried by putting that of `b` into `a`. It is at fault if that alone ends the shared
    prefix as early as `b` does.
    """

    def differs_as_early(**changes: Any) -> bool:
        try:
            return common_length(rendered.ids, replace(a, **changes).render(tok).ids) <= shared
        except InputError:
            return False

    if _as_json(a.variables) != _as_json(b.variables) and differs_as_early(variables=b.variables):
        return "template-date" if cause == "date" else "template-variable", "the chat template"
    if _as_json(a.tools) != _as_json(b.tools) and differs_as_early(tools=b.tools):
        one, other = (sorted(_as_json(t, sort_keys=True) for t in r.tools or ()) for r in (a, b))
        return "order" if one == other else "edit" if cause == "order" else cause, "the tools"
    at = common_length(list(map(_as_json, a.messages)), list(map(_as_json, b.messages)))
    # A message that only has its own keys in another order is rendered the same.
    while at < min(len(a.messages), len(b.messages)) and _same_message(a, b, at):
        at += 1
    if at == min(len(a.messages), len(b.messages)):
        if at == len(a.messages) == len(b.messages):
            return "template-date", "the chat template"  # Its clock moved between the two.
        if a.add_generation_prompt and _only_generation_prompt_differs(tok, a, b, shared):
            return "edit", f"messages[{at}]"
        return "template-rewrite", "the chat template"
    role = b.messages[at].get("role") if isinstance(b.messages[at], dict) else None
    where = f"messages[{at}]" + f" ({role})" * isinstance(role, str)
    # If what `b` has here comes later in `a`, the turns between were dropped.
    run = b.messages[at : at + 2]
    later = (a.messages[start : start + 2] for start in range(at + 1, len(a.messages)))
    if any(each == run[: len(each)] and at + len(each) <= len(b.messages) for each in later):
        return "dropped-turns", where
    return cause, where


def _as_json(value: Any, *, sort_keys: bool = False) -> str:
    """A value as JSON, for comparing. The order of keys shows, as it does in a prompt."""
    try:
        return json.dumps(value, sort_keys=sort_keys, default=repr)
    except TypeError:
        return repr(value)


def _same_message(a: Request, b: Request, at: int) -> bool:
    """Whether the two have the same message at `at`, but for the order of its own keys."""
    one, other = a.messages[at], b.messages[at]
    if not (isinstance(one, dict) and isinstance(other, dict)):
        return bool(one == other)
    return one.keys() == other.keys() and all(_as_json(one[k]) == _as_json(other[k]) for k in one)


def _only_generation_prompt_differs(tok: Tokenizer, a: Request, b: Request, shared: int) -> bool:
    """Whether the shorter conversation is all shared, and the other goes on with no reply."""
    shorter, longer = sorted((a, b), key=lambda request: len(request.messages))
    following = longer.messages[len(shorter.messages)]
    replied = isinstance(following, dict) and following.get("role") == "assistant"
    closed = replace(shorter, add_generation_prompt=False).render(tok)
    return not replied and len(closed.ids) <= shared


def _side(tok: Tokenizer, prompt: Tokenized, shared: int, at: int) -> PrefixSide:
    """What the report says of one prompt, whose text first differs at `at`."""
    id = prompt.ids[shared] if shared < len(prompt.ids) else None
    return PrefixSide(
        tokens=len(prompt.ids),
        id=id,
        token=None if id is None else tok.id_to_token(id),
        character=at,
        line=prompt.text.count("\n", 0, at) + 1,
        before=prompt.text[max(at - _CONTEXT, 0) : at],
        after=prompt.text[at : at + _CONTEXT],
    )


def _same_after(a: list[int], b: list[int], *, reach: int = 64, run: int = 8) -> int:
    """The longest common stretch that begins within `reach` tokens of the start of both."""
    # The stretch may be shifted, if one prompt gained tokens. Each run of tokens that both have
    # suggests a shift, and each shift is followed from the first place that suggests it.
    starts: dict[tuple[int, ...], int] = {}
    for at in range(min(reach, len(a) - run + 1)):
        starts.setdefault(tuple(a[at : at + run]), at)
    shifts: dict[int, int] = {}
    for at in range(min(reach, len(b) - run + 1)):
        if (start := starts.get(tuple(b[at : at + run]))) is not None:
            shifts.setdefault(start - at, at)
    return max((common_length(a[at + shift :], b[at:]) for shift, at in shifts.items()), default=0)


def _shared_tomorrow(tok: Tokenizer, prompt: Prompt, shared: int) -> int | None:
    """The tokens that would be shared a day later, if the template's date makes them fewer."""
    if not (later := prompt.request and prompt.request.tomorrow(tok)):
        return None
    same = common_length(prompt.tokenized.ids, later.render(tok).ids)
    return same if same < shared else None
