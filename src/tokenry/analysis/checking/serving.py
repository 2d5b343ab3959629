"""Works out what transformers 5 makes of a folder, without importing it.

Servers such as vLLM tokenize with its AutoTokenizer. That chooses a class, mostly not by the
declared one alone, and many classes keep only the file's vocabulary and build the rest anew. The
result is described here as a Spec, so that its IDs can be compared with the model's own.

Where the outcome is not known, as for a class with no pipeline in the table, nothing is claimed.
"""

from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from tokenry import spec as s
from tokenry.formats import dispatch
from tokenry.formats.families import family_of, serving
from tokenry.formats.families.rows import Family, Pipeline
from tokenry.formats.hf import classes, lowering, weighing
from tokenry.formats.hf.side_files import SideFiles
from tokenry.formats.source import Source
from tokenry.spec.patterns import PATTERNS

GENERIC = "TokenizersBackend"

_GENERIC_CLASSES = (GENERIC, "PreTrainedTokenizerFast", "PreTrainedTokenizer", "BloomTokenizerFast")
_FORMATS = ("tokenizer.json", "vocab.json", "vocab.txt", "sentencepiece")
_MOVE_IDS = ("fairseq_ids", "listed_ids")


@dataclass(frozen=True)
class Served:
    """The class that AutoTokenizer chooses, and what that class does."""

    class_name: str
    spec: s.Spec | None  # None if the class cannot read the folder's vocabulary.
    is_forced: bool = False  # The model type chose the class, so declaring another has no effect.


def served(source: Source, spec: s.Spec, side: SideFiles) -> Served | None:
    """What transformers does with the folder from which `spec` was loaded, or None if unknown."""
    model_type = side.model_type
    is_forced = model_type in serving.FORCED_TYPES.split()
    is_generic = model_type in f"{serving.GENERIC_TYPES} {serving.MISTRAL_TYPES}".split()
    if spec.stored.get("format") not in _FORMATS or side.config.has("auto_map"):
        return None
    if model_type in serving.MISTRAL_TYPES.split() and "tekken.json" in source.files:
        return None  # mistral-common reads it, and is the reference.
    written = dispatch.as_written(source) if weighing.overruled(spec) else spec
    family = family_of(None if is_forced else side.tokenizer_class, model_type)
    if (
        is_generic
        or any(fnmatchcase(source.name.lower(), name) for name in serving.GENERIC_NAMES.split())
        or (side.tokenizer_class in _GENERIC_CLASSES and not is_forced)
        or (not side.tokenizer_class and model_type in (None, *serving.CLASSLESS_TYPES.split()))
        or (family is family_of("Llama", None) and spec.is_byte_level)
        or (family and not family.classes)
    ):
        if spec.stored["format"] == "sentencepiece":
            is_plain = not (side.family and side.family.adjustment in _MOVE_IDS)
            return Served(GENERIC, _from_sentencepiece(written, side)) if is_plain else None
        is_bare = "tokenizer.json" not in source.files
        return None if is_bare else Served(GENERIC, _by_generic_class(written, side))
    if not (family and family.pipeline):
        return None
    is_declared = side.tokenizer_class and family is side.family
    name = side.tokenizer_class if is_declared else f"{family.classes.split()[0]}Tokenizer"
    built = _by_class(written, spec, family, family.pipeline, side)
    return Served(str(name).removesuffix("Fast"), built, is_forced)


def _by_generic_class(written: s.Spec, side: SideFiles) -> s.Spec:
    """tokenizer.json as it is, but for the config's tokens and Mistral's mended pattern."""
    version = str(side.model.values.get("transformers_version") or "4")
    if (
        side.config.values.get("fix_mistral_regex") is True
        and side.model_type in serving.FIXED_TYPES.split()
        and version.startswith(("3", "4"))
        and len(written.model.tokens) > 100_000
        and len(written.pre_tokenizers) > 1
    ):
        steps = (s.Split(s.Pattern(PATTERNS["tekken"])), *written.pre_tokenizers[1:])
        written = replace(written, pre_tokenizers=steps)
    return replace(written, added_tokens=_with_config_flags(written, side))


def _from_sentencepiece(written: s.Spec, side: SideFiles) -> s.Spec:
    """A SentencePiece file under the generic class, which follows it but for the config's flags."""
    *others, last = written.normalizers
    assert isinstance(last, s.SentencePieceNormalizer)
    if last.add_dummy_prefix and side.config.values.get("legacy") is False:
        # Only the start of the text gets a space, and not what follows each added token.
        written = replace(
            written,
            normalizers=(*others, replace(last, add_dummy_prefix=False)),
            pre_tokenizers=(s.Metaspace(prepend_scheme="first", split=False),),
        )
    return replace(written, template=_by_flags(written, side))


def _by_flags(written: s.Spec, side: SideFiles) -> s.Template:
    """The template for a folder with no tokenizer.json: only what the config asks for."""
    bos, eos = (
        role in written.roles and side.config.values.get(f"add_{role}_token") is True
        for role in ("bos", "eos")
    )
    return classes.template(*classes.with_ends(bos=bos, eos=eos), written.roles, side.folder)


def _with_config_flags(written: s.Spec, side: SideFiles) -> tuple[s.AddedToken, ...]:
    """The added tokens, with the flags that the config has for them in place of the file's."""
    listed = {token.content: token for token, _ in side.numbered()} if side.lists_tokens else {}
    return tuple(
        replace(listed.get(token.content, token), id=token.id, special=token.special)
        for token in written.added_tokens
    )


def _by_class(
    written: s.Spec, loaded: s.Spec, family: Family, pipeline: Pipeline, side: SideFiles
) -> s.Spec | None:
    """The file's vocabulary inside the class's own steps."""
    is_bare = written.stored["format"] != "tokenizer.json"
    if not isinstance(written.model, pipeline.model) or (is_bare and pipeline.needs_json):
        return None
    if written.stored["format"] == "sentencepiece":
        written = _converted(written)
    model, config = written.model, side.config
    if isinstance(model, s.BPE):
        model = replace(model, ignore_merges=False, byte_fallback=pipeline.byte_fallback)
    charsmaps = (step.charsmap for step in written.normalizers if isinstance(step, s.Precompiled))

    template = written.template
    if family.languages:
        template = loaded.template
    elif pipeline.sets_template and set(family.single.split()) - {"A"} <= written.roles.keys():
        template = classes.template(family.single, "A | B", written.roles, side.folder)
    elif is_bare:
        template = _by_flags(written, side)

    added = _with_config_flags(written, side)
    if side.lists_tokens and not is_bare and not family.languages:
        # The class starts with no added tokens, and gets only those that the config has.
        named = {token.content for token, _ in (*side.numbered(), *side.listed())}
        added = tuple(t for t in added if t.content in named or t.id in written.roles.values())
    return replace(
        written,
        model=model,
        normalizers=classes.normalizers(pipeline, config, next(charsmaps, b"")),
        pre_tokenizers=classes.pre_tokenizers(pipeline, config),
        added_tokens=added,
        template=template,
    )


def _converted(spec: s.Spec) -> s.Spec:
    """A SentencePiece model as transformers converts it: a BPE then merges in the order of IDs."""
    if isinstance(model := spec.model, s.BPE):
        model = replace(model, scores=None, late_unknown=False)
    elif isinstance(model, s.Unigram):
        model = replace(model, sums="f64", unk_score=None)
    return lowering.lower(replace(spec, model=model))
