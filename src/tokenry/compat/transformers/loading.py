"""Finds a tokenizer, and the settings that AutoTokenizer would give it.

tokenry reads the pipeline. transformers reads the settings in a folder's side files, and the class
that it would choose supplies the defaults. No code of a repository is run.
"""

import inspect
import os
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from transformers import TokenizersBackend
from transformers.models.auto import tokenization_auto as auto

import tokenry.tokenizer
from tokenry.base.errors import InputError, warn
from tokenry.compat.transformers.backend import Backend
from tokenry.compat.transformers.options import PIPELINE_OPTIONS, edits
from tokenry.compat.transformers.tokenizer import TokenryTokenizer
from tokenry.engine import engine_of
from tokenry.formats import hub
from tokenry.formats.hf.side_files import ROLES, SideFiles
from tokenry.formats.ranks import openai
from tokenry.tokenizer import Tokenizer

Origin = str | os.PathLike[str] | Tokenizer

_HUB_OPTIONS = ("cache_dir", "local_files_only", "force_download")
_UNUSED = ("use_fast", "trust_remote_code", "code_revision", "config", "_from_pipeline")
_REFUSED = ("gguf_file", "tokenizer_type", "mistral_format", "proxies", "from_slow")
# A class with one of these does more than its files say.
_BEHAVIOUR = ("__call__", "_encode_plus", "encode", "decode", "_decode", "_switch_to_target_mode")


def load(origin: Origin, given: dict[str, Any]) -> TokenryTokenizer:
    options = {key: value for key, value in given.items() if key not in _UNUSED}
    for key in _REFUSED:
        if options.pop(key, None):
            raise InputError(f"{key} is not supported. Name the tokenizer's own file or folder.")
    place = _fetch(origin, options)
    tokenizer = place if isinstance(place, Tokenizer) else tokenry.tokenizer.load(place)
    is_folder = isinstance(place, str) and os.path.isdir(place)
    model_class = _model_class(str(place)) if is_folder else TokenizersBackend
    _check_class(model_class, options)

    backend = Backend(tokenizer)
    if options.keys() & PIPELINE_OPTIONS:
        backend.edit(**edits(tokenizer.spec, options))
    is_described = is_folder and os.path.isfile(os.path.join(str(place), "tokenizer.json"))
    defaults = _file_defaults(tokenizer, is_described) | _class_defaults(model_class, backend)
    if is_folder:
        made = TokenryTokenizer._with_settings(str(place), backend, defaults, options)
    else:
        made = TokenryTokenizer(backend, defaults, added_tokens_decoder={}, **options)
    made.name_or_path = made.init_kwargs["name_or_path"] = (
        "" if isinstance(origin, Tokenizer) else os.fspath(origin)
    )
    # The classes of encoders, whose templates end with a token, take no notice of these.
    is_fixed = model_class is not TokenizersBackend and backend.template.single[-1].content != "A"
    if options.keys() & {"add_bos_token", "add_eos_token"} and not is_fixed:
        made.update_post_processor()  # type: ignore[no-untyped-call]
    return made


def _fetch(origin: Origin, options: dict[str, Any]) -> str | Tokenizer:
    """A path, an encoding's name or a Tokenizer. Takes the hub's options out of `options`."""
    subfolder = options.pop("subfolder", None) or ""
    access = {key: options.pop(key, None) for key in ("revision", "token")}
    access |= {key: options.pop(key) for key in _HUB_OPTIONS if key in options}
    if isinstance(origin, Tokenizer):
        return origin
    name = os.fspath(origin)
    if os.path.exists(name) or os.path.isabs(name) or not isinstance(origin, str):
        return os.path.abspath(os.path.join(name, subfolder))
    if name != "gpt2" and (name in openai.FILES or name == "bytes"):
        return tokenry.tokenizer.load(name)
    return hub.download(name, subfolder=subfolder, **access)


def _model_class(folder: str) -> Any:
    paths = (Path(folder, "tokenizer_config.json"), Path(folder, "config.json"))
    side = SideFiles({path.name: path.read_bytes() for path in paths if path.is_file()}, folder)
    by_type = auto.TOKENIZER_MAPPING_NAMES.get(side.model_type or "")
    is_misnamed = side.model_type in auto.MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS
    name = by_type if is_misnamed else side.tokenizer_class or by_type
    if not name or name in ("MistralCommonBackend", "PythonBackend", "PreTrainedTokenizer"):
        return TokenizersBackend
    return auto.tokenizer_class_from_name(name) or TokenizersBackend


def _check_class(model_class: Any, options: dict[str, Any]) -> None:
    name = model_class.__name__
    for key in inspect.signature(model_class.__init__).parameters.keys() & options.keys():
        if not (
            key in PIPELINE_OPTIONS or key.endswith(("_token", "_tokens", "_spaces", "errors"))
        ):
            raise InputError(f"{key} is an option of {name} alone. Use transformers' tokenizer.")
    if any(
        getattr(model_class, key, 0) is not getattr(TokenizersBackend, key, 0) for key in _BEHAVIOUR
    ):
        warn(
            f"{name} encodes or decodes with code of its own, such as for languages or timestamps. "
            "This tokenizer does only what the files say."
        )


def _file_defaults(tokenizer: Tokenizer, is_described: bool) -> dict[str, Any]:
    """What tokenry found. Beside a tokenizer.json, transformers names only the padding token."""
    engine = engine_of(tokenizer)
    contents = {token.id: token.content for token in engine.added_tokens}
    roles = {role: engine.roles.get(role) for role in (["pad"] if is_described else ROLES)}
    defaults: dict[str, Any] = {
        f"{role}_token": contents[id] for role, id in roles.items() if id in contents
    }
    defaults |= {"padding_side": engine.padding_side, "truncation_side": engine.truncation_side}
    if not is_described:
        templates = dict(engine.chat_templates)
        defaults["model_max_length"] = engine.max_length
        defaults["chat_template"] = templates.get("default") if len(templates) < 2 else templates
        if engine.template.has_type_ids:
            defaults["model_input_names"] = ["input_ids", "token_type_ids", "attention_mask"]
    return defaults


def _class_defaults(model_class: Any, backend: Backend) -> dict[str, Any]:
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
