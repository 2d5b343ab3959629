"""The tokenizer inside a GGUF model file. The reference is llama.cpp.

Its `parse_special` is our `special="parse"`, and its `add_special` is `add_special_tokens`.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain

import numpy as np

from tokenry.base.alphabet import spell, unspell
from tokenry.base.errors import FormatError
from tokenry.formats.gguf import bert as gguf_bert
from tokenry.formats.gguf.header import USE_ORIGINAL, Header, damaged
from tokenry.formats.gguf.splits import GPT2, PRES, Pre
from tokenry.formats.gguf.tokens import Tokens, matching
from tokenry.formats.sentencepiece import charsmap as charsmaps
from tokenry.formats.sentencepiece.proto import BYTE_PIECES, MARKER, Kind
from tokenry.formats.vocabulary import TEXT_BYTES, Merges
from tokenry.spec import (
    BPE,
    ByteFallback,
    ByteLevel,
    ByteLevelDecoder,
    Fuse,
    Metaspace,
    Normalizer,
    Pattern,
    Prepend,
    PreTokenizer,
    Replace,
    SentencePieceDecoder,
    SentencePieceNormalizer,
    Slot,
    Spec,
    StripDecoder,
    Template,
    UnicodeForm,
    Unigram,
    WordPiece,
)

_ESCAPE = Replace(Pattern(" ", "literal"), MARKER)
_UNESCAPE = Replace(Pattern(MARKER, "literal"), " ")
_TEMPLATE_KEY = "tokenizer.chat_template"
_LONGEST_VERBATIM = 256


def read(data: bytes, name: str) -> Spec:
    """The Spec in `data`, a GGUF file or its header. `name` is the file's, for messages."""
    file = Header(data, name)
    model = file.get(".model", "none")
    if model in ("none", "no_vocab"):
        raise FormatError(
            f"{name} holds no tokenizer. If the model comes in parts, load the first part. "
            "An adapter or a projector uses the tokenizer of its main model."
        )
    if model not in _READERS:
        raise FormatError(
            f"{name}: tokenizer.ggml.model is {model!r}, and tokenry reads only "
            f"{', '.join(_READERS)}. {USE_ORIGINAL}"
        )
    tokens = Tokens(file, model)
    spec = _READERS[model](file, tokens)
    added = tokens.added()
    length = file.get(f"{file.get('general.architecture', '')}.context_length", 0)
    return replace(
        spec,
        added_tokens=added,
        added_matching=matching(added),
        invalid_text="replace",
        roles=spec.roles or tokens.roles,
        stop_ids=() if model == "bert" else tokens.stop_ids,
        max_length=length if 0 < length < 1 << 31 else None,
        chat_templates=_chat_templates(file),
    )


def _merging(file: Header, tokens: Tokens) -> Spec:
    """BPE by a list of merges, over bytes or over characters."""
    pre = _pre(file)
    merges = _merges(file, tokens)
    model = BPE(
        tokens=_byte_level_entries(tokens, merges) if pre.byte_level else tuple(tokens.texts),
        hidden=frozenset(tokens.special),
        merges=merges,
        ignore_merges=pre.ignore_merges,
        byte_fallback=not pre.byte_level,
        late_unknown=True,
    )
    template = _template(file, tokens, bos=pre.add_bos, sep=pre.add_sep, force=not pre.byte_level)
    scheme = file.get(".metaspace.prepend_scheme", "never")
    if scheme != "never" and (scheme != "first" or pre.byte_level):
        raise damaged(file.name, f"this model cannot have the prepend_scheme {scheme!r}")
    if pre.byte_level:
        splits = pre.splits[:-1] if pre.splits[-1:] == GPT2 else pre.splits
        steps: tuple[PreTokenizer, ...] = (*splits, ByteLevel(use_regex=splits != pre.splits))
        return Spec(
            model=model, pre_tokenizers=steps, template=template, decoders=(ByteLevelDecoder(),)
        )
    # The cut at line ends changes nothing unless a merge would cross it.
    crossed = any("\n" in a + b and (a + b).strip("\n") for a, b in merges)
    first = scheme == "first"
    return Spec(
        model=model,
        normalizers=(_ESCAPE,),
        pre_tokenizers=(
            *([Metaspace(prepend_scheme="first", split=False)] if first else []),
            *(pre.splits if crossed else []),
        ),
        template=template,
        decoders=(_UNESCAPE, ByteFallback(), Fuse(), *([StripDecoder(" ", 1)] if first else [])),
    )


def _byte_level_entries(tokens: Tokens, merges: Merges) -> tuple[str | None, ...]:
    """The tokens, less the user-defined ones that only look like bytes, such as DeepSeek's `ú`."""
    entries: list[str | None] = list(tokens.texts)
    lookalikes = {
        text: id
        for id in tokens.user_defined
        if (data := unspell(text := tokens.texts[id]))
        and not (len(text) == 1 and text in TEXT_BYTES)
        if data.decode(errors="replace").encode() != data
    }
    if lookalikes:
        for text in lookalikes.keys() - chain(*zip(*merges, strict=True), map("".join, merges)):
            entries[lookalikes[text]] = None
    return tuple(entries)


def _pre(file: Header) -> Pre:
    name = "gemma4" if file.get(".model", "") == "gemma4" else file.get(".pre", "")
    if name and name not in PRES:
        raise FormatError(
            f"{file.name}: tokenizer.ggml.pre is {name!r}, a split pattern that this version of "
            f"tokenry does not know. {USE_ORIGINAL}"
        )
    return PRES[name or "default"]


def _merges(file: Header, tokens: Tokens) -> Merges:
    """The merges that can happen. A repeated pair keeps its first place."""
    lines = file.strings(".merges")
    if lines is None:
        raise damaged(file.name, "tokenizer.ggml.merges is missing")
    ids, special = tokens.ids, {tokens.texts[id] for id in tokens.special}
    # Converters respell added tokens, which leaves merges that lead to no token. Text never
    # reaches those, as the added token is cut out first.
    respelled = {
        spelling
        for id in tokens.special | tokens.user_defined
        for spelling in (spell(tokens.texts[id].encode()), tokens.texts[id].replace(" ", MARKER))
    }
    merges = []
    for line in dict.fromkeys(lines):
        cut = line.find(" ", 1)
        left, right = line[:cut], line[cut + 1 :]
        parts = (left, right, left + right)
        if cut > 0 and left in ids and right in ids and parts[2] in ids:
            if special.isdisjoint(parts):
                merges.append((left, right))
        elif respelled.isdisjoint(parts):
            cause = f"merge {lines.index(line)} ({line!r}) does not join two tokens into a third"
            raise damaged(file.name, cause)
    return tuple(merges)


def _llama(file: Header, tokens: Tokens) -> Spec:
    """BPE by scores, over characters."""
    prefix = file.get(".add_space_prefix", True)
    return Spec(
        model=BPE(
            tokens=tuple(tokens.texts),
            unk_id=tokens.roles.get("unk"),
            hidden=frozenset(tokens.special | tokens.of(Kind.BYTE)),
            scores=tuple((tokens.scores + 0.0).tolist()),  # The sum turns -0.0 into 0.0.
            byte_fallback=any(piece in tokens.ids for piece in BYTE_PIECES),
            late_unknown=True,
        ),
        normalizers=(SentencePieceNormalizer(b"", prefix, remove_extra_whitespaces=False),),
        template=_template(file, tokens, bos=True),
        decoders=(SentencePieceDecoder(prefix, remove_extra_whitespaces=False),),
    )


def _t5(file: Header, tokens: Tokens) -> Spec:
    """Unigram."""
    matched = tokens.of(Kind.NORMAL, Kind.USER_DEFINED, Kind.UNUSED) - tokens.special
    scores = tokens.scores.copy()
    lowest = scores[list(tokens.of(Kind.NORMAL))].min(initial=np.finfo(np.float32).max)
    scores[list(tokens.user_defined)] = 0
    prefix = file.get(".add_space_prefix", False)
    return Spec(
        model=Unigram(
            tokens=tuple(tokens.texts),
            unk_id=_needed(file, tokens, "unk"),
            hidden=frozenset(range(len(scores))) - matched,
            scores=tuple(scores.tolist()),
            unk_score=float(lowest - np.float32(10)),
        ),
        normalizers=_t5_normalizers(file, tokens, prefix),
        template=_template(file, tokens, eos=True),
        decoders=(SentencePieceDecoder(prefix, remove_extra_whitespaces=False),),
    )


def _t5_normalizers(file: Header, tokens: Tokens, prefix: bool) -> tuple[Normalizer, ...]:
    array = file.numbers(".precompiled_charsmap", "uint8", "int8")
    charsmap = b"" if array is None else array.tobytes()
    if damage := charsmaps.damage(charsmap):
        raise damaged(file.name, f"tokenizer.ggml.precompiled_charsmap is damaged, as {damage}")
    collapse = file.get(".remove_extra_whitespaces", False)
    # llama.cpp copies unchanged even the beginning of a user-defined token.
    texts = [tokens.texts[id] for id in tokens.user_defined]
    if max(map(len, texts), default=0) > _LONGEST_VERBATIM:
        raise damaged(file.name, f"a user-defined token has over {_LONGEST_VERBATIM} characters")
    verbatim = sorted({text[:end] for text in texts for end in range(1, len(text) + 1)})
    usual = SentencePieceNormalizer(
        charsmap, prefix or collapse, collapse, True, False, (*verbatim,)
    )
    bare = replace(usual, escape_whitespaces=False)
    steps: tuple[Normalizer, ...] = (usual,)
    if collapse and charsmaps.lookup(charsmap, MARKER) != " ":
        # A marker that ends the text is not trimmed as a space would be.
        steps = (replace(bare, add_dummy_prefix=False), Prepend(MARKER), _ESCAPE)
    elif prefix and not collapse:
        # Text of only spaces gets no prefix.
        steps = (bare, Replace(Pattern(r"\A (?= *\z)"), ""), _ESCAPE)
    return (UnicodeForm("NFC", "current"), *steps) if file.get(".normalizer.nfc", False) else steps


def _bert(file: Header, tokens: Tokens) -> Spec:
    """WordPiece."""
    lowercase = file.get(".normalizer.lowercase", True)
    strip_accents = file.get(".normalizer.strip_accents", lowercase)
    cls, sep = _needed(file, tokens, "bos"), _needed(file, tokens, "sep")
    single = (Slot((cls,)), Slot("A"), Slot((sep,)))
    cleaning = gguf_bert.DECODING if file.get(".clean_spaces", True) else []
    return Spec(
        model=WordPiece(
            tokens=tuple(tokens.texts),
            unk_id=_needed(file, tokens, "unk"),
            hidden=frozenset(tokens.special),
            prefix="",
            max_chars=None,
        ),
        normalizers=gguf_bert.normalizers(lowercase=lowercase, strip_accents=strip_accents),
        pre_tokenizers=gguf_bert.PRE_TOKENIZERS,
        template=Template(single, (*single, Slot("B", 1), Slot((sep,), 1))),
        decoders=(
            _UNESCAPE,
            Fuse(),
            *(Replace(Pattern(old, "literal"), new) for old, new in cleaning),
        ),
        roles=tokens.roles | {"cls": cls},
    )


def _needed(file: Header, tokens: Tokens, role: str) -> int:
    if role not in tokens.roles:
        raise damaged(file.name, f"it needs a {role} token, and gives no valid ID for one")
    return tokens.roles[role]


def _template(
    file: Header,
    tokens: Tokens,
    *,
    bos: bool = False,
    eos: bool = False,
    sep: bool = False,
    force: bool = False,
) -> Template:
    """The flags say what is added where the file is silent. With `force`, a default BOS stays."""
    bos = file.get(".add_bos_token", bos) or (bos and force)
    eos = file.get(".add_eos_token", eos)
    opening = (Slot((_needed(file, tokens, "bos"),)),) if bos else ()
    closing = (Slot((_needed(file, tokens, "eos"),)),) if eos else ()
    single = (*opening, Slot("A"), *closing)
    if "sep" in tokens.roles and file.get(".add_sep_token", sep or (bos and eos)):
        return Template(single, (*single, Slot((tokens.roles["sep"],)), Slot("B"), *closing))
    second = (replace(slot, type_id=1) for slot in (*opening, Slot("B"), *closing))
    return Template(single, (*single, *second))


def _chat_templates(file: Header) -> dict[str, str]:
    keys = (key for key in file.values if f"{key}.".startswith(f"{_TEMPLATE_KEY}."))
    return {key[len(_TEMPLATE_KEY) + 1 :] or "default": file.get(key, "") for key in keys}


_READERS: dict[str, Callable[[Header, Tokens], Spec]] = {
    "gpt2": _merging,
    "llama": _llama,
    "t5": _t5,
    "bert": _bert,
    "gemma4": _merging,
}
