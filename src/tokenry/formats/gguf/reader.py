"""The tokenizer inside a GGUF model file. The reference is llama.cpp.

Its `parse_special` is our `special="parse"`, and its `add_special` is `add_special_tokens`.

`tokenizer.ggml.model` chooses one of `_READERS`, which gives the model, the steps and the template.
`read` adds what all types share. Where a key is absent, the default is llama.cpp's for that type.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np

from tokenry.base.alphabet import BYTE_TOKENS, MARKER, spell, unspell
from tokenry.base.charsmap import Charsmap, find_damage
from tokenry.base.errors import FormatError
from tokenry.formats.gguf import bert
from tokenry.formats.gguf.header import USE_ORIGINAL, Header, damaged
from tokenry.formats.gguf.splits import ESCAPE, GPT2, LINES, PRESETS, WITHOUT_MERGES, Preset
from tokenry.formats.gguf.tokens import Tokens, matching_order
from tokenry.formats.sentencepiece.proto import Kind
from tokenry.formats.vocabulary import TEXT_BYTES, Merges
from tokenry.spec import (
    BPE,
    ByteFallback,
    ByteLevel,
    ByteLevelDecoder,
    Fuse,
    Lowercase,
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
    WhitespaceSplit,
    WordPiece,
)

_UNESCAPE = Replace(Pattern(MARKER, "literal"), " ")
TEMPLATE_KEY = "tokenizer.chat_template"
# Every prefix of such a token is listed, so the work grows with the square of its length.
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
        added_matching=matching_order(added),
        invalid_text="replace",
        roles=spec.roles or tokens.roles,
        stop_ids=() if model == "bert" else tokens.stop_ids,
        max_length=length if 0 < length < 1 << 31 else None,
        chat_templates=_chat_templates(file),
    )


def _listed_merges(file: Header, tokens: Tokens) -> Spec:
    """The Spec of a BPE with a list of merges, over bytes or over characters."""
    by_rank = None if file.has(".merges") else WITHOUT_MERGES.get(file.get(".pre", ""))
    preset = by_rank or _preset(file)
    merges = () if by_rank else _merges(file, tokens)
    model = BPE(
        tokens=_byte_level_entries(tokens, merges) if preset.byte_level else tuple(tokens.texts),
        unk_id=_needed(file, tokens, "unk") if preset.has_unknown else None,
        hidden=frozenset(tokens.special),
        merges=None if by_rank else merges,
        ignore_merges=preset.ignore_merges,
        byte_fallback=not (preset.byte_level or preset.has_unknown),
        late_unknown=True,
    )
    template = _template(
        file, tokens, bos=preset.add_bos, sep=preset.add_sep, always_bos=preset.always_bos
    )
    spec = Spec(model=model, normalizers=preset.normalizers, template=template)
    scheme = file.get(".metaspace.prepend_scheme", "never")
    if scheme != "never" and (scheme != "first" or not preset.marks_spaces):
        raise damaged(file.name, f"this model cannot have the prepend_scheme {scheme!r}")
    if preset.byte_level:
        # GPT-2's pattern at the end is left to ByteLevel, as it is in a tokenizer.json.
        splits = preset.splits[:-1] if preset.splits[-1:] == GPT2 else preset.splits
        steps: tuple[PreTokenizer, ...] = (*splits, ByteLevel(use_regex=splits != preset.splits))
        return replace(spec, pre_tokenizers=steps, decoders=(ByteLevelDecoder(),))
    if not preset.marks_spaces:
        return replace(spec, pre_tokenizers=preset.splits, decoders=(ByteFallback(), Fuse()))
    if preset.whole_lines:
        _check_line_feeds(file, tokens, merges)
    # A cut at line ends alone changes nothing unless a merge would cross it.
    crossed = any("\n" in a + b and (a + b).strip("\n") for a, b in merges)
    first = scheme == "first"
    return replace(
        spec,
        pre_tokenizers=(
            *([Metaspace(prepend_scheme="first", split=False)] if first else []),
            *(preset.splits if crossed or preset.splits != LINES else []),
        ),
        decoders=(_UNESCAPE, ByteFallback(), Fuse(), *([StripDecoder(" ", 1)] if first else [])),
    )


def _check_line_feeds(file: Header, tokens: Tokens, merges: Merges) -> None:
    """Refuses a run of line feeds that llama.cpp looks up whole, and that merging would not give.

    A Spec looks up every piece or none. Where merging gives each such token, the two are the same.
    """
    pairs = (pair for pair in merges if pair[0][0] == "\n" and not "".join(pair).strip("\n"))
    ranks = {pair: rank for rank, pair in enumerate(pairs)}
    for text, id in tokens.ids.items():
        if text.strip("\n") or id in tokens.special or id in tokens.user_defined:
            continue
        symbols = list(text)
        while found := [(ranks[p], at) for at, p in enumerate(pairwise(symbols)) if p in ranks]:
            at = min(found)[1]
            symbols[at : at + 2] = [symbols[at] + symbols[at + 1]]
        if len(symbols) > 1:
            raise FormatError(
                f"{file.name}: no merges lead to token {id}, a run of {len(text):,} line feeds. "
                f"llama.cpp looks it up all the same, which tokenry cannot. {USE_ORIGINAL}"
            )


def _whitespace(file: Header, tokens: Tokens) -> Spec:
    """The Spec of a BPE with a list of merges, which gets each run between white space alone."""
    if file.get(".pre", "") != "whitespace":
        raise damaged(file.name, "its model is 'whitespace', and tokenizer.ggml.pre is not")
    # llama.cpp lower-cases a character to a single one, so this capital loses its dot.
    lowering = (Replace(Pattern("\u0130", "literal"), "i"), Lowercase())
    return replace(
        _listed_merges(file, tokens),
        normalizers=lowering if file.get(".normalizer.lowercase", False) else (),
        pre_tokenizers=(WhitespaceSplit(),),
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
    # One that takes part in a merge does stand for those bytes, and stays.
    if lookalikes:
        for text in lookalikes.keys() - chain(*zip(*merges, strict=True), map("".join, merges)):
            entries[lookalikes[text]] = None
    return tuple(entries)


def _preset(file: Header) -> Preset:
    """The preset that the file names. An unknown one is refused, since a guess would change IDs."""
    name = "gemma4" if file.get(".model", "") == "gemma4" else file.get(".pre", "")
    if name and name not in PRESETS:
        raise FormatError(
            f"{file.name}: tokenizer.ggml.pre is {name!r}, a split pattern that this version of "
            f"tokenry does not know. {USE_ORIGINAL}"
        )
    return PRESETS[name or "default"]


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
    for line in filter(None, dict.fromkeys(lines)):
        # The search starts at 1, because the left token may itself be a space.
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
    """The Spec of a BPE that merges by scores, over characters, as SentencePiece's does."""
    prefix = file.get(".add_space_prefix", True)
    return Spec(
        model=BPE(
            tokens=tuple(tokens.texts),
            unk_id=tokens.roles.get("unk"),
            hidden=frozenset(tokens.special | tokens.of(Kind.BYTE)),
            scores=tuple((tokens.scores + 0.0).tolist()),  # The sum turns -0.0 into 0.0.
            byte_fallback=any(piece in tokens.ids for piece in BYTE_TOKENS),
            late_unknown=True,
        ),
        normalizers=(SentencePieceNormalizer(b"", prefix, remove_extra_whitespaces=False),),
        template=_template(file, tokens, bos=True),
        decoders=(SentencePieceDecoder(prefix, remove_extra_whitespaces=False),),
    )


def _t5(file: Header, tokens: Tokens) -> Spec:
    """The Spec of a Unigram."""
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
            # As in SentencePiece, an unknown character scores 10 below the worst token.
            unk_score=float(lowest - np.float32(10)),
        ),
        normalizers=_t5_normalizers(file, tokens, prefix),
        template=_template(file, tokens, eos=True),
        decoders=(SentencePieceDecoder(prefix, remove_extra_whitespaces=False),),
    )


def _t5_normalizers(file: Header, tokens: Tokens, prefix: bool) -> tuple[Normalizer, ...]:
    """llama.cpp's version of SentencePiece's normalizer.

    It is one step where the two agree, and several where they differ at the ends of a text.
    """
    array = file.numbers(".precompiled_charsmap", "uint8", "int8")
    charsmap = b"" if array is None else array.tobytes()
    if damage := find_damage(charsmap):
        raise damaged(file.name, f"tokenizer.ggml.precompiled_charsmap is damaged, as {damage}")
    collapse = file.get(".remove_extra_whitespaces", False)
    # llama.cpp copies unchanged even the beginning of a user-defined token.
    texts = [tokens.texts[id] for id in tokens.user_defined]
    if max(map(len, texts), default=0) > _LONGEST_VERBATIM:
        raise damaged(file.name, f"a user-defined token has over {_LONGEST_VERBATIM} characters")
    verbatim = sorted({text[:end] for text in texts for end in range(1, len(text) + 1)})
    usual = SentencePieceNormalizer(
        charsmap,
        add_dummy_prefix=prefix or collapse,
        remove_extra_whitespaces=collapse,
        verbatim=tuple(verbatim),
    )
    bare = replace(usual, escape_whitespaces=False)
    steps: tuple[Normalizer, ...] = (usual,)
    if collapse and Charsmap(charsmap).longest_rule(MARKER)[0] != " ":
        # A marker that ends the text is not trimmed as a space would be.
        steps = (replace(bare, add_dummy_prefix=False), Prepend(MARKER), ESCAPE)
    elif prefix and not collapse:
        # Text of only spaces gets no prefix.
        steps = (bare, Replace(Pattern(r"\A (?= *\z)"), ""), ESCAPE)
    return (UnicodeForm("NFC", "current"), *steps) if file.get(".normalizer.nfc", False) else steps


def _bert(file: Header, tokens: Tokens) -> Spec:
    """The Spec of a WordPiece. The file's bos token is BERT's [CLS]."""
    lowercase = file.get(".normalizer.lowercase", True)
    strip_accents = file.get(".normalizer.strip_accents", lowercase)
    cls, sep = _needed(file, tokens, "bos"), _needed(file, tokens, "sep")
    single = (Slot((cls,)), Slot("A"), Slot((sep,)))
    cleaning = bert.DECODING if file.get(".clean_spaces", True) else []
    return Spec(
        model=WordPiece(
            tokens=tuple(tokens.texts),
            unk_id=_needed(file, tokens, "unk"),
            hidden=frozenset(tokens.special),
            prefix="",
            max_chars=None,
        ),
        normalizers=bert.normalizers(lowercase=lowercase, strip_accents=strip_accents),
        pre_tokenizers=bert.PRE_TOKENIZERS,
        template=Template(single, (*single, Slot("B", 1), Slot((sep,), 1))),
        decoders=(
            _UNESCAPE,
            Fuse(),
            *(Replace(Pattern(old, "literal"), new) for old, new in cleaning),
        ),
        roles=tokens.roles | {"cls": cls},
    )


def _needed(file: Header, tokens: Tokens, role: str) -> int:
    """The ID of a role that the model cannot do without."""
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
    always_bos: bool = False,
) -> Template:
    """The tokens that are inserted around one text and around two.

    `bos`, `eos` and `sep` say what is inserted where the file is silent. With `always_bos`, the
    file cannot turn off the BOS.
    """
    bos = file.get(".add_bos_token", bos) or always_bos
    eos = file.get(".add_eos_token", eos)
    opening = (Slot((_needed(file, tokens, "bos"),)),) if bos else ()
    closing = (Slot((_needed(file, tokens, "eos"),)),) if eos else ()
    single = (*opening, Slot("A"), *closing)
    if "sep" in tokens.roles and file.get(".add_sep_token", sep or (bos and eos)):
        return Template(single, (*single, Slot((tokens.roles["sep"],)), Slot("B"), *closing))
    second = (replace(slot, type_id=1) for slot in (*opening, Slot("B"), *closing))
    return Template(single, (*single, *second))


def _chat_templates(file: Header) -> dict[str, str]:
    """The templates by name: `tokenizer.chat_template.rag` is "rag", and the bare key "default"."""
    keys = (key for key in file.values if f"{key}.".startswith(f"{TEMPLATE_KEY}."))
    return {key[len(TEMPLATE_KEY) + 1 :] or "default": file.get(key, "") for key in keys}


_READERS: dict[str, Callable[[Header, Tokens], Spec]] = {
    "gpt2": _listed_merges,
    "llama": _llama,
    "t5": _t5,
    "bert": _bert,
    "gemma4": _listed_merges,
    "whitespace": _whitespace,
}
