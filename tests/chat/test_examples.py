"""`examples`, against an oracle that asks for the prompt of each reply as a server would."""

import dataclasses
import random
import re
from itertools import groupby, pairwise

import pytest

import tokenry
from tests.chat.support import (
    CHATML,
    TOOLS,
    bytewise,
    call,
    knows_every_marker,
    learned,
    reply,
    result,
    smollm2,
    system,
    templates,
    user,
)
from tests.support import texts, zoo
from tokenry import InputError, TokenryError
from tokenry.chat.examples import joining, outlines
from tokenry.chat.sandbox import environment

NAMES = [n for n in templates() if not re.search("-tts|translategemma|firefunction", n)]
QWEN3, LLAMA = "Qwen-Qwen3-0.6B", "meta-llama-Llama-3.1-8B-Instruct"


def conversation(rng, turns, *, calls=0.3, thinks=0.3, skips=0.15):
    """A random conversation, in which each text is a word that no other has."""
    words = (f"W{number}w" for number in range(10**6))

    def more():
        thought = {"reasoning_content": next(words)} if rng.random() < thinks else {}
        return thought | ({"weight": 0} if rng.random() < skips else {})

    messages = [system(next(words))] * (rng.random() < 0.3)
    for _ in range(turns):
        messages.append(user(next(words)))
        while rng.random() < calls:
            messages += [call({"city": next(words)}) | more(), result(next(words))]
        messages.append(reply(next(words), **more()))
    messages[-1].pop("weight", None)
    return messages


def spans(chat):
    """The start and the end of each run of learned tokens."""
    runs = [
        list(run) for on, run in groupby(range(len(chat)), chat.assistant_mask.__getitem__) if on
    ]
    return [(run[0], run[-1] + 1) for run in runs]


def words_in(value):
    return sorted(set(re.findall(r"W\d+w", str(value))))


def options_for(name, messages):
    has_tools = "tool_use" in name or any("tool_calls" in message for message in messages)
    return {"template": templates()[name], "tools": TOOLS if has_tools else None}


def check_against_serving(tok, messages, options):
    """Each reply is learned once and whole, after its prompt, and shares a row where it can."""
    rows = tok.examples(messages, **options)
    found = [
        (row.ids[:start], row.ids[start:end], row) for row in rows for start, end in spans(row)
    ]
    places = [i for i, m in enumerate(messages) if m["role"] == "assistant" and m.get("weight", 1)]
    assert len(found) == len(places)
    found.sort(key=lambda each: int(words_in(tok.decode(each[1]))[0][1:-1]))
    for place, (prompt, written, _) in zip(places, found, strict=True):
        assert prompt == tok.chat(messages[:place], add_generation_prompt=True, **options).ids
        assert words_in(tok.decode(written)) == words_in(messages[place])
    for (prompt, written, row), (later, _, later_row) in pairwise(found):
        assert (row is later_row) == (later[: len(prompt + written)] == prompt + written)
    return found


@pytest.mark.parametrize("name", NAMES)
def test_real_templates_against_serving(name):
    rng, tok, done = random.Random(name), knows_every_marker(), 0
    for trial in range(8):
        messages = conversation(rng, 3, calls=0.3 * (trial % 2), thinks=0.5 * (trial % 4 > 1))
        try:
            found = check_against_serving(tok, messages, options_for(name, messages))
        except TokenryError:
            assert trial % 4 or messages[0]["role"] == "system"  # Plain turns are never refused.
            continue
        done += 1
        for _, written, _ in found:
            assert re.search(r"(<[^<>]+>|\[e~\[)$", tok.decode(written))
    assert done


@pytest.mark.parametrize(
    "tokenizer", ["smollm2", "roberta-base", "mistral-v1", "llama3", "t5-small"]
)
def test_no_token_spans_a_prompt_and_its_reply(tokenizer):
    tok, rng = zoo.load(tokenizer), random.Random(1)
    template = (
        "{% for m in messages %}{{ m.role }}:\n\n{{ m.content }}{{ eos_token }}{% endfor %}"
        "{{ 'assistant:\n\n' if add_generation_prompt }}"
    )
    for _ in range(25):
        messages = conversation(rng, 3, calls=0, thinks=0)
        for message in messages:
            message["content"] = rng.choice(["", "", "\n", " ", "\n\n  ", ":"]) + message["content"]
        rows = tok.examples(messages, template=template)
        found = sorted((row.ids[:a], row.ids[a:b]) for row in rows for a, b in spans(row))
        places = [
            i for i, m in enumerate(messages) if m["role"] == "assistant" and m.get("weight", 1)
        ]
        prompts = [
            tok.chat(messages[:i], template=template, add_generation_prompt=True) for i in places
        ]
        assert [prompt for prompt, _ in found] == sorted(prompt.ids for prompt in prompts)
        for place, prompt in zip(places, prompts, strict=True):
            written = {tuple(a): b for a, b in found}[tuple(prompt.ids)]
            assert written[-1] == tok.eos_id
            if tokenizer != "t5-small":  # It keeps no white space.
                expected = tok.decode(prompt.ids) + messages[place]["content"]
                assert tok.decode(prompt.ids + written[:-1]) == expected


def test_a_history_that_is_kept_gives_the_conversation_itself():
    messages = [user("Q1"), reply("A1"), user("Q2"), reply("A2"), user("Thanks")]
    [row], chat = smollm2().examples(messages), smollm2().chat(messages)
    assert (row.text, row.ids, row.labels, row.dropped) == (chat.text, chat.ids, chat.labels, ())
    # A template whose markers are not tokens of this tokenizer.
    [row] = smollm2().examples(messages, template=templates()[LLAMA])
    assert learned(smollm2(), row) == ["A1<|eot_id|>", "A2<|eot_id|>"]
    assert smollm2().decode(row.ids) == row.text
    assert smollm2().examples(messages, template=templates()[QWEN3])[-1].dropped == (4,)


THOUGHT = reply("9", reasoning_content="Hm")
INLINE = reply("<think>\nHm\n</think>\n\n9")
R1, END = "deepseek-ai-DeepSeek-R1-Distill-Llama-8B", "<｜end▁of▁sentence｜>"


@pytest.mark.parametrize(
    ("name", "message", "variables", "written"),
    [
        (R1, INLINE, {}, f"Hm\n</think>\n\n9{END}"),
        (R1, reply("<think>Hm</think>9"), {}, f"Hm</think>9{END}"),
        (R1, reply("Hm\n</think>\n\n9"), {}, f"Hm\n</think>\n\n9{END}"),
        (R1, THOUGHT, {}, f"Hm\n</think>\n\n9{END}"),
        (R1, reply("9"), {}, f"\n</think>\n\n9{END}"),
        (R1, reply("<think>\n\n</think>\n\n9"), {}, f"\n</think>\n\n9{END}"),
        ("deepseek-ai-DeepSeek-V3.1", INLINE, {"thinking": True}, f"Hm</think>9{END}"),
        ("deepseek-ai-DeepSeek-V3.2", reply("9"), {}, f"9{END}"),
        (QWEN3, INLINE, {}, "<think>\nHm\n</think>\n\n9<|im_end|>"),
        (QWEN3, reply("9"), {"enable_thinking": False}, "9<|im_end|>"),
        ("GLM-4.7-Flash", reply("9"), {}, "</think>9<|user|>"),
        (
            "GLM-4.6",
            call({}),
            {"tools": TOOLS},
            "\n<think></think>\n<tool_call>forecast\n</tool_call><|observation|>",
        ),
        ("Apertus-8B-Instruct", reply("9"), {}, "9<|assistant_end|>"),
        ("Apriel-1.6-15b-Thinker-fixed", THOUGHT, {}, "Hm\n[BEGIN FINAL RESPONSE]\n9\n<|end|>"),
        ("Kimi-K2-Thinking", THOUGHT, {}, "<think>Hm</think>9<|im_end|>"),
        ("ByteDance-Seed-OSS", INLINE, {}, "<seed:think>Hm</seed:think>\n9<seed:eos>"),
        ("MiniMax-M3", INLINE, {}, "<mm:think>Hm</mm:think>9[e~["),
        ("mistralai-Ministral-3-14B-Reasoning-2512", THOUGHT, {}, "[THINK]Hm[/THINK]9<E>"),
        (
            "google-gemma-4-31B-it",
            THOUGHT,
            {"enable_thinking": True},
            "<|channel>thought\nHm\n<channel|>9<turn|>",
        ),
        ("llama-cpp-rwkv-world", reply("9"), {}, " 9\n\n<E>"),
    ],
)
def test_what_the_model_writes(name, message, variables, written):
    options = {"template": templates()[name], **variables}
    [row] = bytewise().examples([user("Q"), message], **options)
    assert learned(bytewise(), row) == [written]
    prompt = bytewise().chat([user("Q")], add_generation_prompt=True, **options)
    assert row.text.startswith(prompt.text + written)


@pytest.mark.parametrize(
    ("name", "message", "words"),
    [
        ("google-gemma-4-31B-it", THOUGHT, "reasoning of message 1.*enable_thinking=True"),
        ("deepseek-ai-DeepSeek-V3.1", INLINE, "reasoning of message 1.*thinking=True"),
        ("tencent-Hy3", THOUGHT, "reasoning_effort='high'"),
        (LLAMA, THOUGHT, "Put it into the content"),
        (LLAMA, call({}, content="Wait"), r"content of message 1 \('Wait'\)"),
    ],
)
def test_a_reply_that_cannot_be_whole_is_refused(name, message, words):
    messages = [user("Q"), message]
    with pytest.raises(InputError, match=words):
        bytewise().examples(messages, **options_for(name, messages))
    [row] = bytewise().examples(messages, **options_for(name, messages), allow_loss=True)
    assert [each.message for each in row.omitted] == [1]
    assert not re.search("Hm|Wait", learned(bytewise(), row)[0])


@pytest.mark.parametrize(
    "off", [{"weight": 0}, {"train": False}, {"loss_mask": 0}, {"Weight": "0"}]
)
def test_weights_and_learning_only_the_last_reply(off):
    messages = [user("Q"), reply("A1"), user("Q"), reply("A2", **off), user("Q"), reply("A3")]
    for _ in range(3):
        assert learned(smollm2(), *smollm2().examples(messages)) == ["A1<|im_end|>", "A3<|im_end|>"]
        assert learned(smollm2(), *smollm2().examples(messages, learn="last")) == ["A3<|im_end|>"]
    with pytest.raises(InputError, match="no reply to learn"):
        smollm2().examples(messages[2:4])
    with pytest.raises(InputError, match=r"Message 1 has the weight 0\.5"):
        smollm2().examples([user("Q"), reply("A", weight=0.5)])


def test_a_result_is_never_learned():
    inside = call({"a": 1}) | {"tool_responses": [{"name": "f", "response": "R"}]}
    with pytest.raises(InputError, match="Message 1 is a reply with a tool's result inside"):
        bytewise().examples([user("Q"), inside], template=templates()["google-gemma-4-31B-it"])
    template = CHATML.replace("<|im_end|>", "{{ messages[0].content }}{{ m.content }}<|im_end|>")
    with pytest.raises(InputError, match="another message in the middle of a reply"):
        bytewise().examples([user("Q"), reply("A")], template=template)


def test_a_greeting_and_replies_that_follow_each_other():
    [row] = bytewise().examples([reply("Hi"), reply("Ho"), user("Q"), reply("A")], template=CHATML)
    assert learned(bytewise(), row) == ["Hi<|im_end|>", "Ho<|im_end|>", "A<|im_end|>"]


@pytest.mark.parametrize("tokenizer", ["gpt2", "mistral-v1", "roberta-base"])
def test_with_no_template_a_prompt_is_masked_and_its_completion_learned(tokenizer):
    tok = zoo.load(tokenizer)
    tok = tokenry.Tokenizer(dataclasses.replace(tok.spec, chat_templates={}))
    for prompt, completion in [
        ("Two and two is", " four."),
        ("Answer: ", "yes"),
        ("un", "able</s>"),
    ]:
        [row] = tok.examples({"prompt": prompt, "completion": completion})
        asked = [id for id in tok.encode(prompt) if id != tok.eos_id]
        assert row.labels == [-100] * len(asked) + row.ids[len(asked) :]
        assert row.ids[: len(asked)] == asked and row.ids.index(tok.eos_id) == len(row) - 1
        assert tok.decode(row.ids, skip_special_tokens=True) == prompt + completion
    with pytest.raises(InputError, match="has no chat template"):
        tok.examples([user("Q"), reply("A")])


@pytest.mark.parametrize("name", ["Qwen-Qwen2.5-7B-Instruct", QWEN3])
def test_a_budget_shortens_histories_and_loses_no_reply(name):
    rng, tok, options = random.Random(2), smollm2(), {"template": templates()[name]}
    for turns in (3, 8, 40):
        messages = conversation(rng, turns, calls=0, thinks=0)
        taught = [m["content"] for m in messages if m["role"] == "assistant" and m.get("weight", 1)]
        for most in (70, 120):
            rows = tok.examples(messages, max_tokens=most, **options)
            assert max(map(len, rows)) <= most
            assert [words_in(text)[0] for row in rows for text in learned(tok, row)] == taught
            kept = [m for i, m in enumerate(messages) if i not in rows[-1].dropped]
            assert words_in(rows[-1].text) == words_in(kept)
    with pytest.raises(InputError, match="what must stay"):
        tok.examples(messages, max_tokens=10, **options)


def seen(rows):
    return [(row.text, row.labels, row.omitted, row.dropped) for row in rows]


def outcome(tok, messages, options):
    try:
        return seen(tok.examples(messages, **options))
    except TokenryError as error:
        return str(error)


@pytest.mark.parametrize("name", NAMES)
def test_an_outline_gives_what_rendering_gives(name, monkeypatch):
    rng, options = random.Random(name), options_for(name, [])
    awkward = [
        "<think>",
        "a</think>\nb",
        "\n x \n",
        "<tool_response>x</tool_response>",
        "/no_think",
    ]
    pool = [*awkward, *texts.awkward(4, 12), *["Plain text.", " More\n", "Plain"] * 20]
    cases = [
        [
            {**m, **{k: rng.choice(pool) for k in sorted(m.keys() - {"role", "weight"})}}
            for m in shape
        ]
        for shape in [conversation(rng, 2, calls=0, thinks=thinks) for thinks in (0, 0.6)]
        for _ in range(12)
    ]
    found = [outcome(bytewise(), messages, options) for messages in cases]
    monkeypatch.setattr(outlines, "_MOST_MESSAGES", 0)
    assert found == [outcome(bytewise(), messages, options) for messages in cases]


@pytest.mark.parametrize(
    "expression",
    [
        "'!' if m.content | length > 5",
        "'!' if m.content[0] == 'L'",
        "'!' if m.content in 'Long text here'",
        "'!' if m.content is lower",
        "'!' if 'g t' in m.content",
        "'!' if 'xL' in 'x' + m.content",
        "'!' if m.content | trim == 'Long text'",
        "'!' if m.content == messages[0].content",
        "'!' if m.content.split() | length > 1",
        "'!' if m.content > 'M'",
        "m.content | wordcount",
        "m | tojson | length",
        "'%s' | format(m.content) | length",
        "m.content.rstrip('t')",
        "m.content.replace('ng', 'NG')",
        "m.content.count(' ')",
        "{'Long text': '!'}.get(m.content, '')",
    ],
)
def test_a_template_that_looks_into_texts_is_not_fooled_by_an_outline(expression, monkeypatch):
    template = CHATML.replace("{{ m.content }}", f"{{{{ m.content }}}}{{{{ {expression} }}}}")
    pairs = [("a", "b"), ("c", "d"), ("Long text", "Long text"), ("e", "Long text\n")]
    cases, options = [[user(q), reply(a)] for q, a in pairs], {"template": template}
    found = [outcome(bytewise(), messages, options) for messages in cases]
    monkeypatch.setattr(outlines, "_MOST_MESSAGES", 0)
    assert found == [outcome(bytewise(), messages, options) for messages in cases]


@pytest.fixture
def rendered(monkeypatch):
    """The number of messages in each rendering."""
    sizes, render = [], environment.render

    def counting(source, name, variables, data):
        sizes.append(len(variables["messages"]))
        return render(source, name, variables, data)

    monkeypatch.setattr(environment, "render", counting)
    return sizes


@pytest.mark.parametrize("name", ["Qwen-Qwen2.5-7B-Instruct", LLAMA, QWEN3, "google-gemma-2-2b-it"])
def test_a_third_conversation_of_one_shape_is_not_rendered(name, rendered):
    for text in ("One", "Two", " Three.\nFour"):
        rendered.clear()
        bytewise().examples([user(text), reply(text.strip())] * 4, template=templates()[name])
    assert rendered == []


@pytest.mark.parametrize(("name", "calls"), [(LLAMA, 0.3), ("GLM-4.6", 0.3), ("Qwen3.5-4B", 1)])
def test_rendering_grows_with_the_text_written(name, calls, rendered):
    for count in (50, 200):
        messages = conversation(random.Random(0), count, calls=calls % 1, thinks=0)
        if calls == 1:  # One long turn of an agent, after a turn whose reasoning is dropped.
            steps = [call({"a": "b"}) | {"reasoning_content": "Hm"}, result("R")] * count
            messages = [user("Q"), THOUGHT, user("Q"), *steps, THOUGHT]
        rendered.clear()
        rows = bytewise().examples(messages, template=templates()[name], tools=TOOLS)
        assert len(rows) == 1 + (calls == 1)
        assert sum(rendered) < 20 * len(messages) + 100


def test_rendering_grows_with_the_calls_where_a_result_quotes_its_call(rendered):
    steps = [each for n in range(100) for each in (call({"n": n}), result(f"R{n}"))]
    [row] = tokenry.load("o200k_harmony").examples([user("Q"), *steps, reply("A")])
    assert len(spans(row)) == 101 and sum(rendered) < 20 * len(steps)


@pytest.mark.parametrize("name", NAMES)
def test_joining_by_neighbours_gives_what_full_prompts_give(name, monkeypatch):
    rng = random.Random(name)
    cases = [
        conversation(rng, 5, calls=c, thinks=t, skips=0.3)
        for c, t in [(0, 0), (0.4, 0), (0.4, 0.2)]
    ]
    monkeypatch.setattr(outlines, "_MOST_MESSAGES", 0)
    monkeypatch.setattr(joining, "_MOST_IN_FULL", 10**6)
    expected = [outcome(bytewise(), each, options_for(name, each)) for each in cases]
    monkeypatch.setattr(joining, "_MOST_IN_FULL", 0)
    assert [outcome(bytewise(), each, options_for(name, each)) for each in cases] == expected


def test_a_batch_says_which_conversation_each_row_came_from():
    two = [user("Q"), THOUGHT] * 2
    batch = smollm2().chat_batch(
        [two[:2], two, {"prompt": "Q", "completion": "A"}], template=templates()[QWEN3]
    )
    assert batch.conversations == (0, 1, 1, 2)
    assert smollm2().decode(batch["labels"][batch["labels"] != -100]).count("Hm") == 3
