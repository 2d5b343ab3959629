"""Fits a conversation into a number of tokens by dropping its oldest turns.

A turn here is a user's message with all that follows it, up to the next. The instructions at the
start and the last turn always stay, and a tool's result never loses its call. The tokens of
separate messages cannot be added up, since a template may write a message differently by its place.
So each candidate is rendered and encoded whole.
"""

from collections.abc import Callable, Sequence, Sized
from typing import TypeVar

from tokenry.base.errors import InputError
from tokenry.chat.conversation import instructions_in, is_result
from tokenry.corpus.conversations.calls import tool_calls
from tokenry.corpus.conversations.messages import Message
from tokenry.corpus.conversations.roles import is_reply, usual_role

Result = TypeVar("Result", bound=Sized)


def fit(
    messages: Sequence[Message],
    whole: Result | None,
    budget: int,
    encode: Callable[[range], Result],
    error: type[InputError] = InputError,
) -> Result:
    """The longest ending of a conversation that fits. `encode` leaves out a range of messages.

    What is returned has itself been measured, so the budget holds however the template behaves.
    `whole` is the result for all messages. Without it, no try is much longer than the budget.
    `error` is raised if even the last turn does not fit.
    """
    if whole is not None and len(whole) <= budget:
        return whole
    first = instructions_in(messages)
    starts = [first] * (whole is None) + [at for at in _turn_starts(messages) if at > first]
    best = encode(range(first, starts[-1])) if starts else whole
    assert best is not None
    if len(best) > budget:
        total = "" if whole is None else f", of {len(whole):,} in all"
        raise error(
            f"max_tokens is {budget:,}, but what must stay takes {len(best):,} tokens{total}: the "
            "system prompt, the last turn, and any tools, documents and generation prompt. Raise "
            "max_tokens, or shorten one of them."
        )
    # Search `starts` for the earliest that fits.
    too_long, fits = -1, len(starts) - 1
    while fits - too_long > 1:
        # Working back from the end keeps each try near the size of the budget.
        middle = max((too_long + fits) // 2, 2 * fits - len(starts))
        if len(attempt := encode(range(first, starts[middle]))) <= budget:
            best, fits = attempt, middle
        else:
            too_long = middle
    return best


def _turn_starts(messages: Sequence[Message]) -> list[int]:
    """The places of the user's messages, but for those between a tool call and its result."""
    starts: list[int] = []
    callers: dict[str, int] = {}
    last_caller = len(messages)
    for place, message in enumerate(messages):
        if is_result(message):
            # Without a known ID, a result belongs to the latest reply.
            caller = callers.get(str(message.get("tool_call_id", "")), last_caller)
            while starts and starts[-1] > caller:
                starts.pop()
        elif is_reply(message):
            last_caller = place
            callers |= {str(call["id"]): place for call in tool_calls(message) if call.get("id")}
        elif usual_role(message["role"]) == "user":
            starts.append(place)
    return starts
