"""What each name in `tokenizer.ggml.pre` stands for. A GGUF file does not hold its split patterns.

Each pattern cuts where llama.cpp cuts, which is not always where the model's original does. Two
things are left as the original has them: characters newer than Unicode 15.1, and the long s in a
contraction.
"""

from typing import NamedTuple

from tokenry.base.alphabet import MARKER
from tokenry.spec import Behavior, Lowercase, Normalizer, Pattern, Replace, Split
from tokenry.spec.patterns import DEEPSEEK, PATTERNS, cased

Splits = tuple[Split, ...]


class Preset(NamedTuple):
    """What llama.cpp does for one name: its splits, in order, and the defaults beside them."""

    splits: Splits
    ignore_merges: bool = False
    add_bos: bool = False
    add_sep: bool = False
    byte_level: bool = True  # Otherwise tokens are characters.
    normalizers: tuple[Normalizer, ...] = ()
    always_bos: bool = False  # The file cannot turn the BOS off.
    whole_lines: bool = False  # A run of line feeds that is a token is not merged, but looked up.
    has_unknown: bool = False  # A character with no token is unknown, and not spelled in bytes.

    @property
    def marks_spaces(self) -> bool:
        """Whether the marker stands for the space in its tokens."""
        return ESCAPE in self.normalizers


def _splits(*patterns: str, behavior: Behavior = "isolated") -> Splits:
    return tuple(Split(Pattern(pattern), behavior) for pattern in patterns)


# The branches that many patterns share.
_CONTRACTION = r"(?:'[sS]|'[tT]|'[rR][eE]|'[vV][eE]|'[mM]|'[lL][lL]|'[dD])"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_OTHER = r" ?[^\s\p{L}\p{N}]+[\r\n]*"
_OTHER_SLASH = r" ?[^\s\p{L}\p{N}]+[\r\n/]*"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_DIGIT, _DIGITS, _NUMBER = r"\p{N}", r"\p{N}{1,3}", r"\p{N}+"
_WORD = rf"{_LEAD}\p{{L}}+"
_UNCASED_WORD = rf"{_LEAD}[\p{{L}}\p{{M}}]+{_CONTRACTION}?"


def _either(*branches: str) -> str:
    return "|".join(branches)


def _thousands(digit: str, behavior: Behavior) -> Splits:
    """Cuts numbers into threes from the right: first the odd digits in front, then the rest."""
    odd = rf"(?<!{digit}){digit}{{1,2}}(?=(?:{digit}{{3}})*(?!{digit}))"
    return _splits(odd, f"{digit}{{3}}", behavior=behavior)


GPT2 = _splits(PATTERNS["gpt2"])
LINES = _splits(r"\n+")
ESCAPE = Replace(Pattern(" ", "literal"), MARKER)
_MARKED = Preset(LINES, byte_level=False, normalizers=(ESCAPE,))
_LLAMA3 = _splits(PATTERNS["llama3"])
_QWEN2 = _splits(PATTERNS["qwen2"])
_GPT4O = _splits(cased(_DIGITS, contractions=True, ascii_cases=True))
_TEKKEN = _splits(cased(_DIGIT, contractions=False, ascii_cases=True))
_BLOOM = _splits(r" ?[^(\s|.,!?…。，、।۔،)]+")

_ASIAN_RUN = "[\u0800-\u9fa5\uac00-\ud7ff&&\\S]+"
_HAN = (
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
    "\U00020000-\U0002a6df\U0002a700-\U0002ebef\U0002f800-\U0002fa1f"
)
_CASED_LETTER = (
    "[A-Za-z\xb5\xc0-\xd6\xd8-\xf6\xf8-\u01ba\u01bc-\u01bf\u01c4-\u0293\u0295-\u02af\u0370-\u0373"
    "\u0376\u0377\u037b-\u037d\u037f\u0386\u0388-\u038a\u038c\u038e-\u03a1\u03a3-\u03f5"
    "\u03f7-\u0481\u048a-\u052f\u0531-\u0556\u10a0-\u10c5\u13a0-\u13f5\u13f8-\u13fd\u1c90-\u1cba"
    "\u1cbd-\u1cbf\u1d00-\u1d2b\u1d6b-\u1d77\u1d79-\u1d9a\u1e00-\u1f15\u1f18-\u1f1d\u1f20-\u1f45"
    "\u1f48-\u1f4d\u1f50-\u1f57\u1f59\u1f5b\u1f5d\u1f5f-\u1f7d\u1f80-\u1fb4\u1fb6-\u1fbc\u1fbe"
    "\u1fc2-\u1fc4\u1fc6-\u1fcc\u1fd0-\u1fd3\u1fd6-\u1fdb\u1fe0-\u1fec\u1ff2-\u1ff4\u1ff6-\u1ffc"
    "\u2102\u2107\u210a-\u2113\u2115\u2119-\u211d\u2124\u2126\u2128\u212a-\u212d\u212f-\u2134"
    "\u2139\u213c-\u213f\u2145-\u2149\u214e\u2183\u2184\u2c00-\u2c7b\u2c7e-\u2ce4\u2ceb-\u2cee"
    "\u2cf2\u2cf3\ua640-\ua66d\ua680-\ua69b\ua722-\ua76f\ua771-\ua787\ua78b-\ua78e\uab70-\uabbf"
    "\ufb00-\ufb06\ufb13-\ufb17\uff21-\uff3a\uff41-\uff5a\U00010400-\U0001044f"
    "\U000104b0-\U000104d3\U000104d8-\U000104fb\U00010c80-\U00010cb2\U00010cc0-\U00010cf2"
    "\U000118a0-\U000118df\U0001e900-\U0001e943]"
)

_DEEPSEEK_LLM = _splits(
    r"[\r\n]",
    rf"\s?{_CASED_LETTER}+",
    "\\s?[!-/:-~\uff01-\uff0f\uff1a-\uff5e\u2018-\u201f\u3001\u3002]+",
    r"\s+\z",
    _ASIAN_RUN,
    _NUMBER,
)
_KIMI = _either(
    f"[{_HAN}]+", rf"{_LEAD}[\p{{L}}&&[^{_HAN}]]+{_CONTRACTION}?", _DIGITS, _OTHER, _SPACES
)
_AFMOE_RUN = (
    "[\u0e40-\u0eff\u1000-\u109f\u1100-\u11ff\u1780-\u17ff\u2f00-\u2fdf\u3040-\u30ff\u3400-\u4dbf"
    "\u4e00-\ud7ff\ue000-\ufaff\uff65-\uff9f]+"
)
_YOUTU_RUN = (
    "[\uac00-\ud7a3\u3131-\u318e]+|[！…“”‘’—：；，\u3001-\u303f\ufe30-\ufe4f]+|[\u3105-\u312f]+|"
    + DEEPSEEK[1]
)
# Runs of white space are taken in powers of two, from 512 down to 4.
_JAIS2_SPACES = [rf"\s{{{1 << power}}}(?!\S)" for power in range(9, 1, -1)]
_JAIS2 = _either(
    _CONTRACTION, _WORD, _DIGITS, _OTHER, r"\s*[\r\n]+", *_JAIS2_SPACES, r"\s{1,2}(?!\S)|\s"
)
_EXAONE_MOE = _either(
    _CONTRACTION,
    rf"{_LEAD}\p{{L}}\p{{M}}*(?: ?\p{{L}}\p{{M}}*)*",
    _DIGIT,
    r" ?[^\s\p{L}\p{N}]+[\r\n/]?",
    _SPACES,
)
_K2_HORIZON = _either(
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)", _LEAD + "[\\p{L}\\p{M}\u200c\u200d]+", _DIGITS, _OTHER, _SPACES
)
_SPARK = DEEPSEEK[2].replace(r"[\r\n]*|\s*[\r\n]+", r"|[\r\n]")
_CHAMELEON = _splits(
    "<sentinel:[0-9]+>", "IMGIMG[A-I]{1,4}Z", r"[\t\n]|    |  ", _DIGIT, r"[\p{P}!-/:-@\[-`{-~]"
)

# Names that share a preset share a key, with spaces between them. A written file gets the first
# name of the first preset that fits, so those that older builds of llama.cpp know come first.
_BY_NAMES = {
    "default": Preset(_splits(r"[\p{P}$+<=>^~|]+") + GPT2 + _splits(_NUMBER, "[0-9]{3}")),
    "falcon": Preset(_splits(r"[\p{P}$+<=>^~|`]+") + GPT2 + _splits("[0-9]{3}")),
    "gpt-2 phi-2 mpt olmo jais trillion granite-docling gigachat a.x-4.0 mellum modern-bert "
    "exaone4 jina-es jina-de jina-v2-es jina-v2-de": Preset(GPT2),
    "roberta-bpe jina-v1-en jina-v2-code": Preset(GPT2, add_sep=True),
    "starcoder refact command-r smollm codeshell exaone minerva-7b mellum2": Preset(
        _splits(_DIGIT) + GPT2
    ),
    "llama-bpe llama3 llama-v3 falcon3 falcon-h1 midm-2.0 jina-v5-nano lfm2": Preset(
        _LLAMA3, ignore_merges=True, add_bos=True
    ),
    "dbrx smaug-bpe chatglm-bpe": Preset(_LLAMA3),
    "glm4 glm5": Preset(_LLAMA3, ignore_merges=True),
    "minicpm5": Preset(_splits(_DIGITS) + _LLAMA3, ignore_merges=True),
    "qwen2 deepseek-r1-qwen kormo f2llmv2 domyn-edge stablelm2 megrez hunyuan solar-open grok-2 "
    "bailingmoe bailingmoe2 llada-moe": Preset(_QWEN2),
    "qwen35": Preset(_splits(PATTERNS["qwen35"])),
    "laguna": Preset(LINES + _QWEN2),
    "gpt-4o llama4 kanana2 talkie minimax-m2": Preset(_GPT4O),
    "inkling2 granite-embed-multi-97m": Preset(_GPT4O, ignore_merges=True),
    "tekken pixtral": Preset(_TEKKEN, ignore_merges=True, add_bos=True),
    "nemotron-3.5-embed": Preset(
        _TEKKEN,
        ignore_merges=True,
        add_bos=True,
        normalizers=tuple(Replace(Pattern(f"{char}\u200c", "literal"), char) for char in "[<"),
    ),
    "tekken-num3": Preset(
        _splits(cased(_NUMBER, contractions=False, ascii_cases=True))
        + _thousands(_DIGIT, "isolated"),
        ignore_merges=True,
        add_bos=True,
    ),
    "deepseek-llm": Preset(_DEEPSEEK_LLM),
    "deepseek-coder": Preset(_splits(r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", _ASIAN_RUN, _DIGIT)),
    "deepseek-v3 hunyuan-dense hy_v4 joyai-llm": Preset(_splits(*DEEPSEEK)),
    "spark2_5": Preset(_splits(*DEEPSEEK[:2], _SPARK, _DIGIT)),
    "flint": Preset(
        _splits(*DEEPSEEK[:2], _either(_UNCASED_WORD, r" ?[\p{P}\p{S}]+[\r\n]*", _SPACES))
    ),
    "afmoe": Preset(_thousands(_DIGIT, "merged_with_previous") + _splits(_AFMOE_RUN, DEEPSEEK[2])),
    "tiny_aya cohere2moe": Preset(
        _thousands(_DIGIT, "merged_with_previous")
        + _splits(_either(_UNCASED_WORD, _DIGITS, _OTHER_SLASH, _SPACES))
    ),
    "youtu": Preset(
        _splits(_YOUTU_RUN, _either(_UNCASED_WORD, _DIGIT, _OTHER_SLASH, _SPACES)),
        ignore_merges=True,
    ),
    "kimi-k2": Preset(_splits(_KIMI)),
    "k2-horizon": Preset(_splits(_K2_HORIZON)),
    "jais-2": Preset(_splits(_JAIS2)),
    "exaone-moe": Preset(_splits(_EXAONE_MOE)),
    "seed-coder": Preset(
        _splits(_either(_CONTRACTION, _WORD, _DIGIT, r" ?[^\s\p{L}\p{N}]+", _SPACES))
    ),
    "ufakzeka": Preset(_splits(_either(_WORD, _DIGIT, _OTHER, _SPACES))),
    "bloom poro-chat gpt3-finnish": Preset(_BLOOM),
    "viking": Preset(_BLOOM + _splits(_DIGIT)),
    "chameleon": Preset(_CHAMELEON + GPT2, add_bos=True),
    "superbpe": Preset(
        _splits(_NUMBER)
        + _splits("(?<![0-9])[0-9]{1,2}(?=(?:[0-9]{3})+(?![0-9]))", behavior="merged_with_previous")
        + _splits("[0-9]{3}", behavior="merged_with_next")
    ),
    "zonos3": Preset(_splits(_either(_DIGITS, r" ?[^\s\p{L}\p{N}]{2,}[\r\n/]*", r" +(?!\S)"))),
    "gemma4 granite-embed-multi-311m": _MARKED._replace(
        add_bos=True, always_bos=True, whole_lines=True
    ),
    "sarvam-moe domyn-small": _MARKED,
    # Every line opens with a marker, and every marker opens a word.
    "mmbert": _MARKED._replace(
        splits=(*LINES, Split(Pattern(MARKER, "literal"), "merged_with_next")),
        normalizers=(ESCAPE, Replace(Pattern(rf"(?<![^\n])(?=[^\n{MARKER}])"), MARKER)),
        whole_lines=True,
    ),
    "soprano": Preset(
        _splits(_DIGIT, r"\s+|[\p{L}\p{N}_]+|[^\p{L}\p{N}_\s]+"),
        byte_level=False,
        normalizers=(Replace(Pattern(r"\s+"), " "), Lowercase()),
        has_unknown=True,
    ),
    "whitespace": Preset(_splits(r"\S+"), byte_level=False),
}

PRESETS = {name: preset for names, preset in _BY_NAMES.items() for name in names.split()}

WITHOUT_MERGES = {"kimi-k2": Preset(_splits(PATTERNS["kimi"]), ignore_merges=True)}
"""The names under which llama.cpp opens a BPE that lists no merges, each with its model's steps.

llama.cpp then gives a token for each byte, which no model was trained on. But the IDs are the ranks
of the publisher's rank file, and those decide the merges.
"""
