"""Reads vocab.txt, and vocab.json with merges.txt.

These hold only a model. The rest of the pipeline is that of the class which the side files name.
"""

import re
from dataclasses import replace
from itertools import repeat

from tokenry import spec
from tokenry.base.errors import FormatError
from tokenry.formats.fields import RESTORE, parse, show, text_of
from tokenry.formats.hf.side_files import SideFiles
from tokenry.formats.vocabulary import WHITE_SPACE, Merges, Tokens, by_id, split_merges
from tokenry.spec import MAX_ID, Pattern, Spec, Split
from tokenry.spec.patterns import PATTERNS

_CLIP = (
    r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"
)
_ORPHANS = 64


def _lines(text: str) -> list[str]:
    """Not `splitlines`, which also cuts at characters that a token may hold."""
    return text.split("\n" if "\n" in text else "\r")


def _unknown_id(tokens: Tokens, side: SideFiles, name: str) -> int:
    named = side.named().get("unk", (None,))[0]
    content = named.content if named else side.family.roles["unk"] if side.family else "[UNK]"
    if content not in tokens:
        raise FormatError(f"{name} has no {show(content)}, its token for unknown text. {RESTORE}")
    return len(tokens) - 1 - tokens[::-1].index(content)


def wordpiece(data: bytes, name: str, side: SideFiles) -> Spec:
    """vocab.txt, in which a token's ID is its line's number, from 0."""
    text = text_of(data, name).rstrip("\r\n \t")
    lines = list(map(str.rstrip, _lines(text), repeat("\r \t")))
    if len(lines) > MAX_ID + 1:
        raise FormatError(f"{name} has over {MAX_ID + 1:,} lines, too many for a vocabulary.")
    if "" in lines and len(lines) != side.model.values.get("vocab_size"):
        raise FormatError(
            f"{name}: line {lines.index('') + 1} is empty, which moves every later token's ID. "
            "Remove it or, if the model counts it, write a placeholder such as [empty] on it."
        )
    tokens = tuple(map(str.rstrip, lines, repeat(WHITE_SPACE)))
    if " " in tokens[0] or "\t" in tokens[0]:
        raise FormatError(
            f"{name}: line 1 is {show(tokens[0])}, which is not one token. Remove any title or "
            "further columns."
        )
    config = side.config
    if not config.get("do_basic_tokenize", bool, True) or config.values.get("never_split"):
        raise config.error(
            "",
            "sets do_basic_tokenize or never_split, which tokenry does not apply",
            "Load a tokenizer.json of this model.",
        )
    # Only a model that keeps case can have learnt a capitalised word.
    cased = re.search(r"[\r\n][A-Z][a-z]*(\s|$)", text)
    lowercase = config.get("do_lower_case", bool, not cased)
    chinese = config.get("tokenize_chinese_chars", bool, True)
    return Spec(
        model=spec.WordPiece(tokens=tokens, unk_id=_unknown_id(tokens, side, name)),
        normalizers=(
            spec.BertNormalizer(True, chinese, config.optional("strip_accents", bool), lowercase),
        ),
        pre_tokenizers=(spec.BertPreTokenizer(),),
        decoders=(spec.WordPieceDecoder(),),
    )


def bpe(vocab: bytes, merges: bytes, vocab_name: str, merges_name: str, side: SideFiles) -> Spec:
    """vocab.json with merges.txt."""
    entries = parse(vocab, vocab_name).values
    tokens = by_id(entries, list(entries.values()), vocab_name)
    lines = list(map(str.strip, _lines(text_of(merges, merges_name)), repeat("\r \t")))
    pairs = split_merges(lines, f"{merges_name}: line", first=1)
    _check_complete(tokens, pairs, merges_name)
    model = spec.BPE(tokens=tokens, merges=pairs)
    prefix_space = side.config.get("add_prefix_space", bool, False)
    result = Spec(
        model=model,
        pre_tokenizers=(spec.ByteLevel(prefix_space),),
        decoders=(spec.ByteLevelDecoder(),),
    )
    family = side.family.name if side.family else None
    if family == "qwen2":
        split = Split(Pattern(PATTERNS["qwen2"]))
        return replace(
            result,
            normalizers=(spec.UnicodeForm("NFC"),),
            pre_tokenizers=(split, spec.ByteLevel(prefix_space, use_regex=False)),
        )
    if family == "clip":
        spaces = spec.Replace(Pattern(r"\s+"), " ")
        return replace(
            result,
            model=replace(model, suffix="</w>", unk_id=_unknown_id(tokens, side, vocab_name)),
            normalizers=(spec.UnicodeForm("NFC"), spaces, spec.Lowercase()),
            pre_tokenizers=(Split(Pattern(_CLIP), "removed", invert=True), spec.ByteLevel()),
            decoders=(spec.ByteLevelDecoder(), spec.Replace(Pattern("</w>", "literal"), " ")),
        )
    _check_gpt2_split(pairs, "Ġ" in entries, vocab_name)
    return result


def _check_complete(tokens: Tokens, pairs: Merges, name: str) -> None:
    """Refuses a merge list that stops while the vocabulary goes on with merged tokens."""
    last = "".join(pairs[-1]) if pairs else None
    if pairs and last not in tokens:
        raise FormatError(
            f"{name}: its last merge makes {show(last)}, which is not in the vocabulary, so the "
            f"file is cut short or belongs to another one. {RESTORE}"
        )
    start = tokens.index(last) + 1 if pairs else 512
    following = [token for token in tokens[start : start + _ORPHANS] if token]
    if len(following) < _ORPHANS:
        return
    known = set(tokens)
    halves = ([(t[:n], t[n:]) for n in range(1, min(len(t), 256))] for t in following)
    mergeable = all(any(map(known.issuperset, options)) for options in halves)
    if mergeable and set(map("".join, pairs)).isdisjoint(following):
        raise FormatError(
            f"{name} is cut short: it ends after {len(pairs):,} merges, and none makes "
            f"{show(following[0])} or the tokens after it. {RESTORE}"
        )


def _check_gpt2_split(pairs: Merges, byte_level: bool, name: str) -> None:
    """Refuses a vocabulary that was not learnt on GPT-2's split, rather than guess its own."""
    foreign = re.search(r"(?m)^.*(?:[!-~]Ċ|.</w>$).*", "\n".join(map("".join, pairs[:2000])))
    if foreign or not byte_level:
        evidence = f"it has the token {show(foreign[0])}" if foreign else "it is not byte-level"
        raise FormatError(
            f"{name} was not made with GPT-2's split ({evidence}), and no file says which it was "
            "made with. Add the model's tokenizer.json or tokenizer_config.json to the folder."
        )
