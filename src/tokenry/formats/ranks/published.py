"""What the publishers of well-known rank files keep in code: pattern, special tokens and chat.

A file is recognised by its SHA-256, never by its name. `DIGESTS` leads from that to an entry of
`encodings()`, whose tables are built only when a rank file is read.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache

from tokenry.formats import templates
from tokenry.formats.ranks import openai
from tokenry.spec import Normalizer, UnicodeForm

_END = "<|endoftext|>"


@dataclass(frozen=True)
class Published:
    """What goes with one rank file.

    `pattern` is a key of `PATTERNS`. `roles`, `stops` and `bos` name special tokens; `bos` is the
    one that is inserted before a text.
    """

    pattern: str
    specials: Mapping[str, int]
    roles: Mapping[str, str] = field(default_factory=lambda: {"eos": _END})
    stops: tuple[str, ...] = (_END,)
    normalizers: tuple[Normalizer, ...] = ()
    bos: str | None = None
    chat: templates.ChatFormat | None = None


DIGESTS = {
    **{openai.FILES[name][1]: name for name in openai.FILES if name.endswith("_base")},
    "82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55": "llama3",
    "d0bdbaf59b0762c8c807617e2d8ea51420eb1b1de266df2495be755c8e0ed6ed": "llama4",
    "b2b1b8dfb5cc5f024bafc373121c6aba3f66f9a5a0269e243470a1de16a33186": "qwen",
    "b6c497a7469b33ced9c38afb1ad6e47f03f5e5dc05f15930799210ec050c5103": "kimi",
}
"""The name in `encodings()` for the SHA-256 of each rank file."""


def _run(first: int, names: str) -> dict[str, int]:
    """Consecutive IDs from `first` on, for names with spaces between them."""
    return {name: id for id, name in enumerate(names.split(), first)}


def _filled(named: Mapping[str, int], ids: Iterable[int], stem: str) -> dict[str, int]:
    """Names for those of `ids` that `named` leaves free: `stem` with a count from 0."""
    taken = set(named.values())
    return {f"{stem}{n}": id for n, id in enumerate(id for id in ids if id not in taken)}


def _bracketed(named: Mapping[str, int]) -> dict[str, int]:
    """These special tokens with `<|` and `|>` around their names."""
    return {f"<|{name}|>": id for name, id in named.items()}


def _harmony() -> dict[str, int]:
    """The special tokens of gpt-oss. A reserved one is named for its ID."""
    named = {
        **_run(199998, "startoftext endoftext"),
        **_run(200002, "return constrain"),
        **_run(200005, "channel start end message"),
        "call": 200012,
    }
    reserved = {f"reserved_{id}": id for id in range(200000, 201088) if id not in named.values()}
    return {**named, **reserved, "endofprompt": 200018}  # Its ID has a reserved name as well.


def _llama3() -> dict[str, int]:
    """Llama 3's 256 special tokens."""
    named = {
        **_run(128000, "begin_of_text end_of_text"),
        **_run(128004, "finetune_right_pad_id step_id start_header_id end_header_id"),
        **_run(128008, "eom_id eot_id python_tag image"),
    }
    return named | _filled(named, range(128000, 128256), "reserved_special_token_")


def _llama4() -> dict[str, int]:
    """Llama 4's 2,048 special tokens, whose reserved ones are counted in four separate blocks."""
    named = {
        **_run(200000, "begin_of_text end_of_text fim_prefix fim_middle fim_suffix"),
        **_run(200005, "header_start header_end eom eot step"),
        **_run(200016, "python_start python_end finetune_right_pad"),
        **_run(200080, "image_start image_end"),
        **_run(200084, "tile_x_separator tile_y_separator"),
        "image": 200090,
        "patch": 200092,
        **_run(201142, "reasoning_thinking_start reasoning_thinking_end"),
    }
    stem = "reserved_special_token_"
    # Python's two markers took the places of the reserved tokens 6 and 7 of post-training.
    text = _filled({}, [*range(200010, 200018), *range(200019, 200080)], f"text_post_train_{stem}")
    return {
        **named,
        **{name: id for name, id in text.items() if id not in named.values()},
        **_filled(named, range(200080, 201134), f"vision_{stem}"),
        **_filled(named, range(201134, 201144), f"reasoning_{stem}"),
        **_filled(named, range(201144, 202048), stem),
    }


def _kimi() -> dict[str, int]:
    """Kimi's 256 special tokens. Models that share the file give most of them different names.

    So only those that all agree on are named. Kimi's own code calls the rest reserved, as here,
    unless a tokenizer_config.json names them.
    """
    named = {**_run(163584, "[BOS] [EOS]"), "[EOT]": 163593, **_run(163838, "[UNK] [PAD]")}
    free = (id for id in range(163584, 163840) if id not in named.values())
    return named | {f"<|reserved_token_{id}|>": id for id in free}


@cache
def encodings() -> Mapping[str, Published]:
    """Every known encoding, by its name."""
    gpt2 = Published("r50k", {_END: 50256})
    fim = "<|fim_prefix|> <|fim_middle|> <|fim_suffix|>"
    begin, end = "<|begin_of_text|>", "<|end_of_text|>"
    return {
        "gpt2": gpt2,
        "r50k_base": gpt2,
        "p50k_base": gpt2,
        "p50k_edit": Published("r50k", {_END: 50256, **_run(50281, fim)}),
        "cl100k_base": Published(
            "cl100k", {**_run(100257, f"{_END} {fim}"), "<|endofprompt|>": 100276}
        ),
        "o200k_base": Published("o200k", {_END: 199999, "<|endofprompt|>": 200018}),
        "o200k_harmony": Published(
            "o200k",
            _bracketed(_harmony()),
            {"bos": "<|startoftext|>", "eos": "<|return|>"},
            ("<|return|>", _END, "<|call|>"),
            chat=templates.HARMONY,
        ),
        "llama3": Published(
            "llama3",
            _bracketed(_llama3()),
            {"bos": begin, "eos": end, "pad": "<|finetune_right_pad_id|>"},
            (end, "<|eom_id|>", "<|eot_id|>"),
            bos=begin,
            chat=templates.LLAMA3,
        ),
        "llama4": Published(
            "o200k",
            _bracketed(_llama4()),
            {"bos": begin, "eos": end, "pad": "<|finetune_right_pad|>"},
            (end, "<|eom|>", "<|eot|>"),
            bos=begin,
            chat=templates.LLAMA4,
        ),
        "kimi": Published(
            "kimi",
            _kimi(),
            {"bos": "[BOS]", "eos": "[EOS]", "unk": "[UNK]", "pad": "[PAD]"},
            ("[EOS]",),
        ),
        "qwen": Published(
            "qwen2",
            _run(151643, f"{_END} <|im_start|> <|im_end|>")
            | _bracketed(_filled({}, range(151646, 151851), "extra_")),
            stops=(_END, "<|im_end|>"),
            normalizers=(UnicodeForm("NFC", "current"),),
        ),
    }
