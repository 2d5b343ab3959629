"""Turns a bare vocabulary into its model's tokenizer, for a folder that has no tokenizer.json.

The model's class decides what is inserted and may move IDs. An unknown class is refused.

T5's spiece.model, for example, has 32,000 pieces and inserts nothing. Its class adds 100 sentinel
tokens, and appends </s> to every text. Guessing such things would give IDs that look right and are
wrong.
"""

from dataclasses import replace
from typing import Any

from tokenry.base.alphabet import ALPHABET
from tokenry.base.errors import FormatError, NotFoundError
from tokenry.formats.fields import show
from tokenry.formats.hf import classes, languages
from tokenry.formats.hf.added import AddedTokens
from tokenry.formats.hf.side_files import SideFiles
from tokenry.formats.limits import MAX_IMPLIED_TOKENS
from tokenry.spec import (
    BPE,
    AddedToken,
    ByteLevel,
    ByteLevelDecoder,
    Lowercase,
    SentencePieceDecoder,
    SentencePieceNormalizer,
    Spec,
)

_USE_TRANSFORMERS = "Tokenize with transformers' AutoTokenizer"


def check_segmenter(side: SideFiles) -> None:
    """Refuses a folder whose class hands the text to a program that tokenry does not have.

    A tokenizer.json does not help: it cannot name such a program, and so gives other IDs.
    """
    segmenter = side.family and side.family.segmenter
    if not segmenter:
        return
    remedy = f"{_USE_TRANSFORMERS}, after `pip install transformers {segmenter.packages}`."
    if (
        segmenter.switch
        and side.config.get("subword_tokenizer_type", str, "wordpiece") == "wordpiece"
    ):
        if not side.config.get(segmenter.switch, bool, True):
            return
        remedy += (
            ' Or split each text first, as " ".join(tokenizer.word_tokenizer.tokenize(text)) does, '
            f'and load a copy of the folder with "{segmenter.switch}": false in its '
            "tokenizer_config.json."
        )
    if "tokenizer.json" in side.files:
        remedy += " To have tokenizer.json's own IDs, which can differ, name that file."
    raise FormatError(
        f"{side.folder}: {show(side.tokenizer_class or side.model_type)} first gives each text to "
        f"{segmenter.name}, which tokenry does not run. {remedy}"
    )


def check_class(side: SideFiles, vocabulary: str, file: str) -> None:
    """Refuses a folder whose model may not use `file` in a way that is known here.

    `vocabulary` is the kind of that file, in the words of `Family.vocabulary`.
    """
    declared = side.tokenizer_class or side.model_type
    if declared and not (side.family and side.family.vocabulary == vocabulary):
        reason = f"tokenry does not know how {show(declared)} numbers and splits {file}"
    elif not declared and file == "sentencepiece.bpe.model":
        reason = f"no file names the model, and models with a {file} usually shift its IDs"
    else:
        return
    remedy = "Add the model's tokenizer.json, which transformers' save_pretrained writes"
    if side.family and not side.family.writes_json:
        remedy = f"That class writes none. {_USE_TRANSFORMERS}"
    if vocabulary != "merges":
        remedy += f", or name {file} itself for that file's own IDs"
    raise FormatError(f"{side.folder} has no tokenizer.json, and {reason}. {remedy}.")


def over_bytes(side: SideFiles) -> Spec:
    """The Spec of a model that has no vocabulary file: special tokens, and then the 256 bytes."""
    assert side.family is not None
    leading = tuple(side.content_of(role) for role in side.family.leading.split())
    return Spec(
        model=BPE(tokens=(*leading, *ALPHABET), merges=(), hidden=frozenset(range(len(leading)))),
        pre_tokenizers=(ByteLevel(use_regex=False),),
        decoders=(ByteLevelDecoder(),),
    )


def with_byte_sentinels(spec: Spec, side: SideFiles) -> Spec:
    """ByT5's `<extra_id_N>` follow the bytes, the lowest N first."""
    assert side.family is not None
    count = side.config.number("extra_ids", side.family.sentinels, most=MAX_IMPLIED_TOKENS)
    return _appended(spec, side, _unnumbered([f"<extra_id_{n}>" for n in range(count)], side))


def over_ranks(spec: Spec, side: SideFiles) -> Spec:
    """A rank file's Spec, without those of its publisher's tokens that the config has otherwise.

    A model may rename or move a special token. Its role then follows its name, or else its ID.
    """
    listed = {token.content: token.id for token, _ in side.numbered()}
    taken = set(listed.values())
    kept = tuple(t for t in spec.added_tokens if t.content not in listed and t.id not in taken)
    new = {token.id: listed.get(token.content, token.id) for token in spec.added_tokens}
    renamed = {t.content for t in spec.added_tokens if t.id in taken} - listed.keys()
    return replace(
        spec,
        added_tokens=kept,
        roles={role: new.get(id, id) for role, id in spec.roles.items()},
        stop_ids=tuple(new.get(id, id) for id in spec.stop_ids),
        template=spec.template.renumbered({id: new.get(id, id) for id in spec.template.ids}),
        # The publisher's template would write a renamed token as plain text.
        chat_templates={
            name: text
            for name, text in spec.chat_templates.items()
            if not any(content in text for content in renamed)
        },
    )


def reserved_tokens(side: SideFiles, ranks: int) -> dict[str, int]:
    """The special tokens that follow a family's ranks. The config names some of them."""
    assert side.family is not None
    names = {token.id: token.content for token, _ in side.numbered()}
    if not names:
        raise side.config.error(
            "added_tokens_decoder",
            f"is missing, and only it names the special tokens of {side.family.rank_file}",
            "Add the model's own tokenizer_config.json, or give special_tokens=.",
        )
    ids = range(ranks, ranks + side.family.reserved)
    return {names.get(id, f"<|reserved_token_{id}|>"): id for id in ids}


def over_sentencepiece(spec: Spec, side: SideFiles, *, target: bool = False) -> Spec:
    """The pieces of a .model file, numbered as the folder's model numbers them.

    With `target`, they are those of a translation model's output.
    """
    adjustment = side.family.adjustment if side.family else None
    if adjustment == "listed_ids":
        return _listed_ids(spec, side, target)
    return _ADJUSTMENTS[adjustment](spec, side) if adjustment else spec


def _listed_ids(spec: Spec, side: SideFiles, target: bool) -> Spec:
    """Marian and M2M100 have their IDs in a vocab.json, and M2M100's languages follow those."""
    from tokenry.formats.hf import listed_ids

    is_apart = target and side.config.get("separate_vocabs", bool, False)
    file = "target_vocab.json" if is_apart else "vocab.json"
    if file not in side.files:
        raise NotFoundError(f"{side.folder} has no {file}, which holds its IDs. Add that file.")
    spec = listed_ids.renumbered(spec, side.json_file(file), side.content_of("unk") or "")
    side.numbers_tokens = not is_apart  # The side files have the IDs of the source.
    spec = replace(spec, origins={**spec.origins, "model": f"{spec.origins['model']}, {file}"})
    return _appended(spec, side, _unnumbered(languages.tokens_of(side), side))


def _mask_last(spec: Spec, side: SideFiles) -> Spec:
    """DeBERTa-v2's `[MASK]` follows the pieces, and its config may ask for lower case."""
    if side.config.get("split_by_punct", bool, False):
        raise side.config.error(
            "split_by_punct",
            "is true, which tokenry does not apply",
            "Load a tokenizer.json of this model.",
        )
    lower = (Lowercase(),) if side.config.get("do_lower_case", bool, False) else ()
    return replace(_appended(spec, side, ["[MASK]"]), normalizers=(*lower, *spec.normalizers))


def _optional_prefix(spec: Spec, side: SideFiles) -> Spec:
    """Llama's config may turn off the space that SentencePiece puts before a text."""
    if side.config.get("add_prefix_space", bool, True):
        return spec
    return replace(
        spec,
        normalizers=tuple(
            replace(s, add_dummy_prefix=False) if isinstance(s, SentencePieceNormalizer) else s
            for s in spec.normalizers
        ),
        decoders=tuple(
            replace(s, add_dummy_prefix=False) if isinstance(s, SentencePieceDecoder) else s
            for s in spec.decoders or ()
        ),
    )


def _fairseq(spec: Spec, side: SideFiles) -> Spec:
    """fairseq's numbering, which XLM-R, mBART and NLLB have.

    Four special tokens take the place of the first three pieces, so every other ID goes up by one.
    Any languages follow, and a mask comes last.
    """
    model = spec.model
    if model.scores is None or model.tokens[:3] != ("<unk>", "<s>", "</s>"):
        raise FormatError(
            f"{side.folder}: the .model file is not a Unigram or BPE starting with <unk>, <s> and "
            "</s>, as its class expects. Add the model's tokenizer.json."
        )
    first = ("<s>", "<pad>", "</s>", "<unk>")
    changes: dict[str, Any] = {"scores": (0.0, 0.0, 0.0, 0.0, *model.scores[3:])}
    if isinstance(model, BPE):
        changes["unused"] = frozenset(id + 1 for id in model.unused)
    shifted = replace(
        model,
        tokens=(*first, *model.tokens[3:]),
        unk_id=3,
        hidden=frozenset({0, 1, 2, 3} | {id + 1 for id in model.hidden}),
        frozen=frozenset(id + 1 for id in model.frozen),
        **changes,
    )
    codes = languages.tokens_of(side)
    last = (
        *(AddedToken(id, code, special=True) for id, code in enumerate(codes, len(shifted.tokens))),
        AddedToken(len(shifted.tokens) + len(codes), "<mask>", special=True, lstrip=True),
    )
    # Languages are added to these models so often that the files know their IDs better.
    has_languages = side.family and side.family.languages
    wanted = _unnumbered([token.content for token in last], side) if has_languages else ["<mask>"]
    added = (
        *(AddedToken(id, content, special=True) for id, content in enumerate(first)),
        *(replace(token, id=token.id + 1) for token in spec.added_tokens if token.id >= 3),
        *(token for token in last if token.content in wanted),
    )
    return replace(spec, model=shifted, added_tokens=added, roles={}, stop_ids=())


def _sentinels(spec: Spec, side: SideFiles) -> Spec:
    """T5's `<extra_id_N>` follow the pieces, the highest N first."""
    count = side.config.number("extra_ids", 100, most=MAX_IMPLIED_TOKENS)
    return _appended(spec, side, [f"<extra_id_{n}>" for n in reversed(range(count))])


def _appended(spec: Spec, side: SideFiles, contents: list[str]) -> Spec:
    """`spec` with these special tokens. Those that it lacks get the next IDs."""
    added = AddedTokens(spec.model, spec.added_tokens)
    for content in contents:
        added.add(AddedToken(-1, content, special=True), side.config)
    return replace(spec, added_tokens=added.tokens())


def _unnumbered(contents: list[str], side: SideFiles) -> list[str]:
    """Those of the tokens to which no side file gives an ID."""
    numbered = {token.content for token, _ in side.numbered()}
    return [content for content in contents if content not in numbered]


_ADJUSTMENTS = {
    "fairseq_ids": _fairseq,
    "sentinels": _sentinels,
    "mask_last": _mask_last,
    "optional_prefix": _optional_prefix,
}


def with_template(spec: Spec, side: SideFiles, *, by_class: bool) -> Spec:
    """`spec` with what its class, or else its config, inserts around a text.

    Without `by_class` the class has no say, as for a rank file.
    """
    family, config = side.family if by_class else None, side.config
    # With no class, the file's reader may know that its publisher inserts BOS.
    had_bos = bool(spec.template.ids)
    single, pair = (
        (family.single, family.pair)
        if family
        else classes.with_ends(bos=had_bos and "bos" in spec.roles, eos=False)
    )
    has_flag = config.has("add_bos_token") or config.has("add_eos_token")
    # Only classes that insert at most a BOS let the config choose.
    if has_flag and single.split() in (["A"], ["bos", "A"]):
        single, pair = classes.with_ends(
            bos=config.get("add_bos_token", bool, "bos" in single),
            eos=config.get("add_eos_token", bool, False),
        )
    elif family is None and spec.template.ids <= {spec.roles.get("bos")}:
        return spec
    trims = family is not None and family.trims_offsets and config.get("trim_offsets", bool, True)
    template = replace(
        classes.template(single, pair, spec.roles, side.folder),
        trim_offsets=trims,
        keep_first_space=trims and config.get("add_prefix_space", bool, False),
    )
    by_config = config.has("add_bos_token") or family is None
    origin = "tokenizer_config.json" if by_config else side.class_origin
    return replace(spec, template=template, origins={**spec.origins, "template": origin})
