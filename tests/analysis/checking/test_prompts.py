"""The lints of a prompt: none fires on what a real template writes, and each on its own fault."""

import pytest

import tokenry
from tests.analysis.checking.support import BOS, EOS, PAD, WITH_BOS, WITH_BOTH, finding, real, sound
from tests.chat.support import (
    CHATML,
    TOOLS,
    call,
    knows_every_marker,
    reply,
    result,
    suited,
    system,
    templates,
    user,
)
from tests.support import zoo
from tokenry.analysis.checking.check import run
from tokenry.analysis.checking.registry import LINTS
from tokenry.chat.request import Request
from tokenry.engine import engine_of

OTHERS = [code for code, lint in LINTS.items() if lint.needs != "prompts"]
TURNS = [system("Be brief."), user("Hi"), reply("Hello"), user("Why?"), reply("So."), user("Oh?")]
GOOD = "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\nYo<|im_end|>\n"
ASK = "<|im_start|>user\nWhy?<|im_end|>\n"
OPEN = "<|im_start|>assistant\n"


def faults(tok, *prompts, template=None):
    rows = [tok.encode(p, special="parse") if isinstance(p, str) else p for p in prompts]
    named = {f"Prompt {n}": ids for n, ids in enumerate(rows)}
    return run(
        tok, None, None, named, None, Request(engine_of(tok), template), None, OTHERS
    ).findings


def codes(tok, prompt):
    return [each.code.removeprefix("prompt-") for each in faults(tok, prompt)]


def test_what_real_templates_write_has_no_fault():
    tok, tried = knows_every_marker(), 0
    used = [user("Rain?"), call({"city": "Oslo"}, {"city": "Bern"}), result("a"), result("b", 1)]
    for name, template in list(templates().items())[1::4]:
        prompts = []
        for turns, tools in ((TURNS, {}), (TURNS[1:4], {}), (used, {"tools": TOOLS})):
            messages, variables = suited(name, turns)
            options = {"template": template, "add_generation_prompt": True, **variables, **tools}
            try:
                prompts.append(tok.chat(messages, **options).ids)
            except tokenry.TokenryError:
                continue
        tried += len(prompts)
        assert faults(tok, *prompts, template=template) == (), name
    assert tried > 50


@pytest.mark.parametrize(
    "name",
    [
        "Qwen-Qwen2.5-7B-Instruct",
        "meta-llama-Llama-3.1-8B-Instruct",
        "google-gemma-2-2b-it",
        "mistralai-Mistral-Nemo-Instruct-2407",
    ],
)
def test_any_one_marker_that_is_dropped_or_doubled_is_found(name):
    tok, template = knows_every_marker(), templates()[name]
    ids = tok.chat(TURNS[1:], template=template, add_generation_prompt=True).ids
    places = [at for at, id in enumerate(ids) if id >= 256]
    # Without its last marker, a prompt is one that the model is to go on with.
    damaged = [ids[:at] + ids[at + 1 :] for at in places[:-1]]
    damaged += [ids[: at + 1] + ids[at:] for at in places]
    found = faults(tok, *damaged, template=template)
    assert {int(each.message.split()[1]) for each in found} == set(range(len(damaged)))


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        (GOOD, []),
        (GOOD + ASK + OPEN, []),
        (GOOD + ASK + OPEN + "Because", []),
        (GOOD + ASK, ["no-reply-opened"]),
        (GOOD.replace("Yo", "Yo<|im_end|>") + ASK + OPEN, ["double-marker"]),
        (GOOD.replace("Hi<|im_end|>", "Hi"), ["missing-marker"]),
        (GOOD.replace("<|im_start|>assistant", "assistant") + ASK + OPEN, ["missing-marker"]),
        (GOOD.replace("user", ""), ["missing-marker"]),
        ("User: Hi\nAssistant:", ["without-template"]),
    ],
)
def test_role_markers(prompt, expected):
    assert codes(sound(), prompt) == expected


def test_the_missing_marker_is_named():
    found = finding(
        "prompt-missing-marker", real("smollm2"), prompt=f"<|im_start|>user\nHi\n{OPEN}"
    )
    assert found.details == {"missing": ["<|im_end|>"], "character": 0}


def test_markers_that_were_encoded_as_text():
    tok = sound()
    assert codes(tok, tok.encode(ASK + OPEN)) == ["marker-as-text"]
    quoting = tok.chat(
        [user("What do <|im_end|> and <|im_start|> mean?")], add_generation_prompt=True
    )
    assert codes(tok, quoting.ids) == []


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        ([BOS, 97, EOS], []),
        ([PAD, PAD, BOS, 97, EOS, PAD], []),
        ([BOS, BOS, 97, EOS], ["double-bos"]),
        ([97, EOS], ["missing-bos"]),
        ([BOS, 97, EOS, EOS], ["double-eos"]),
        ([BOS, 97], ["missing-eos"]),
        ([], ["missing-bos", "missing-eos"]),
        ([BOS, *b"a" * 9, EOS], ["too-long"]),
    ],
)
def test_bos_and_eos(ids, expected):
    assert codes(sound(template=WITH_BOTH, chat_templates={}, max_length=10), ids) == expected


def test_a_rendered_conversation_that_is_encoded_again_has_two_bos():
    tok = sound(template=WITH_BOS, chat_templates={"default": "{{ bos_token }}" + CHATML})
    chat = tok.chat([user("Hi")], add_generation_prompt=True)
    assert codes(tok, chat.ids) == []
    assert codes(tok, chat.text) == ["double-bos"]
    assert codes(tok, chat.ids[1:]) == ["missing-bos"]


def test_real_tokenizers():
    assert codes(
        tokenry.load(zoo.path("gguf") / "ggml-vocab-llama-spm.gguf"), "<s>[INST] Hi [/INST]"
    ) == ["double-bos"]
    assert codes(real("bert-base-uncased"), [101, 7632]) == ["missing-eos"]
    assert codes(real("gpt2"), "Hi") == []


def test_an_id_of_another_tokenizer_is_refused():
    with pytest.raises(tokenry.InputError, match="The prompt: Token ID 70000"):
        finding("prompt-double-bos", sound(), prompt=[70000])
