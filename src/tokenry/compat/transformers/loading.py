"""Finds a tokenizer, and the settings that AutoTokenizer would give it.

tokenry reads the pipeline. transformers reads the settings in a folder's side files, and the class
that it would choose supplies the defaults. No code of a repository is run.
"""

import inspect
import os
from collections.abc import Mapping
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any, NamedTuple

from transformers import TokenizersBackend
from transformers.models.auto import tokenization_auto as auto

from tokenry.base.errors import InputError, warn
from tokenry.compat.transformers.backend import Backend
from tokenry.compat.transformers.options import PIPELINE_OPTIONS, edits
from tokenry.engine import Engine, engine_of
from tokenry.formats import dispatch, hub
from tokenry.formats.families import family_of
from tokenry.formats.hf import languages, weighing
from tokenry.formats.hf.side_files import ROLES, SideFiles
from tokenry.formats.ranks import openai
from tokenry.tokenizer import Tokenizer, load

Origin = str | os.PathLike[str] | Tokenizer

_HUB_OPTIONS = ("cache_dir", "local_files_only", "force_download")
# Options that make no difference here, and options that ask for what cannot be done.
_UNUSED = ("use_fast", "trust_remote_code", "code_revision", "config", "_from_pipeline")
_REFUSED = ("gguf_file", "tokenizer_type", "mistral_format", "proxies", "from_slow")
_LANGUAGES = {"src_lang", "tgt_lang"}
# A class with one of these does more than its files say.
_BEHAVIOUR = ("__call__", "_encode_plus", "encode", "decode", "_decode", "_switch_to_target_mode")
# Classes that serve many models, and so have no model's defaults to give.
_WITHOUT_DEFAULTS = ("MistralCommonBackend", "PythonBackend", "PreTrainedTokenizer")
# Names that are not looked for on the hub. "gpt2" is a repository too, and transformers means that.
_ENCODINGS = {*openai.FILES, "bytes"} - {"gpt2"}


class Found(NamedTuple):
    """All that a transformers tokenizer is made from."""

    backend: Backend
    model_class: Any  # The one that AutoTokenizer would choose.
    folder: str | None  # Where transformers may read more settings.
    defaults: dict[str, Any]  # The folder's settings override these.
    options: dict[str, Any]  # The caller's, which override both.
    changes_template: bool  # Whether `add_bos_token` or `add_eos_token` was given, and applies.
    # For a translation model: it as loaded, any other tokenizer for the target, and its class.
    translation: tuple[Tokenizer, Tokenizer | None, str] | None


def find(origin: Origin, given: dict[str, Any]) -> Found:
    """Load the tokenizer at `origin`, and sort out the options of `from_pretrained`."""
    options = {key: value for key, value in given.items() if key not in _UNUSED}
    for key in _REFUSED:
        if options.pop(key, None):
            raise InputError(f"{key} is not supported. Name the tokenizer's own file or folder.")
    place = _fetch(origin, options)
    tokenizer = place if isinstance(place, Tokenizer) else load(place)
    folder = place if isinstance(place, str) and os.path.isdir(place) else None
    model_class = _model_class(folder) if folder else TokenizersBackend
    translation = _translation(tokenizer, model_class)

    backend = Backend(tokenizer)
    if options.keys() & PIPELINE_OPTIONS:
        backend.edit(**_declined(tokenizer, options))
        backend.edit(**edits(backend.spec, options))
    has_json = folder is not None and os.path.isfile(os.path.join(folder, "tokenizer.json"))
    defaults = _file_defaults(tokenizer, has_json) | _class_defaults(model_class, backend)
    # The classes of encoders, whose templates end with a token, take no notice of these options.
    is_fixed = model_class is not TokenizersBackend and backend.template.single[-1].content != "A"
    changes_template = bool(options.keys() & {"add_bos_token", "add_eos_token"}) and not is_fixed
    return Found(backend, model_class, folder, defaults, options, changes_template, translation)


def _declined(tokenizer: Tokenizer, options: dict[str, Any]) -> dict[str, Any]:
    """The fields as the files have them, of each correction whose flag the caller has set false."""
    source = engine_of(tokenizer).source
    records = weighing.overruled(tokenizer.spec)
    fields = [record["field"] for record in records if options.get(record["flag"]) is False]
    if not (fields and source):
        return {}
    written = dispatch.as_written(source)
    return {field: getattr(written, field) for field in fields}


def _translation(
    tokenizer: Tokenizer, model_class: Any
) -> tuple[Tokenizer, Tokenizer | None, str] | None:
    """`Found.translation`. The plan is enough to tell, so the files are not parsed."""
    engine = engine_of(tokenizer)
    if (source := engine.source) and "target.spm" in source.files:
        target = replace(source, options={**source.options, "language": "target"})
        return tokenizer, Tokenizer(Engine.from_source(target)), "MarianTokenizer"
    if languages.in_template(engine.template, engine.added_tokens):
        return tokenizer, None, model_class.__name__
    return None


def _fetch(origin: Origin, options: dict[str, Any]) -> str | Tokenizer:
    """A local path, or a Tokenizer if `origin` is one or names an encoding.

    The hub's options are taken out of `options`.
    """
    subfolder = options.pop("subfolder", None) or ""
    access = {key: options.pop(key, None) for key in ("revision", "token")}
    access |= {key: options.pop(key) for key in _HUB_OPTIONS if key in options}
    if isinstance(origin, Tokenizer):
        return origin
    name = os.fspath(origin)
    if os.path.exists(name) or os.path.isabs(name) or not isinstance(origin, str):
        return os.path.abspath(os.path.join(name, subfolder))
    if name in _ENCODINGS:
        return load(name)
    return hub.download(name, subfolder=subfolder, **access)


def _model_class(folder: str) -> Any:
    """The class that AutoTokenizer would choose for a folder."""
    paths = (Path(folder, "tokenizer_config.json"), Path(folder, "config.json"))
    side = SideFiles({path.name: path.read_bytes() for path in paths if path.is_file()}, folder)
    by_type = auto.TOKENIZER_MAPPING_NAMES.get(side.model_type or "")
    is_misnamed = side.model_type in auto.MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS
    name = by_type if is_misnamed else side.tokenizer_class or by_type
    if not name or name in _WITHOUT_DEFAULTS:
        return TokenizersBackend
    return auto.tokenizer_class_from_name(name) or TokenizersBackend


def own_options(model_class: Any, options: Mapping[str, Any]) -> list[str]:
    """The options that only the class knows how to apply, such as Whisper's `language`."""
    keys = inspect.signature(model_class.__init__).parameters.keys() & options.keys()
    usual = ("_token", "_tokens", "_spaces", "errors")
    return sorted(key for key in keys - PIPELINE_OPTIONS - _LANGUAGES if not key.endswith(usual))


def check_class(model_class: Any, options: dict[str, Any], *, translates: bool) -> None:
    """For a class whose code is not run: refuse its own options, and warn if that code matters."""
    name, keys = model_class.__name__, inspect.signature(model_class.__init__).parameters.keys()
    languages = set() if translates else _LANGUAGES & keys & options.keys()
    for key in (*own_options(model_class, options), *languages):
        raise InputError(f"{key} is an option of {name} alone. Use transformers' tokenizer.")
    family = family_of(name, None)
    is_rebuilt = family is not None and family.vocabulary is not None  # Its code is in the table.
    if not is_rebuilt and any(
        getattr(model_class, key, 0) is not getattr(TokenizersBackend, key, 0) for key in _BEHAVIOUR
    ):
        warn(
            f"{name} encodes or decodes with code of its own, such as for languages or timestamps. "
            "This tokenizer does only what the files say."
        )


def _file_defaults(tokenizer: Tokenizer, has_json: bool) -> dict[str, Any]:
    """The settings that tokenry found in the files.

    Beside a tokenizer.json, transformers reads the rest itself, and of the roles names only
    padding.
    """
    engine = engine_of(tokenizer)
    contents = {token.id: token.content for token in engine.added_tokens}
    roles = {role: engine.roles.get(role) for role in (["pad"] if has_json else ROLES)}
    defaults: dict[str, Any] = {
        f"{role}_token": contents[id] for role, id in roles.items() if id in contents
    }
    defaults |= {"padding_side": engine.padding_side, "truncation_side": engine.truncation_side}
    if not has_json:
        templates = dict(engine.chat_templates)
        defaults["model_max_length"] = engine.max_length
        defaults["chat_template"] = templates.get("default") if len(templates) < 2 else templates
        if engine.template.has_type_ids:
            defaults["model_input_names"] = ["input_ids", "token_type_ids", "attention_mask"]
    return defaults


def _class_defaults(model_class: Any, backend: Backend) -> dict[str, Any]:
    """The settings that the class would supply where the files are silent, such as BERT's [CLS]."""
    if model_class is TokenizersBackend:
        return {}
    parameters = inspect.signature(model_class.__init__).parameters
    defaults: dict[str, Any] = {
        key: parameter.default
        for key, parameter in parameters.items()
        if (key.endswith("_token") and isinstance(parameter.default, str))
        or key == "clean_up_tokenization_spaces"
    }
    defaults["model_input_names"] = list(model_class.model_input_names)
    if model_class.padding_side == "left":
        defaults["padding_side"] = "left"
    if "extra_ids" in parameters:  # T5's sentinels.
        sentinels = (f"<extra_id_{number}>" for number in count())
        defaults["extra_special_tokens"] = list(takewhile(backend.token_to_id, sentinels))
    return defaults
