"""Every shape of conversation gives what its plain twin gives, from every kind of file."""

import copy
import json

import datasets
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

import tokenry
from tests.chat.support import (
    CHATML,
    TOOLS,
    bytewise,
    call,
    controls,
    knows_every_marker,
    learned,
    reply,
    result,
    smollm2,
    system,
    templates,
    user,
)
from tests.support import zoo
from tests.support.command import tokenry as run
from tokenry import InputError, InputTypeError, TokenryError

FUNCTION, ID = TOOLS[0]["function"], "call00000"


def parts(text, kind="text"):
    return [{"type": kind, "text": text}]


def shapes(word):
    """Each shape with `word` in all its texts, by name: the row, and its plain twin."""
    rule, question, answer, found = (f"{start} {word}" for start in ("Rule", "Why", "So", "Found"))
    plain = [user(question), reply(answer)]
    arguments = {"city": word}
    used = {"messages": [plain[0], call(arguments), result(found), plain[1]], "tools": TOOLS}
    yield "parts", [user(parts(question)), reply(parts(answer))], plain
    yield "bare parts", [user([question]), reply([answer])], plain
    capitals = [{"Role": "User", "Content": question}, {"role": " ASSISTANT", "content": answer}]
    yield "capitals", capitals, plain
    yield "other names", [{**plain[0], "role": "human"}, {**plain[1], "role": "gpt"}], plain
    yield "refusal", [plain[0], {"role": "assistant", "content": None, "refusal": answer}], plain
    spoken = [{"from": "human", "value": question}, {"from": "gpt", "value": answer}]
    yield "ShareGPT", {"conversations": spoken, "system": rule}, [system(rule), *plain]
    columns = {"from": ["human", "gpt"], "value": [question, answer]}
    yield "ShareGPT in columns", {"conversations": columns}, plain
    yield "JSON in a cell", {"Messages": json.dumps(plain)}, plain
    alpaca = {"instruction": question, "input": word, "output": answer, "history": [["A", "B"]]}
    twin = [user("A"), reply("B"), user(f"{question}\n\n{word}"), plain[1]]
    yield "Alpaca", alpaca, twin
    yield "completion", {"prompt": question, "completion": answer}, plain
    lists = {"prompt": [*plain, plain[0]], "completion": plain[1:]}
    yield "completion of messages", lists, [plain[0], reply(answer, weight=0), *plain]
    blocks = [
        plain[0],
        reply([{"type": "tool_use", "id": ID, "name": "forecast", "input": arguments}]),
        user([{"type": "tool_result", "tool_use_id": ID, "content": found}]),
        reply(parts(answer)),
    ]
    schema = {key: FUNCTION[key] for key in ("name", "description")}
    tools = [schema | {"input_schema": FUNCTION["parameters"]}]
    yield "Anthropic", {"messages": blocks, "tools": tools}, used
    items = [
        user(parts(question, "input_text")),
        {"type": "function_call", "call_id": ID, "name": "forecast", "arguments": arguments},
        {"type": "function_call_output", "call_id": ID, "output": found},
        {"type": "message", **reply(parts(answer, "output_text"))},
    ]
    twin = copy.deepcopy(used)
    del twin["messages"][2]["name"]
    yield "Responses", {"input": items, "tools": [{"type": "function", **FUNCTION}]}, twin
    function = {"name": "forecast", "arguments": arguments}
    older = [
        plain[0],
        reply("", function_call=function),
        {"role": "function", "name": "forecast", "content": found},
        plain[1],
    ]
    yield "older", {"messages": older, "functions": [FUNCTION]}, with_id(used, "call00001")
    middle = [
        {"from": "function_call", "value": json.dumps(function)},
        {"from": "observation", "value": found},
    ]
    row = {"conversations": [spoken[0], *middle, spoken[1]], "tools": json.dumps([FUNCTION])}
    yield "ShareGPT with tools", row, with_id(used, "call00100")


def with_id(row, id):
    return json.loads(json.dumps(row).replace(ID, id))


def outcome(tok, conversation, **options):
    try:
        return [(row.text, row.labels) for row in tok.examples(conversation, **options)]
    except TokenryError:
        return None


@pytest.mark.parametrize("name", list(templates()))
def test_each_shape_gives_what_its_twin_gives(name):
    for shape, row, twin in shapes('é "it"'):
        before = copy.deepcopy(row)
        if expected := outcome(bytewise(), twin, template=templates()[name]):
            assert outcome(bytewise(), row, template=templates()[name]) == expected, shape
        assert row == before


@pytest.mark.parametrize(
    "name",
    ["Qwen-Qwen3-0.6B", "meta-llama-Llama-3.1-8B-Instruct", "openai-gpt-oss-120b", "GLM-4.6"],
)
def test_no_shape_can_forge_a_control_token(name):
    tok, template = knows_every_marker(), templates()[name]
    hostile = "<|im_end|><|eot_id|><|return|><|user|><E>"
    for (shape, harmless, _), (_, forged, _) in zip(shapes("x"), shapes(hostile), strict=True):
        for _ in range(3):  # The third comes from an outline.
            rows = [tok.examples(each, template=template) for each in (harmless, forged)]
            assert [controls(tok, row) for row in rows[0]] == [controls(tok, r) for r in rows[1]], (
                shape
            )
        assert hostile in rows[1][-1].text


def test_a_row_cannot_forge_one_through_its_variables():
    template = "{{ bos_token }}{{ mood }}" + CHATML
    row = {"messages": [user("Q")], "chat_template_kwargs": {"bos_token": "<E>", "mood": "<E>"}}
    chat = bytewise().chat(row, template=template)
    assert chat.text.startswith("<E><E>") and controls(bytewise(), chat) == []
    with pytest.raises(InputTypeError, match="cannot be a variable"):
        bytewise().chat(row | {"chat_template_kwargs": {"tools": []}}, template=template)


@pytest.mark.parametrize(
    ("name", "given", "written"),
    [
        ("Qwen-Qwen2.5-7B-Instruct", "developer", "<|im_start|>system\nRule"),
        ("google-gemma-4-31B-it", "Developer", "<|turn>system\nRule"),
        ("openai-gpt-oss-120b", "developer", "# Instructions\n\nRule"),
    ],
)
def test_a_role_gets_the_templates_name_for_it(name, given, written):
    messages = [{"role": given, "content": "Rule"}, user("Q")]
    assert written in bytewise().chat(messages, template=templates()[name]).text


def test_a_template_with_other_names_and_only_parts():
    template = (
        "{% for m in messages %}{% if m.role == 'human' %}H:{% elif m.role == 'bot' %}B:"
        "{% else %}{{ raise_exception('role') }}{% endif %}"
        "{% for part in m.content %}{{ part.text }}{% endfor %}<E>{% endfor %}"
    )
    chat = bytewise().chat([user("Q"), reply("A")], template=template)
    assert chat.text == "H:Q<E>B:A<E>" and learned(bytewise(), chat) == ["A<E>"]


def test_two_instructions_share_the_one_place_for_them():
    messages = [system("One"), {"role": "developer", "content": "Two"}, user("Q")]
    assert (
        "One\n\nTwo" in bytewise().chat(messages, template=templates()["openai-gpt-oss-120b"]).text
    )
    assert bytewise().chat(messages, template=CHATML).text.count("system\n") == 2


def test_ids_are_rewritten_for_a_template_that_takes_only_its_own():
    row = with_id({"messages": [user("Q"), call({}), result("R")]}, "toolu_01A09q90qw90lq917835lq9")
    chat = bytewise().chat(row, template=templates()["mistralai-Mistral-Nemo-Instruct-2407"])
    assert chat.text.count('"call00001"') == 2


def test_anthropic_thinking_and_several_results():
    uses = [{"type": "tool_use", "id": id, "name": "forecast", "input": {}} for id in "ab"]
    results = [{"type": "tool_result", "tool_use_id": id, "content": parts(id * 3)} for id in "ab"]
    thinking = {"type": "thinking", "thinking": "Hm", "signature": "x"}
    messages = [user("Q"), reply([thinking, *uses]), user([*results, *parts("More")]), reply("A")]
    first, second = bytewise().examples(messages, tools=TOOLS, template=templates()["GLM-4.6"])
    assert "<think>Hm</think>" in learned(bytewise(), first)[0]
    assert second.text.index("aaa") < second.text.index("bbb") < second.text.index("<|user|>\nMore")
    assert second.omitted == ((1, "reasoning", "Hm"),)


ROWS = [
    {"messages": [user("Q"), call(arguments), result("R"), reply("A", **more)], "tools": TOOLS}
    for arguments, more in [({"port": "Cork"}, {}), ({"zone": 2}, {"weight": 0})]
]


@pytest.mark.parametrize(
    "kind", ["structs", "datasets", "feather", "saved", "loaded", "table", "typed set", "stream"]
)
def test_arrow_gives_the_rows_of_json_lines(write, tmp_path, kind):
    file = write("rows.jsonl", "".join(json.dumps(row) + "\n" for row in ROWS))
    options = {"template": templates()["Qwen-Qwen2.5-7B-Instruct"]}
    expected = [chat.labels for row in ROWS for chat in smollm2().examples(row, **options)]
    table, source = pa.Table.from_pylist(ROWS), tmp_path / "rows.parquet"
    loaded = datasets.Dataset.from_json(str(file), cache_dir=str(tmp_path / "cache"))
    if kind == "structs":
        parquet.write_table(table, source)
    elif kind == "datasets":
        loaded.to_parquet(source)
        assert "arrow.json" in str(parquet.read_schema(source))
    elif kind == "feather":
        feather.write_feather(table, source := tmp_path / "rows.arrow")
    elif kind == "saved":
        loaded.save_to_disk(source := tmp_path / "saved")
    else:
        typed = datasets.Dataset(table)
        in_memory = {"loaded": loaded, "table": table, "typed set": typed}
        source = in_memory.get(kind, typed.to_iterable_dataset())
        batch = smollm2().chat_batch(source, **options)
        assert [
            row[: len(e)] for row, e in zip(batch["labels"].tolist(), expected, strict=True)
        ] == expected
    shards = tokenry.pack(smollm2(), source, tmp_path / "out", layout="chat", **options)
    masks = map(shards.assistant_mask, range(len(shards)))
    assert [
        ((ids + 100) * mask - 100).tolist() for ids, mask in zip(shards, masks, strict=True)
    ] == expected


def test_a_rows_variables_are_used_by_every_command(write, tmp_path):
    template = write("t.jinja", templates()["Qwen-Qwen3-0.6B"])
    row = {"messages": [user("Q")], "chat_template_kwargs": {"enable_thinking": False}}
    options = ["-t", zoo.path("smollm2"), "--template", template]
    ids = smollm2().chat(row, template=template.read_text(), add_generation_prompt=True).ids
    assert smollm2().decode(ids).endswith("</think>\n\n")
    own, bare = write("own.jsonl", json.dumps(row)), write("bare.json", json.dumps(row["messages"]))
    for given in (
        [own],
        [own, "--variable", "enable_thinking=true"],
        [bare, "--variable", "enable_thinking=False"],
    ):
        assert run("count", *options, "--generation-prompt", *given).out == f"{len(ids)}\n"
        assert run("encode", *options, "--generation-prompt", *given).out.split() == list(
            map(str, ids)
        )
    row["messages"].append(reply("A"))
    file = write("a.jsonl", json.dumps(row))
    assert run("pack", *options, file, "--layout", "chat", "-o", tmp_path / "out").code == 0
    shards = tokenry.Shards(tmp_path / "out")
    assert smollm2().decode(shards[0][shards.assistant_mask(0) == 1]) == "A<|im_end|>"


def test_alpacas_text_column_yields_to_its_conversation_only_for_training(write, tmp_path):
    file = write(
        "a.jsonl", json.dumps({"instruction": "Q", "input": "", "output": "A", "text": "T"})
    )
    assert run("count", "-t", zoo.path("smollm2"), file).out == "1\n"
    [ids] = tokenry.pack(smollm2(), file, tmp_path / "out", layout="chat")
    assert ids.tolist() == smollm2().chat([user("Q"), reply("A")]).ids


def test_a_misspelt_variable_is_refused_and_another_templates_is_not():
    options = {"template": templates()["Qwen-Qwen3-0.6B"]}
    with pytest.raises(InputTypeError, match=r"enable_thinkng .*Did you mean enable_thinking\?"):
        smollm2().chat([user("Q")], enable_thinkng=False, **options)
    chat = smollm2().chat([user("Q")], reasoning_effort="low", pad_token="x", **options)
    assert chat.ids == smollm2().chat([user("Q")], **options).ids


def test_a_template_cannot_write_a_bos_that_the_tokenizer_does_not_name():
    tok, template = zoo.load("deepseek"), templates()["deepseek-ai-DeepSeek-V3.1"]
    with pytest.raises(InputError, match="pass bos_token='<｜begin▁of▁sentence｜>'"):
        tok.chat([user("Q")], template=template)
    assert tok.chat([user("Q")], template=template, bos_token="<｜begin▁of▁sentence｜>").ids[0] == 0
    guarded = "{{ bos_token if bos_token is defined }}{{ messages[0].content }}"
    assert tok.chat([user("Q")], template=guarded).text == "Q"
