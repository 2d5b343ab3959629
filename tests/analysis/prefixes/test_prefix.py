"""What two prompts share, against tiktoken, and the cause that is given for each kind of miss."""

import random
from datetime import datetime

import numpy as np
import pytest
import tiktoken

import tokenry
from tests.analysis.checking.support import real
from tests.analysis.support import ours
from tests.chat.support import TOOLS, knows_every_marker, reply, system, templates, user
from tokenry.analysis import prefix

TAIL = " Answer the customer politely, and never promise a refund that the policy does not allow."
TALK = [
    system("Be brief."),
    user("One?"),
    reply("Yes."),
    user("Two?"),
    reply("No."),
    user("Three?"),
]


def alike(a, b):
    return max(n for n in range(min(len(a), len(b)) + 1) if a[:n] == b[:n])


def test_shared_and_cacheable_tokens_are_tiktokens():
    tok, theirs = tokenry.load("cl100k_base"), tiktoken.get_encoding("cl100k_base")
    rng = random.Random(0)
    parts = ["the", " ", "\n", "cat", "é", "e\u0301", "中", "文", "😀", "😁", "12", ".", "ing"]
    for _ in range(300):
        head, x, y = ("".join(rng.choices(parts, k=rng.randrange(n))) for n in (30, 4, 4))
        a, b, block = head + x, head + y, rng.randint(1, 8)
        found = prefix(tok, a, b, block_size=block, min_tokens=6)
        one, other = theirs.encode(a), theirs.encode(b)
        shared = alike(one, other)
        blocks = shared // block * block
        assert (found.shared, found.cacheable) == (shared, blocks if blocks >= 6 else 0)
        assert [found.a.id, found.b.id] == [[*ids, None][shared] for ids in (one, other)]
        assert found.a.character == found.b.character == alike(a, b)
        assert found.cause not in ("tokenization", "end-token")
        by_ids = prefix(tok, np.array(one, dtype=int), other)
        assert (by_ids.a, by_ids.cause) == (found.a, found.cause)


@pytest.mark.parametrize(
    ("a", "b", "cause"),
    [
        ("You are kind.", "You are brief.", "edit"),
        ("Take 12 apples.", "Take 13 apples.", "edit"),
        ("A cafe here.", "A café here.", "edit"),
        ("Hello, you.", "Hello you.", "edit"),
        ("May I go?", "May we go?", "edit"),
        ("On 2026-03-01 rain.", "On 2026-03-01, sun.", "edit"),
        ("Rules:\nOne.", "Rules:\r\nOne.", "white-space"),
        ("Rules: \nOne.", "Rules:\nOne.", "white-space"),
        ('{"a":1}', '{"a": 1}', "white-space"),
        ("A café here.", "A cafe\u0301 here.", "unicode"),
        ("It's here.", "It’s here.", "unicode"),
        ("One two.", "One\u00a0two.", "unicode"),
        ("One two.", "\ufeffOne two.", "unicode"),
        ("You are kind.", "you are kind.", "letter-case"),
        ("Today is 2026-03-01.", "Today is 2026-03-02.", "date"),
        ("It is 09:59:58 now.", "It is 10:00:03 now.", "date"),
        ("Date: 31 Jul 2026.", "Date: 01 Aug 2026.", "date"),
        ("Today is March 9, 2026.", "Today is March 10, 2026.", "date"),
        ("Today is Tuesday.", "Today is Thursday.", "date"),
        ("Now: 1790000001.", "Now: 1790000432.", "date"),
        ("Session 3f9a1c2e7b.", "Session 88e0d41aa2.", "identifier"),
        ('{"name": "x", "size": 2}', '{"size": 2, "name": "x"}', "order"),
        ("Tools:\n- search\n- weather\n", "Tools:\n- weather\n- search\n", "order"),
    ],
)
def test_causes_in_text(a, b, cause):
    for pair in ((a, b), (b, a)):
        found = prefix(real("gpt2"), *(text + TAIL for text in pair))
        assert found.cause == cause
        assert found.same_after >= real("gpt2").count(TAIL) - 1


@pytest.mark.parametrize(
    ("name", "a", "b", "cause", "shared"),
    [
        ("gpt2", "", "", "same", 0),
        ("gpt2", "Answer:", "Answer: yes", "extends", 2),
        ("gpt2", "Answer: ", "Answer: yes", "merge", 2),
        ("gpt2", "the un", "the under", "merge", 1),
        ("gpt2", "Rules:\n", "Rules:\n\n", "white-space", 2),
        ("gpt2", [15496, 995], [15496, 476, 335], "tokenization", 1),
        ("gpt2", [15496, 995, 13], [15496, 476, 335, 0], "tokenization", 1),
        ("bert-base-uncased", "Hello  World", "hello world", "same", 4),
        ("bert-base-uncased", "Hello  World one", "hello world two", "edit", 3),
        ("bert-base-uncased", "hello", "hello world", "end-token", 2),
        ("mistral-v1", "Answer: ", "Answer: yes", "merge", 2),
    ],
)
def test_causes_in_tokens(name, a, b, cause, shared):
    found = prefix(real(name), a, b)
    assert (found.cause, found.shared) == (cause, shared)


def test_what_cannot_be_seen_is_named():
    found = prefix(real("gpt2"), "One\ntwo three", "One\ntwo\u00a0three")
    assert "U+0020 SPACE where the second has U+00A0 NO-BREAK SPACE" in found.message
    assert (found.b.line, found.b.before, found.b.after) == (2, "One\ntwo", "\u00a0three")


def chats(a, b, template="Qwen-Qwen2.5-7B-Instruct"):
    options = {"template": templates()[template], "add_generation_prompt": True}
    return prefix(knows_every_marker(), a, b, **options)


def test_conversations():
    def why(a, b):
        found = chats(a, b)
        return found.cause, found.where

    assert why(TALK[:2], TALK) == ("extends", None)
    assert why(TALK, [*TALK[:3], user("Five?")]) == ("edit", "messages[3] (user)")
    assert why(TALK, [system("Be  brief."), *TALK[1:]]) == ("white-space", "messages[0] (system)")
    assert why(TALK, [TALK[0], *TALK[3:], reply("So."), user("Four?")])[0] == "dropped-turns"
    assert why(TALK[:2], [*TALK[:2], user("Hello?")]) == ("edit", "messages[2]")

    other = {"type": "function", "function": {**TOOLS[0]["function"], "name": "other"}}
    flipped = dict(reversed(TOOLS[0].items()))
    for tools, cause in (([other, *TOOLS], "order"), ([flipped, other], "order"), (TOOLS, "edit")):
        a, b = {"messages": TALK, "tools": [*TOOLS, other]}, {"messages": TALK[:2], "tools": tools}
        assert why(a, b) == (cause, "the tools")
    # The system text comes before the tools, so it is the cause.
    b = {"messages": [system("Be long."), user("One?")], "tools": TOOLS}
    assert why(a, b) == ("edit", "messages[0] (system)")


def test_a_template_that_rewrites_history():
    found = chats(TALK[:2], TALK, "mistralai-Mistral-Nemo-Instruct-2407")
    assert (found.cause, found.where) == ("template-rewrite", "the chat template")


def test_a_date_in_the_template():
    llama = "meta-llama-Llama-3.2-3B-Instruct"
    found = chats(TALK[:2], TALK, llama)
    tok = knows_every_marker()
    ids = tok.chat(TALK, template=templates()[llama]).ids
    head, rest = tok.decode(ids[: found.shared_tomorrow]), tok.decode(ids[found.shared_tomorrow :])
    assert found.cause == "extends"
    assert head.rstrip("0123").endswith("Today Date: ") and datetime.now().strftime("%Y") in rest

    a, b = (
        {"messages": TALK, "chat_template_kwargs": {"date_string": f"{day} May 2026"}}
        for day in ("01", "02")
    )
    assert chats(a, b, llama).cause == "template-date"
    assert chats(a, a, llama).shared_tomorrow is None
    assert chats(TALK, TALK).shared_tomorrow is None


def test_a_variable_of_the_template():
    a, b = (
        {"messages": TALK, "chat_template_kwargs": {"reasoning_effort": effort}}
        for effort in ("low", "high")
    )
    assert chats(a, b, "openai-gpt-oss-120b").cause == "template-variable"


@pytest.mark.parametrize(
    ("b", "options", "message"),
    [
        ("b", {"block_size": 0}, "block_size must be at least 1"),
        (None, {}, "The second prompt: A prompt must be a text"),
        ({"prompt": "x"}, {}, "has the keys"),
        ([1, 99999], {}, "Token ID 99999"),
        ([[1], [2]], {}, "must be integers"),
        ([user("Hi")], {}, "no chat template"),
        ({"messages": TALK, "chat_template_kwargs": 3}, {}, "template variables"),
    ],
)
def test_bad_input(b, options, message):
    with pytest.raises(tokenry.TokenryError, match=message):
        prefix(real("gpt2"), "a", b, **options)


def test_requests_to_openai_part_after_the_published_framing():
    tok, reference = ours("o200k_base"), tiktoken.get_encoding("o200k_base")
    first, second = ([system(TAIL), user(f"It is 09:4{minute}.")] for minute in (1, 3))
    found = prefix(tok, first, second)
    assert (found.cause, found.where) == ("date", "messages[1] (user)")
    assert "estimates" in found.message
    said = [text for message in first for text in message.values()]
    assert found.a.tokens == 2 * 3 + sum(len(reference.encode(text)) for text in said)
    assert found.shared == 4 + len(reference.encode(TAIL)) + 3 + len(reference.encode("It is 09:"))
    longer = [*first, reply("Yes.")]
    assert prefix(tok, first, longer, add_generation_prompt=True).cause == "extends"
    images = ([user([{"type": "image_url", "image_url": {"url": url}}])] for url in "ab")
    assert prefix(tok, *images).where == "messages[0] (user)"
    assert prefix(tok, {"messages": first, "tools": TOOLS}, first).where == "the tools"


def test_a_request_in_python_is_read_as_the_command_reads_it():
    tok = tokenry.add_tokens(
        tokenry.load("bytes"), chat_template="{% for m in messages %}{{ m.content }}|{% endfor %}"
    ).tokenizer
    messages = [{"role": "user", "content": "Hi"}]
    a, b = ({"system": text, "conversation": messages} for text in ("Be kind", "Be brief"))
    assert prefix(tok, a, b).shared == len("Be ")
