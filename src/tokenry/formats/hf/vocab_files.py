"""Reads vocab.txt, and vocab.json with merges.txt.

These hold only a model. The rest of the pipeline is that of the class which the side files name.

Neither format has a header or a checksum, so a file that is cut short, or that belongs to another
kind of model, would load and give wrong IDs. The checks here look for signs of that in the content.
"""

import re
from dataclasses import replace
from itertools import repeat

from tokenry import spec
from tokenry.base.alphabet import WHITE_SPACE
from tokenry.base.errors import FormatError
from tokenry.formats.families.table import GPT2
from tokenry.formats.fields import RESTORE, parse, show, text_of
from tokenry.formats.hf import classes
from tokenry.formats.hf.side_files import SideFiles
from tokenry.formats.vocabulary import Merges, Tokens, by_id, split_merges
from tokenry.spec import MAX_ID, Pattern, Spec

# This many tokens in a row that no merge makes are no accident, such as a few added by hand.
_UNMERGED_RUN = 64


def _lines(text: str) -> list[str]:
    """The lines of a file. `splitlines` would also cut at characters that a token may hold."""
    return text.split("\n" if "\n" in text else "\r")


def _unknown_id(tokens: Tokens, side: SideFiles, name: str) -> int:
    """The ID of the token that the side files, or else the class, name as the unknown one."""
    content = side.content_of("unk") or "[UNK]"
    if content not in tokens:
        raise FormatError(f"{name} has no {show(content)}, its token for unknown text. {RESTORE}")
    # If a token repeats, its last ID counts.
    return len(tokens) - 1 - tokens[::-1].index(content)


def wordpiece(data: bytes, name: str, side: SideFiles) -> Spec:
    """The Spec of a vocab.txt, in which a token's ID is its line's number, from 0."""
    text = text_of(data, name).rstrip("\r\n \t")
    lines = list(map(str.rstrip, _lines(text), repeat("\r \t")))
    if len(lines) > MAX_ID + 1:
        raise FormatError(f"{name} has over {MAX_ID + 1:,} lines, too many for a vocabulary.")
    # An empty line is meant only if the model's own size counts it.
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
    model = spec.WordPiece(tokens=tokens, unk_id=_unknown_id(tokens, side, name))
    decoders = (spec.WordPieceDecoder(),)
    if side.family and side.family.segmenter:  # It is switched off, or the folder was refused.
        return Spec(model=model, pre_tokenizers=(spec.WhitespaceSplit(),), decoders=decoders)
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
        model=model,
        normalizers=(
            spec.BertNormalizer(True, chinese, config.optional("strip_accents", bool), lowercase),
        ),
        pre_tokenizers=(spec.BertPreTokenizer(),),
        decoders=decoders,
    )


def bpe(vocab: bytes, merges: bytes, vocab_name: str, merges_name: str, side: SideFiles) -> Spec:
    """The Spec of a vocab.json with its merges.txt, with the steps of the folder's class."""
    entries = parse(vocab, vocab_name).values
    tokens = by_id(entries, list(entries.values()), vocab_name)
    lines = list(map(str.strip, _lines(text_of(merges, merges_name)), repeat("\r \t")))
    pairs = split_merges(lines, f"{merges_name}: line", first=1)
    _check_complete(tokens, pairs, merges_name)
    family = side.family or GPT2
    pipeline = family.pipeline
    assert pipeline is not None
    if len(pipeline.pre_tokenizers) == 1:
        _check_gpt2_split(pairs, "Ġ" in entries, vocab_name)
    model = spec.BPE(tokens=tokens, merges=pairs)
    decoders: tuple[spec.Decoder, ...] = (spec.ByteLevelDecoder(),)
    if suffix := family.suffix:
        model = replace(model, suffix=suffix, unk_id=_unknown_id(tokens, side, vocab_name))
        decoders += (spec.Replace(Pattern(suffix, "literal"), " "),)
    return Spec(
        model=model,
        normalizers=classes.normalizers(pipeline, side.config),
        pre_tokenizers=classes.pre_tokenizers(pipeline, side.config),
        decoders=decoders,
    )


def _check_complete(tokens: Tokens, pairs: Merges, name: str) -> None:
    """Refuses a merge list that stops while the vocabulary goes on with merged tokens."""
    last = "".join(pairs[-1]) if pairs else None
    if pairs and last not in tokens:
        raise FormatError(
            f"{name}: its last merge makes {show(last)}, which is not in the vocabulary, so the "
            f"file is cut short or belongs to another one. {RESTORE}"
        )
    # Tokens are numbered in the order of their merges, so those after the last merge's should not
    # be mergeable. With no merges, skip the bytes, which may be there with and without a suffix.
    start = tokens.index(last) + 1 if pairs else 512
    following = [token for token in tokens[start : start + _UNMERGED_RUN] if token]
    if len(following) < _UNMERGED_RUN:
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
    # GPT-2's split never joins a visible character to a line feed (Ċ), and has no suffix.
    foreign = re.search(r"(?m)^.*(?:[!-~]Ċ|.</w>$).*", "\n".join(map("".join, pairs[:2000])))
    if foreign or not byte_level:
        evidence = f"it has the token {show(foreign[0])}" if foreign else "it is not byte-level"
        raise FormatError(
            f"{name} was not made with GPT-2's split ({evidence}), and no file says which it was "
            "made with. Add the model's tokenizer.json or tokenizer_config.json to the folder."
        )
