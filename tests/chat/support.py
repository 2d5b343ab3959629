"""Tokenizers, templates and conversations that the tests of chat share."""

import json
import re
from functools import cache
from itertools import groupby

import tokenry
from tests.support import zoo
from tokenry.base.alphabet import ALPHABET
from tokenry.spec import BPE, AddedToken, ByteLevel, ByteLevelDecoder, Spec

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
    "{% for c in m.tool_calls or [] %}{{ c.function | tojson }}{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)

TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "forecast",
            "description": 'Gives the "weather" <now> & later',
            "parameters": {
                "type": "object",
                "properties": {
                    "city": {"type": "string", "description": "Such as Zürich"},
                    "days": {"type": "integer", "description": "How many"},
                },
                "required": ["city"],
            },
        },
    }
]


def system(content):
    return {"role": "system", "content": content}


def user(content):
    return {"role": "user", "content": content}


def reply(content, **fields):
    return {"role": "assistant", "content": content, **fields}


def call(arguments, *more, content="", name="forecast"):
    calls = [
        {"id": f"call0000{i}", "type": "function", "function": {"name": name, "arguments": each}}
        for i, each in enumerate([arguments, *more])
    ]
    return reply(content, tool_calls=calls)


def result(content, number=0):
    return {
        "role": "tool",
        "name": "forecast",
        "tool_call_id": f"call0000{number}",
        "content": content,
    }


@cache
def smollm2():
    return tokenry.load(zoo.path("smollm2"))


@cache
def templates():
    """The source of each real template, by name."""
    files = sorted(zoo.path("chat-templates").glob("*.jinja"))
    return {file.stem: file.read_text("utf-8") for file in files}


@cache
def markers():
    """All that looks like a special token in the real templates."""
    shapes = r"<[|｜][\w▁:|-]+[|｜]>|\[/?[A-Z_]{4,}\]|<\w+_of_\w+>|<seed:\w+>|<SPECIAL_\d+>|<sep>"
    return sorted({found for text in templates().values() for found in re.findall(shapes, text)})


def tiny(*added, **fields):
    """A tokenizer of single bytes and `added` tokens: strings for special ones, or field dicts."""
    added = [
        {"content": each} if isinstance(each, str) else each for each in ("<B>", "<E>", *added)
    ]
    tokens = [AddedToken(256 + i, **{"special": True, **each}) for i, each in enumerate(added)]
    spec = {
        "model": BPE(tokens=tuple(ALPHABET), merges=()),
        "pre_tokenizers": (ByteLevel(use_regex=False),),
        "decoders": (ByteLevelDecoder(),),
        "added_tokens": tuple(tokens),
        "roles": {"bos": 256, "eos": 257},
        "stop_ids": (257,),
    }
    return tokenry.Tokenizer(Spec(**{**spec, **fields}))


@cache
def bytewise():
    return tiny()


@cache
def knows_every_marker():
    return tiny(*markers())


def learned(tok, chat):
    """The text of each run of masked tokens."""
    runs = groupby(zip(chat.ids, chat.assistant_mask, strict=True), key=lambda pair: pair[1])
    return [tok.decode([id for id, _ in run]) for masked, run in runs if masked]


def controls(tok, chat):
    """The added tokens of a tiny tokenizer's result."""
    return [tok.id_to_token(id) for id in chat.ids if id >= 256]


@cache
def reference():
    """transformers, around a tokenizer that has the tiny ones' named tokens."""
    from tokenizers import Tokenizer, models
    from transformers import PreTrainedTokenizerFast

    model = Tokenizer(models.WordLevel({"<B>": 0, "<E>": 1}, unk_token="<E>"))
    return PreTrainedTokenizerFast(tokenizer_object=model, bos_token="<B>", eos_token="<E>")


def expected_text(messages, template, **options):
    return reference().apply_chat_template(
        messages, chat_template=template, tokenize=False, **options
    )


def suited(name, messages):
    """The messages and variables, with what a few real templates cannot do without."""
    if name.startswith("IFM"):
        messages = [{"reasoning": "", **m} if m["role"] == "assistant" else m for m in messages]
    if "translategemma" in name:
        part = {"type": "text", "source_lang_code": "en", "target_lang_code": "de"}
        messages = [
            user([{**part, "text": m["content"]}]) if m["role"] == "user" else m for m in messages
        ]
    if "firefunction" in name:
        return messages, {"functions": json.dumps(TOOLS), "datetime": "1 May 2025"}
    return messages, {"tools": TOOLS} if "tool_use" in name else {}
