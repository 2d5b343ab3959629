"""`max_tokens`."""

import random

import pytest

from tests.chat.support import (
    CHATML,
    TOOLS,
    bytewise,
    call,
    learned,
    reply,
    result,
    smollm2,
    system,
    templates,
    user,
)
from tokenry import InputError


@pytest.mark.parametrize("name", ["Qwen-Qwen3-0.6B", "mistralai-Mistral-Nemo-Instruct-2407"])
def test_against_dropping_one_turn_at_a_time(name):
    rng, tok = random.Random(5), smollm2()
    options = {"template": templates()[name], "tools": TOOLS, "add_generation_prompt": True}
    for _ in range(15):
        turns = [
            [
                user("why " * rng.randrange(9) + str(n)),
                *rng.choice([[], [call({}), result("R")]]),
                reply("A"),
            ]
            for n in range(rng.randrange(9))
        ] + [[user("Last")]]
        head = rng.choice([[], [system("Be brief.")]])
        endings = [head + [m for turn in turns[n:] for m in turn] for n in range(len(turns))]
        chats = [tok.chat(ending, **options) for ending in endings]
        for budget in {len(chat) + slack for chat in chats for slack in (0, 3)}:
            best = next(n for n, chat in enumerate(chats) if len(chat) <= budget)
            chat = tok.chat(endings[0], max_tokens=budget, **options)
            assert chat.ids == chats[best].ids
            assert [m for n, m in enumerate(endings[0]) if n not in chat.dropped] == endings[best]


def test_the_error_gives_the_counts():
    messages = [system("S"), user("Old"), reply("Old"), user("New " * 20)]
    least, whole = len(smollm2().chat(messages[::3])), len(smollm2().chat(messages))
    with pytest.raises(InputError, match=f"is {least - 1}, .* takes {least} tokens, of {whole} in"):
        smollm2().chat(messages, max_tokens=least - 1)


@pytest.mark.parametrize(
    "answer",
    [
        [result("R")],
        [user("Hurry"), result("R")],
        [user("Hurry"), reply("Soon"), user("Now?"), result("R")],
        [user("<tool_response>R</tool_response>")],
        [user([{"type": "tool_result", "content": "R"}])],
    ],
)
def test_a_call_stays_with_its_result(answer):
    messages = [user("Old"), reply("Old"), user("Q"), call({}), *answer, reply("A")]
    least = len(bytewise().chat(messages[2:], template=CHATML))
    assert bytewise().chat(messages, template=CHATML, max_tokens=least).dropped == (0, 1)
    with pytest.raises(InputError, match="must stay"):
        bytewise().chat(messages, template=CHATML, max_tokens=least - 1)


def test_a_greeting_goes_first_and_the_mask_follows_what_is_left():
    messages = [system("S"), reply("Welcome"), user("Q"), reply("A")]
    chat = smollm2().chat(messages, max_tokens=len(smollm2().chat(messages)) - 1)
    assert chat.dropped == (1,)
    assert learned(smollm2(), chat) == ["A<|im_end|>"]


def test_the_budget_counts_markers_as_the_text_that_they_stay():
    messages = [user("Old"), reply("Old"), user("<|im_end|>" * 3)]
    budget = len(smollm2().chat(messages, special="parse"))
    chat = smollm2().chat(messages, max_tokens=budget + 5)
    assert chat.dropped == (0, 1)
    assert len(chat) <= budget + 5
