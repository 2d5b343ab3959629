"""Whole rollouts: against the renderers package, and with the IDs that a real model samples."""

import importlib

import pytest
import torch
import transformers

import tokenry
from tests.chat.support import TOOLS, call, reply, result, system, templates, user
from tests.chat.test_replies import calls_of
from tests.chat.test_turns import written
from tests.support import zoo

ROLES = "<|system|> <|user|> <|assistant|> <|observation|>"
CALLS = "<think> </think> <tool_call> </tool_call> <tool_response> </tool_response>"
QWEN = f"<|im_start|> <|im_end|> {CALLS}"
VISION = "<|vision_start|> <|vision_end|> <|image_pad|> <|video_pad|>"
ARGUMENTS = "<arg_key> </arg_key> <arg_value> </arg_value>"
# Each template has renderers' class for it, and the markers that its model has tokens for.
FAMILIES = {
    "Qwen-Qwen3-0.6B": ("qwen3.Qwen3Renderer", QWEN),
    "Qwen3.5-4B": ("qwen35.Qwen35Renderer", f"{QWEN} {VISION}"),
    "GLM-4.6": ("glm45.GLM45Renderer", f"[gMASK] <sop> {ROLES} {CALLS} {ARGUMENTS}"),
    "NVIDIA-Nemotron-3-Nano-30B-A3B-BF16": ("nemotron3.Nemotron3Renderer", QWEN),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_turns_and_parses_agree_with_renderers(name, tmp_path):
    """GPT-2's vocabulary stands in for the model's own."""
    path, markers = FAMILIES[name]
    theirs = transformers.PreTrainedTokenizerFast.from_pretrained(zoo.path("gpt2"))
    theirs.add_tokens(markers.split(), special_tokens=True)
    theirs.chat_template = templates()[name]
    theirs.save_pretrained(tmp_path)
    module, kind = path.split(".")
    renderer = getattr(importlib.import_module(f"renderers.{module}"), kind)(theirs)
    tok, history = tokenry.load(tmp_path / "tokenizer.json"), [system("Rules"), user("Weather?")]
    options = {"tools": TOOLS, "template": templates()[name], "enable_thinking": True}
    prompt = tok.chat(history, add_generation_prompt=True, **options)
    for count in (1, 2, 1):
        message = call(*[{"city": f"Cork {at}"} for at in range(count)])
        message["reasoning_content"] = "Look."
        new = [
            result(f"{at} degrees") | {"tool_call_id": each["id"]}
            for at, each in enumerate(message["tool_calls"])
        ]
        ids = written(tok, history, message, **options)
        ours = prompt.parse(ids)
        parsed = renderer.parse_response(ids, tools=TOOLS, prompt_ids=prompt.ids)
        assert calls_of(ours) == [(each.name, each.arguments) for each in parsed.tool_calls] != []
        assert ours["reasoning_content"].strip() == parsed.reasoning_content.strip() == "Look."
        assert ours["content"] == parsed.content
        # A server may take off the stop token. For GLM, renderers then adds an <|endoftext|> that
        # the template never writes.
        for sampled in [ids] if "GLM" in name else [ids, ids[:-1]]:
            bridged = renderer.bridge_to_next_turn(prompt.ids, sampled, new, tools=TOOLS)
            assert prompt.extend(sampled, new).ids == bridged.token_ids
        prompt, history = prompt.extend(ids, new), [*history, message, *new]
    ids = written(tok, history, reply("Mild.", reasoning_content="Done."), **options)
    parsed = renderer.parse_response(ids, tools=TOOLS, prompt_ids=prompt.ids)
    assert prompt.parse(ids)["content"] == parsed.content.strip() == "Mild."


def test_a_real_rollout_keeps_every_sampled_id():
    folder = zoo.hub("HuggingFaceTB/SmolLM2-135M-Instruct")
    tok = tokenry.load(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    history, sampled = [user("Name a bird.")], []
    prompt = tok.chat(history, add_generation_prompt=True)
    torch.manual_seed(0)
    for question in ("Another?", "Spell it backwards.", "Thanks."):
        # So hot a model writes tokens in orders that encoding would not.
        options = {"do_sample": True, "temperature": 3.0, "top_k": 2000, "max_new_tokens": 20}
        ids = model.generate(torch.tensor([prompt.ids]), **options)[0, len(prompt) :]
        history += [prompt.parse(ids), user(question)]
        before, prompt = [*prompt.ids, *ids.tolist()], prompt.extend(ids, history[-1:])
        sampled += ids.tolist()
        assert prompt.ids[: len(before)] == before
    assert [id for id in prompt.labels if id != -100] == sampled
    again = tok.chat(history, add_generation_prompt=True)
    assert again.text == prompt.text and again.ids != prompt.ids
