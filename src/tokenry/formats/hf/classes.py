"""What transformers' tokenizer classes keep in code, so that no file of a folder says it.

A folder names its class, or at least its model type, and the class supplies the rest: that BERT
puts [CLS] before a text, or that Llama pads on the left. Each such fact is a field of `Family`, so
a new family is a row of `FAMILIES` and no code asks for one by its name.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from tokenry.spec import Lowercase, Normalizer, Pattern, Replace, Split, UnicodeForm
from tokenry.spec.patterns import PATTERNS


@dataclass(frozen=True)
class Family:
    """Tokenizer classes that behave alike, and the model types that choose them.

    `classes` and `model_types` are separated by spaces, and classes are named without "Tokenizer".
    `roles` gives each role's default token. `vocabulary` is the kind of bare file that the family
    can be rebuilt from; without one, only its tokenizer.json is read.

    `single` and `pair` are templates. "A" and "B" are the texts, any other word is a role, and "|"
    starts type ID 1. BERT's pair is "cls A sep | B sep".
    """

    name: str
    classes: str
    model_types: str
    roles: Mapping[str, str]
    vocabulary: Literal["wordpiece", "merges", "sentencepiece"] | None = None
    single: str = "A"
    pair: str = "A | B"
    padding_side: Literal["left", "right"] = "right"
    mask_takes_space: bool = False  # The mask stands for a word with the space before it.
    trims_offsets: bool = False  # Unless the config's `trim_offsets` is false.
    # What the class changes in a SentencePiece model. `rebuild.py` has a function for each.
    adjustment: Literal["fairseq_ids", "sentinels", "mask_last", "optional_prefix"] | None = None
    # The steps around a vocab.json, where they are not GPT-2's.
    normalizers: tuple[Normalizer, ...] = ()
    split: Split | None = None
    suffix: str = ""  # On the last token of each piece.


_END = "<|endoftext|>"
_BERT = {"unk": "[UNK]", "sep": "[SEP]", "pad": "[PAD]", "cls": "[CLS]", "mask": "[MASK]"}
_GPT2 = {"bos": _END, "eos": _END, "unk": _END}
_LLAMA = {"bos": "<s>", "eos": "</s>", "unk": "<unk>"}
_ROBERTA = {**_LLAMA, "sep": "</s>", "pad": "<pad>", "cls": "<s>", "mask": "<mask>"}
_DEBERTA = {"bos": "[CLS]", "eos": "[SEP]", **_BERT}
_CLIP_PATTERN = (
    r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"
)
_LIKE_BERT = ("cls A sep", "cls A sep | B sep")
_LIKE_ROBERTA = ("cls A sep", "cls A sep sep B sep")

BERT = Family(
    "bert",
    "Bert DistilBert Electra MobileBert ConvBert SqueezeBert LayoutLM Lxmert DPRQuestionEncoder "
    "DPRContextEncoder",
    "bert distilbert electra mobilebert convbert squeezebert layoutlm lxmert dpr ernie nezha "
    "megatron-bert nomic_bert align bark blip bros chinese_clip flava git grounding-dino vilt "
    "visual_bert",
    _BERT,
    "wordpiece",
    *_LIKE_BERT,
)
GPT2 = Family(
    "gpt2",
    "GPT2 CodeGen",
    "gpt2 gpt_neo gptj gpt_bigcode codegen opt phi starcoder2 blip-2",
    _GPT2,
    "merges",
)
FAMILIES = (
    BERT,
    GPT2,
    Family(
        "mpnet",
        "MPNet",
        "mpnet",
        {**_ROBERTA, "unk": "[UNK]"},
        "wordpiece",
        *_LIKE_ROBERTA,
        trims_offsets=True,
    ),
    Family(
        "roberta",
        "Roberta Bart Longformer LED Mvp",
        "roberta bart longformer led mvp bridgetower clap data2vec-text ibert lilt mra "
        "roberta-prelayernorm",
        _ROBERTA,
        "merges",
        *_LIKE_ROBERTA,
        mask_takes_space=True,
        trims_offsets=True,
    ),
    Family("deberta", "Deberta", "deberta", _DEBERTA, "merges", *_LIKE_BERT),
    Family(
        "qwen2",
        "Qwen2",
        "qwen2 qwen2_moe qwen2_vl qwen2_5_vl qwen2_5_omni qwen2_audio qwen3 qwen3_moe qwen3_next "
        "qwen3_vl qwen3_vl_moe",
        {"eos": _END, "unk": _END, "pad": _END},
        "merges",
        normalizers=(UnicodeForm("NFC"),),
        split=Split(Pattern(PATTERNS["qwen2"])),
    ),
    Family(
        "clip",
        "CLIP",
        "clip clipseg groupvit owlvit owlv2 xclip",
        {"bos": "<|startoftext|>", "eos": _END, "unk": _END, "pad": _END},
        "merges",
        "bos A eos",
        "bos A eos eos B eos",
        normalizers=(UnicodeForm("NFC"), Replace(Pattern(r"\s+"), " "), Lowercase()),
        split=Split(Pattern(_CLIP_PATTERN), "removed", invert=True),
        suffix="</w>",
    ),
    Family(
        "t5",
        "T5 MT5",
        "t5 mt5 longt5 switch_transformers musicgen",
        {"eos": "</s>", "unk": "<unk>", "pad": "<pad>"},
        "sentencepiece",
        "A eos",
        "A eos B eos",
        adjustment="sentinels",
    ),
    Family(
        "xlm-roberta",
        "XLMRoberta",
        "xlm-roberta xlm-roberta-xl xmod",
        _ROBERTA,
        "sentencepiece",
        *_LIKE_ROBERTA,
        adjustment="fairseq_ids",
    ),
    Family(
        "llama",
        "Llama",
        "llama mistral mixtral",
        _LLAMA,
        "sentencepiece",
        "bos A",
        "bos A | bos B",
        "left",
        adjustment="optional_prefix",
    ),
    Family(
        "gemma",
        "Gemma",
        "gemma gemma2 gemma3 gemma3_text gemma3n gemma3n_text recurrent_gemma",
        {"bos": "<bos>", "eos": "<eos>", "unk": "<unk>", "pad": "<pad>", "mask": "<mask>"},
        "sentencepiece",
        "bos A",
        "bos A | bos B",
        "left",
    ),
    Family(
        "deberta-v2",
        "DebertaV2",
        "deberta-v2",
        _DEBERTA,
        "sentencepiece",
        *_LIKE_BERT,
        adjustment="mask_last",
    ),
    Family("whisper", "Whisper", "whisper", _GPT2),
    Family(
        "gpt-neox",
        "GPTNeoX",
        "gpt_neox mpt olmo olmoe mamba mamba2 rwkv",
        {**_GPT2, "pad": "<|padding|>"},
    ),
    Family("albert", "Albert", "albert", {**_DEBERTA, "unk": "<unk>", "pad": "<pad>"}),
    Family("camembert", "Camembert MBart MBart50 Nllb", "camembert mbart", _ROBERTA),
    Family(
        "xlnet", "XLNet", "xlnet", {**_ROBERTA, "sep": "<sep>", "cls": "<cls>"}, padding_side="left"
    ),
)


def family_of(tokenizer_class: str | None, model_type: str | None) -> Family | None:
    """The family of a folder's model, or None if it is not known here.

    A declared class decides, even an unknown one. The model type counts only if there is none.
    """
    if tokenizer_class:
        stem = tokenizer_class.removesuffix("Fast").removesuffix("Tokenizer")
        return next((family for family in FAMILIES if stem in family.classes.split()), None)
    return next((family for family in FAMILIES if model_type in family.model_types.split()), None)
