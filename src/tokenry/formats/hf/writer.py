"""Writes the files of a Hugging Face tokenizer folder.

The folder declares the generic class, which loads tokenizer.json as it is; a model's own class
would rebuild the pipeline from its code. Stored truncation, padding and dropout are left out,
because tokenizers would apply them to every call.
"""

import base64
import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from tokenry import spec as s
from tokenry.base.errors import ConversionError
from tokenry.formats.hf.lowering import lower
from tokenry.formats.hf.scores import score_of, scores_of

Json = dict[str, Any]

_NO_LIMIT = (1 << 32) - 1

# Written field by field: the type in the file, and the fields that it names otherwise.
_PLAIN: dict[type, tuple[str, dict[str, str]]] = {
    s.Lowercase: ("Lowercase", {}),
    s.Strip: ("Strip", {"left": "strip_left", "right": "strip_right"}),
    s.StripAccents: ("StripAccents", {}),
    s.Prepend: ("Prepend", {"prefix": "prepend"}),
    s.Nmt: ("Nmt", {}),
    s.ByteMap: ("ByteLevel", {}),
    s.BertNormalizer: ("BertNormalizer", {}),
    s.Metaspace: ("Metaspace", {}),
    s.Whitespace: ("Whitespace", {}),
    s.WhitespaceSplit: ("WhitespaceSplit", {}),
    s.BertPreTokenizer: ("BertPreTokenizer", {}),
    s.Digits: ("Digits", {"individual": "individual_digits"}),
    s.CharDelimiterSplit: ("CharDelimiterSplit", {}),
    s.UnicodeScripts: ("UnicodeScripts", {}),
    s.FixedLength: ("FixedLength", {}),
    s.ByteFallback: ("ByteFallback", {}),
    s.Fuse: ("Fuse", {}),
    s.StripDecoder: ("Strip", {}),
    s.WordPieceDecoder: ("WordPiece", {}),
    s.SuffixDecoder: ("BPEDecoder", {}),
    s.CTCDecoder: ("CTC", {"word_delimiter": "word_delimiter_token"}),
}


def write(spec: s.Spec) -> dict[str, bytes]:
    """The folder's files, by name."""
    spec = lower(spec)
    files = {"tokenizer.json": _tokenizer_file(spec)}
    config = _config(spec)
    if list(spec.chat_templates) == ["default"]:
        files["chat_template.jinja"] = _utf8(spec.chat_templates["default"])
    elif spec.chat_templates:  # In the config, so that no template's name becomes a path.
        named = spec.chat_templates.items()
        config["chat_template"] = [{"name": name, "template": text} for name, text in named]
    files["tokenizer_config.json"] = _dump(config)
    if set(spec.stop_ids) - {spec.roles.get("eos")}:
        files["generation_config.json"] = generation_config(spec)
    return files


def generation_config(spec: s.Spec) -> bytes:
    return _dump({"eos_token_id": spec.stop_ids})


def _dump(content: Json) -> bytes:
    return _utf8(json.dumps(content, ensure_ascii=False, indent=2) + "\n")


def _tokenizer_file(spec: s.Spec) -> bytes:
    quote = json.JSONEncoder(ensure_ascii=False).encode
    text = quote(_tokenizer(spec))
    if isinstance(spec.model, s.Unigram):  # Its vocabulary comes last, and was left empty.
        pairs = zip(spec.model.tokens, _literals(spec.model.scores), strict=True)
        entries = ", ".join(f"[{quote(token)}, {score}]" for token, score in pairs)
        text = text.removesuffix("]}}") + entries + "]}}"
    return _utf8(text + "\n")


def _literals(scores: Sequence[float]) -> list[str]:
    """JSON numbers that tokenizers, whose parser rounds twice, reads as exactly these scores."""
    if not all(map(math.isfinite, scores)):
        raise ConversionError("tokenizer.json cannot hold a score that is not finite")
    literals = [repr(float(score)) for score in scores]
    for n, parsed in enumerate(scores_of([literal.encode() for literal in literals])):
        if parsed != scores[n]:
            exact = (each for each in _spellings(scores[n]) if score_of(each.encode()) == scores[n])
            literals[n] = next(exact, literals[n])
    return literals


def _spellings(score: float) -> Iterator[str]:
    """The score as whole digits and a power of ten, in each width that the parser keeps."""
    for places in range(23):
        if 1e14 < abs(digits := score * 10.0**places) < 2**64:
            yield f"{int(digits)}e-{places}"


def _utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        near = text[max(error.start - 10, 0) : error.end + 10]
        raise ConversionError(f"its files cannot hold the invalid text in {near!r}") from None


def _tokenizer(spec: s.Spec) -> Json:
    decoder = None if spec.decoders is None else _sequence("decoders", spec.decoders)
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [{"id": token.id} | _added(token) for token in spec.added_tokens],
        "normalizer": _sequence("normalizers", spec.normalizers) if spec.normalizers else None,
        "pre_tokenizer": (
            _sequence("pretokenizers", spec.pre_tokenizers) if spec.pre_tokenizers else None
        ),
        "post_processor": _post_processor(spec.template, _namer(spec)),
        "decoder": decoder,
        "model": _model(spec.model),
    }


def own_roles(spec: s.Spec) -> dict[str, int]:
    """The roles that only tokenry will read. transformers makes an added token of whatever has a
    role, which would change the IDs if it is not one."""
    added = {token.id for token in spec.added_tokens}
    return {
        role: id for role, id in spec.roles.items() if id not in added or not role.isidentifier()
    }


def _config(spec: s.Spec) -> Json:
    added = {token.id: token.content for token in spec.added_tokens}
    own = own_roles(spec)
    roles = {role: id for role, id in spec.roles.items() if role not in own}
    inputs = ["input_ids", "attention_mask"]
    if "cls" in spec.roles and any(slot.type_id for slot in spec.template.pair):
        inputs.insert(1, "token_type_ids")
    config: Json = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        **{f"{role}_token": added[id] for role, id in roles.items()},
        "padding_side": spec.padding_side,
        "truncation_side": spec.truncation_side,
        "model_input_names": inputs,
        "clean_up_tokenization_spaces": False,
    }
    if spec.max_length is not None:
        config["model_max_length"] = spec.max_length
    others = [t.content for t in spec.added_tokens if t.special and t.id not in roles.values()]
    if others:
        config["additional_special_tokens"] = others
    if own:
        config["tokenry"] = {"version": 1, "roles": own}
    config["added_tokens_decoder"] = {str(token.id): _added(token) for token in spec.added_tokens}
    return config


def _added(token: s.AddedToken) -> Json:
    keys = ("content", "single_word", "lstrip", "rstrip", "normalized", "special")
    return {key: getattr(token, key) for key in keys}


def _sequence(key: str, steps: Sequence[Any]) -> Json:
    written = [_component(step) for step in steps]
    return written[0] if len(written) == 1 else {"type": "Sequence", key: written}


def _component(step: Any) -> Json:
    match step:
        case s.UnicodeForm():
            return {"type": step.form}
        case s.Replace():
            return {"type": "Replace", "pattern": _pattern(step.pattern), "content": step.content}
        case s.Precompiled():
            charsmap = base64.b64encode(step.charsmap).decode("ascii")
            return {"type": "Precompiled", "precompiled_charsmap": charsmap}
        case s.ByteLevel():
            return _byte_level(add_prefix_space=step.add_prefix_space, use_regex=step.use_regex)
        case s.ByteLevelDecoder():
            return _byte_level(add_prefix_space=True)
        case s.Split():
            pattern, behavior = _pattern(step.pattern), _behavior(step.behavior)
            return {
                "type": "Split",
                "pattern": pattern,
                "behavior": behavior,
                "invert": step.invert,
            }
        case s.Punctuation():
            return {"type": "Punctuation", "behavior": _behavior(step.behavior)}
    if type(step) not in _PLAIN:
        raise ConversionError(f"tokenizer.json has no step like {type(step).__name__}")
    kind, names = _PLAIN[type(step)]
    return {"type": kind} | {names.get(key, key): value for key, value in asdict(step).items()}


def _byte_level(*, add_prefix_space: bool, use_regex: bool = True) -> Json:
    flags = {"add_prefix_space": add_prefix_space, "trim_offsets": True, "use_regex": use_regex}
    return {"type": "ByteLevel", **flags}


def _pattern(pattern: s.Pattern) -> Json:
    return {"String" if pattern.dialect == "literal" else "Regex": pattern.source}


def _behavior(behavior: s.Behavior) -> str:
    return behavior.title().replace("_", "")


def _model(model: s.Model) -> Json:
    if isinstance(model, s.Unigram):
        return {
            "type": "Unigram",
            "unk_id": model.unk_id,
            "byte_fallback": model.byte_fallback,
            "vocab": [],
        }
    vocab = {token: id for id, token in enumerate(model.tokens) if token is not None}
    unknown = None if model.unk_id is None else model.tokens[model.unk_id]
    if isinstance(model, s.BPE):
        return {
            "type": "BPE",
            "dropout": None,
            "unk_token": unknown,
            "continuing_subword_prefix": model.prefix or None,
            "end_of_word_suffix": model.suffix or None,
            "fuse_unk": model.fuse_unk,
            "byte_fallback": model.byte_fallback,
            "ignore_merges": model.ignore_merges,
            "vocab": vocab,
            "merges": model.merges,
        }
    # These two must name an unknown token, even one that the vocabulary lacks.
    written: Json = {"type": type(model).__name__, "unk_token": unknown or "[UNK]"}
    if isinstance(model, s.WordPiece):
        written["continuing_subword_prefix"] = model.prefix
        written["max_input_chars_per_word"] = (
            _NO_LIMIT if model.max_chars is None else model.max_chars
        )
    return written | {"vocab": vocab}


def _namer(spec: s.Spec) -> Callable[[int], str]:
    added, tokens = {token.id: token.content for token in spec.added_tokens}, spec.model.tokens
    return lambda id: added.get(id) or (tokens[id] if id < len(tokens) else None) or f"<{id}>"


def _post_processor(template: s.Template, name_of: Callable[[int], str]) -> Json:
    inserted: Json = {}

    def piece(slot: s.Slot) -> Json:
        if isinstance(slot.content, str):
            return {"Sequence": {"id": slot.content, "type_id": slot.type_id}}
        tokens = [name_of(id) for id in slot.content]
        name = " ".join(tokens)
        inserted[name] = {"id": name, "ids": slot.content, "tokens": tokens}
        return {"SpecialToken": {"id": name, "type_id": slot.type_id}}

    processor = {
        "type": "TemplateProcessing",
        "single": [piece(slot) for slot in template.single],
        "pair": [piece(slot) for slot in template.pair],
        "special_tokens": inserted,
    }
    if not template.trim_offsets:
        return processor
    trim = _byte_level(add_prefix_space=template.keep_first_space)
    return {"type": "Sequence", "processors": [trim, processor]}
