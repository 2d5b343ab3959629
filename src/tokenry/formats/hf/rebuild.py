"""Turns a bare vocabulary into its model's tokenizer, for a folder that has no tokenizer.json.

The model's class decides what is inserted and may move IDs. An unknown class is refused.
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
    """Refuses a folder whose model may not use `file` in a way that is known here."""
    declared = side.tokenizer_class or side.model_type
    if side.family.vocabulary == vocabulary if side.family else not declared:
        if declared or file != "sentencepiece.bpe.model":
            return
        reason = f"no file names the model, and models with a {file} usually shift its IDs"
    else:
        reason = f"tokenry does not know how {show(declared)} numbers and splits {file}"
    remedy = "Add the model's tokenizer.json, which transformers' save_pretrained writes"
    if vocabulary != "merges":
        remedy += f", or name {file} itself for that file's own IDs"
    raise FormatError(f"{side.folder} has no tokenizer.json, and {reason}. {remedy}.")


def over_sentencepiece(spec: Spec, side: SideFiles) -> Spec:
    """The pieces of a .model file, numbered as the folder's model numbers them."""
    family = side.family.name if side.family else None
    if family == "xlm-roberta":
        return _fairseq(spec, side)
    if family == "t5":
        return _sentinels(spec, side)
    if family == "deberta-v2":
        if side.config.get("split_by_punct", bool, False):
            remedy = "Load a tokenizer.json of this model."
            raise side.config.error(
                "split_by_punct", "is true, which tokenry does not apply", remedy
            )
        added = AddedTokens(spec.model, spec.added_tokens)
        added.add(AddedToken(-1, "[MASK]", special=True), side.config)
        lower = (Lowercase(),) if side.config.get("do_lower_case", bool, False) else ()
        return replace(spec, normalizers=(*lower, *spec.normalizers), added_tokens=added.tokens())
    if family == "llama" and not side.config.get("add_prefix_space", bool, True):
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
    return spec


def _fairseq(spec: Spec, side: SideFiles) -> Spec:
    """fairseq's four special tokens take the place of the first three, and a mask comes last."""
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
    added = AddedTokens(spec.model, spec.added_tokens)
    for n in reversed(range(side.config.number("extra_ids", 100, most=MAX_IMPLIED_TOKENS))):
        added.add(AddedToken(-1, f"<extra_id_{n}>", special=True), side.config)
    return replace(spec, added_tokens=added.tokens())


def with_template(spec: Spec, side: SideFiles, *, by_class: bool) -> Spec:
    """`spec` with what its class, or else its config, inserts around a text."""
    family, config = side.family if by_class else None, side.config
    single, pair = (family.single, family.pair) if family else ("A", "A | B")
    if single in ("A", "bos A") and (config.has("add_bos_token") or config.has("add_eos_token")):
        bos = "bos" * config.get("add_bos_token", bool, single != "A")
        eos = "eos" * config.get("add_eos_token", bool, False)
        single, pair = f"{bos} A {eos}", f"{bos} A {eos} | {bos} B {eos}"
    elif family is None:
        return spec

    def slots(layout: str) -> tuple[Slot, ...]:
        found = []
        for type_id, part in enumerate(layout.split("|")):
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

    trims = family is not None and family.name in ("roberta", "mpnet")
    trims = trims and config.get("trim_offsets", bool, True)
    keeps = trims and config.get("add_prefix_space", bool, False)
    origin = "tokenizer_config.json" if config.has("add_bos_token") else side.class_origin
    return replace(
        spec,
        template=Template(slots(single), slots(pair), trims, keeps),
        origins={**spec.origins, "template": origin},
    )
