"""Turns a bare vocabulary into its model's tokenizer, for a folder that has no tokenizer.json.

The model's class decides what is inserted and may move IDs. An unknown class is refused.

T5's spiece.model, for example, has 32,000 pieces and inserts nothing. Its class adds 100 sentinel
tokens, and appends </s> to every text. Guessing such things would give IDs that look right and are
wrong.
"""

from dataclasses import replace

from tokenry.base.errors import FormatError
from tokenry.formats.fields import show
from tokenry.formats.hf.added import AddedTokens
from tokenry.formats.hf.side_files import SideFiles
from tokenry.formats.limits import MAX_IMPLIED_TOKENS
from tokenry.spec import (
    AddedToken,
    Lowercase,
    SentencePieceDecoder,
    SentencePieceNormalizer,
    Slot,
    Spec,
    Template,
    Unigram,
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
    if vocabulary != "merges":
        remedy += f", or name {file} itself for that file's own IDs"
    raise FormatError(f"{side.folder} has no tokenizer.json, and {reason}. {remedy}.")


def over_sentencepiece(spec: Spec, side: SideFiles) -> Spec:
    """The pieces of a .model file, numbered as the folder's model numbers them."""
    adjustment = side.family.adjustment if side.family else None
    return _ADJUSTMENTS[adjustment](spec, side) if adjustment else spec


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
    """fairseq's numbering, which XLM-R has.

    Four special tokens take the place of the first three pieces, so every other ID goes up by one.
    A mask comes last.
    """
    model = spec.model
    if not isinstance(model, Unigram) or model.tokens[:3] != ("<unk>", "<s>", "</s>"):
        raise FormatError(
            f"{side.folder}: the .model file is not a Unigram starting with <unk>, <s> and </s>, "
            "as XLM-R's class expects. Add the model's tokenizer.json."
        )
    first = ("<s>", "<pad>", "</s>", "<unk>")
    shifted = replace(
        model,
        tokens=(*first, *model.tokens[3:]),
        scores=(0.0, 0.0, 0.0, 0.0, *model.scores[3:]),
        unk_id=3,
        hidden=frozenset({0, 1, 2, 3} | {id + 1 for id in model.hidden}),
        frozen=frozenset(id + 1 for id in model.frozen),
    )
    added = (
        *(AddedToken(id, content, special=True) for id, content in enumerate(first)),
        *(replace(token, id=token.id + 1) for token in spec.added_tokens if token.id >= 3),
        AddedToken(len(shifted.tokens), "<mask>", special=True, lstrip=True),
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
    single, pair = (family.single, family.pair) if family else ("A", "A | B")
    # Only classes that insert at most a BOS let the config choose.
    if single in ("A", "bos A") and (config.has("add_bos_token") or config.has("add_eos_token")):
        bos = "bos" * config.get("add_bos_token", bool, single != "A")
        eos = "eos" * config.get("add_eos_token", bool, False)
        single, pair = f"{bos} A {eos}", f"{bos} A {eos} | {bos} B {eos}"
    elif family is None:
        return spec

    def slots(notation: str) -> tuple[Slot, ...]:
        """The slots of a template in the notation of `Family`."""
        found = []
        for type_id, part in enumerate(notation.split("|")):
            for word in part.split():
                if word in ("A", "B"):
                    found.append(Slot("A" if word == "A" else "B", type_id))
                elif word in spec.roles:
                    found.append(Slot((spec.roles[word],), type_id))
                else:
                    raise FormatError(
                        f"{side.folder}: the vocabulary has no {word} token to insert. Name it as "
                        f"{word}_token in a tokenizer_config.json, and load the folder."
                    )
        return tuple(found)

    trims = family is not None and family.trims_offsets and config.get("trim_offsets", bool, True)
    keeps = trims and config.get("add_prefix_space", bool, False)
    origin = "tokenizer_config.json" if config.has("add_bos_token") else side.class_origin
    return replace(
        spec,
        template=Template(slots(single), slots(pair), trims, keeps),
        origins={**spec.origins, "template": origin},
    )
