"""`check` on a data set of conversations, against what `pack` then does."""

import json

import tokenry
from tests.chat.support import call, reply, result, smollm2, templates, user
from tests.support import zoo
from tests.support.command import tokenry as run
from tokenry.analysis import check

TEMPLATE = templates()["Qwen-Qwen3-0.6B"]
PLAIN, THINKS = [user("Q"), reply("A")], [user("Q"), reply("A", reasoning_content="Hm")]
ROWS = [
    PLAIN,
    THINKS * 2,
    [user("Q " * 200), reply("A")],
    [{"role": "narrator", "content": "Once"}, *PLAIN],
    [*PLAIN, {"role": "narrator", "content": "Twice"}, *PLAIN],
    [user("Q"), reply("A", weight=2)],
    PLAIN[:1],
    [user("Q"), call({}), result("R"), reply("A")],
]


def test_the_audit_foretells_the_pack(write, tmp_path):
    file = write("a.jsonl", "\n".join(json.dumps({"messages": row}) for row in ROWS))
    options = {"template": TEMPLATE, "row_length": 150}
    findings = [
        f for f in check(smollm2(), file, **options).findings if "conversations" in f.details
    ]
    assert [(f.code, f.details["count"], f.details["where"][-1]) for f in findings] == [
        ("conversations-refused", 2, "4"),
        ("conversations-refused", 1, "6"),
        ("examples-too-long", 1, "3"),
        ("nothing-to-learn", 1, "7"),
        ("conversations-learned", 3, "1"),
        ("conversations-split", 2, "2"),
        ("history-omitted", 1, "2"),
    ]
    assert "content of message 0 ('Once')" in findings[0].example
    assert "the model learns '<think>\\n\\n</think>\\n\\nA<|im_end|>'" in findings[4].example
    shards = tokenry.pack(
        smollm2(), file, tmp_path / "out", layout="chat", on_error="skip", **options
    )
    learned, packed = findings[4].details, shards.manifest
    assert (learned["examples"], learned["tokens"], 5) == (
        len(shards),
        packed["tokens"],
        packed["skipped"],
    )
    assert learned["learned_tokens"] == sum(
        shards.assistant_mask(i).sum() for i in range(len(shards))
    )


def test_the_command_fails_on_refusals_but_not_on_a_log_of_prompts(write):
    def checked(*rows, more=()):
        file = write("a.jsonl", "\n".join(json.dumps({"messages": row}) for row in rows))
        return run("check", "-t", zoo.path("smollm2"), file, *more)

    found = checked(PLAIN, ROWS[-1])
    assert found.code == 1 and "1 of 2 conversations would be refused" in found.out
    assert checked(PLAIN, ROWS[-1], more=["--allow-loss"]).code == 0
    assert checked(PLAIN, more=["--row-length", 8]).code == 1
    assert checked(PLAIN, [user("Q"), reply("A", weight=0)]).code == 1
    mixed = write("b.jsonl", f'{json.dumps({"messages": PLAIN})}\n{{"text": "Hi"}}')
    assert "1 row of plain text" in run("check", "-t", zoo.path("smollm2"), mixed).out
    prompts = checked(PLAIN[:1])
    assert prompts.code == 0 and "conversation" not in prompts.out
