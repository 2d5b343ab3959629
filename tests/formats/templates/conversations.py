"""Seeded random conversations in OpenAI's shape, with text that is awkward at its edges."""

import json
import random
import string
from itertools import groupby, pairwise

from tokenry.base.errors import InputError

_BITS = [
    *[" ", "  ", "\n", "\n\n", "\r\n", "\t", " \n", "\xa0", "\u2581", "\ufdd0"],
    *["Hi", "the", " cat", "'s", "12345", ".", "?!", "/", "}", "{", "]", '"', "\\"],
    *["é", "e\u0301", "日本語", "привет", "😀", "<&>", "{{ 1 }}", "[REFERENCE_DOC_3]"],
    *["<s>", "</s>", "[INST]", "[/INST]", "[THINK]", "<|eot_id|>", "<|eot|>", "<|end|>"],
]
_RESULTS = ['{"a":1,"b":[true,null]}', '{"t": "\\u00e9"}', " [1.50] ", "22", '"x"', "{no}", "null"]
NAMES = ["get_weather", "f", "run-2", "search_"]
ASK = {"role": "user", "content": "Hi"}
ANSWER = {"role": "assistant", "content": "Yes."}
TOOL = {"type": "function", "function": {"name": "f", "description": "Does.", "parameters": {}}}
CALL = {"id": "a1B2c3D4e", "type": "function", "function": {"name": "f", "arguments": {"x": "é"}}}
CALLING = {"role": "assistant", "tool_calls": [CALL]}
RESULT = {"role": "tool", "tool_call_id": CALL["id"], "content": "ok"}


def text(rng):
    return "".join(rng.choices(_BITS, k=rng.choice([0, 1, 1, 2, 3, 3, 4, 4, 5, 6, 8, 12])))


def value(rng, depth=0):
    match rng.randrange(3 if depth > 1 else 5):
        case 0 | 1:
            return text(rng)
        case 2:
            return rng.choice([0, -7, 2.5, 1e-05, -2.5e-05, 1e-07, 1e21, True, False, None])
        case 3:
            return [value(rng, depth + 1) for _ in range(rng.randrange(3))]
    return {text(rng): value(rng, depth + 1) for _ in range(rng.randrange(3))}


def _content(rng):
    if rng.random() < 0.15:
        return [{"type": "text", "text": text(rng)} for _ in range(rng.randint(2, 3))]
    return text(rng)


def _call(rng):
    arguments = {key: value(rng) for key in rng.sample(["z", "city", "é"], rng.randrange(3))}
    if rng.random() < 0.3:
        arguments = json.dumps(arguments, separators=(",", ":"))
    return {
        "id": "".join(rng.choices(string.ascii_letters + string.digits, k=9)),
        "type": "function",
        "function": {"name": rng.choice(NAMES), "arguments": arguments},
    }


def conversation(rng, *, calls=3, reasoning=False, words_with_calls=True):
    """A conversation that ends in a reply. A reply makes `calls` calls at most."""

    def reply(content):
        thinks = reasoning and rng.random() < 0.5
        thought = {"reasoning_content": text(rng)} if thinks else {}
        return {"role": "assistant", "content": content, **thought}

    messages = [{"role": "system", "content": text(rng)} for _ in range(rng.choice([0, 0, 1, 2]))]
    for turn in range(rng.randint(1, 3)):
        roles = rng.choice([["user"]] * 6 + [["user"] * 2, ["user", "system", "user"]])
        if turn or rng.random() < 0.95:
            messages += [{"role": role, "content": _content(rng)} for role in roles]
        for _ in range(rng.choice([0, 0, 1, 2]) if calls else 0):
            made = [_call(rng) for _ in range(rng.randint(1, calls))]
            words = rng.choice([None, text(rng)]) if words_with_calls else None
            messages.append({**reply(words), "tool_calls": made})
            for call in rng.sample(made, len(made)):
                content = rng.choice([text(rng), rng.choice(_RESULTS)])
                name = {"name": call["function"]["name"]} if rng.random() < 0.5 else {}
                messages.append(
                    {"role": "tool", "tool_call_id": call["id"], "content": content, **name}
                )
        messages += [reply(_content(rng)) for _ in range(rng.choice([1, 1, 1, 2]))]
    return messages


def cases(seed, count, **options):
    """Conversations cut off after a random message, each with the generator that made it."""
    rng = random.Random(seed)
    for _ in range(count):
        messages = conversation(rng, **options)
        yield rng, messages[: rng.choice([len(messages), rng.randint(1, len(messages))])]


def texts_of(message):
    """The parts of a message's content."""
    content = message.get("content") or ""
    return [content] if isinstance(content, str) else [part["text"] for part in content]


def learned(chat):
    return [id for id, learn in zip(chat.ids, chat.assistant_mask, strict=True) if learn]


def assert_reply_follows_prompt(tok, messages, **options):
    """The IDs of a prompt begin those with its reply, and all after them is learned."""
    *history, reply = messages
    if reply["role"] != "assistant" or not history or history[-1]["role"] not in ("user", "tool"):
        return
    whole = tok.chat(messages, **options)
    prompt = tok.chat(history, add_generation_prompt=True, **options).ids
    assert whole.ids[: len(prompt)] == prompt
    mask = whole.assistant_mask
    assert (mask[len(prompt) - 1], set(mask[len(prompt) :])) == (0, {1})
    assert whole.ids[-1] in tok.stop_ids


def assert_examples(tok, messages, prompt_of, reply_of, **options):
    """Each reply is learned once, through its stop token, after the publisher's prompt for it.

    `prompt_of(history)` and `reply_of(history, reply)` give the publisher's IDs.
    """
    found = []
    for row in tok.examples(messages, **options):
        for learns, places in groupby(range(len(row.ids)), lambda at, row=row: row.labels[at] >= 0):
            if learns:
                start, *rest = places
                found.append((row.ids[:start], row.ids[start : start + 1 + len(rest)]))
    expected = [
        (prompt_of(messages[:place]), reply_of(messages[:place], message))
        for place, message in enumerate(messages)
        if message["role"] == "assistant"
    ]
    assert sorted(found) == sorted(expected)
    assert all(reply[-1] in tok.stop_ids for _, reply in found)


def dialogues(seed, count, **options):
    """Whole conversations in which each reply answers a question or a result."""
    rng = random.Random(seed)
    while count:
        messages = conversation(rng, **options)
        roles = ["assistant", *(m["role"] for m in messages if m["role"] != "system")]
        if ("assistant", "assistant") not in pairwise(roles):
            count -= 1
            yield rng, messages


def refusal(tok, messages, **options):
    """The message with which a conversation is refused."""
    try:
        return f"It was taken: {tok.chat(messages, **options).ids}"
    except InputError as error:
        return str(error)
