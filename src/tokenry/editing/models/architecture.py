"""Asks transformers what a config means, by building its model with no weights.

On torch's meta device a tensor has a shape and no memory, so a model of any size is built in a
moment. Code that comes with a model is never run.
"""

import json
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenry.editing.models.config import Json


class NotBuiltError(Exception):
    """transformers is missing, or cannot build the model. The message is a clause."""


@dataclass(frozen=True)
class Architecture:
    """What transformers makes of one config."""

    settings: Json  # The config with its class's defaults filled in.
    shapes: dict[str, tuple[int, ...]]  # Of each tensor that is saved.
    whole_numbers: frozenset[str]  # The tensors that are not of floats.
    ends: frozenset[str]  # The input embeddings and the output layer.
    counts_from_padding: bool  # Whether positions are numbered from the padding ID.


@contextmanager
def _transformers() -> Iterator[Any]:
    """The library, kept quiet. Whatever it raises becomes a NotBuiltError."""
    try:
        import torch  # noqa: F401
        import transformers
    except ImportError as error:
        raise NotBuiltError(f"{error.name} is not installed") from None
    logging: Any = transformers.logging
    verbosity = logging.get_verbosity()
    logging.set_verbosity(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield transformers
    except Exception as error:  # Each of its hundreds of models fails in its own way.
        raise NotBuiltError(" ".join(str(error).split())[:200].rstrip(".")) from None
    finally:
        logging.set_verbosity(verbosity)


def build(config: Json) -> Architecture:
    """The architecture that `from_pretrained` would build for a folder with this config."""
    with _transformers() as transformers, tempfile.TemporaryDirectory() as folder:
        import torch

        if config.get("model_type") not in transformers.CONFIG_MAPPING:
            raise ValueError(f"it does not know the model type {config.get('model_type')!r}")
        Path(folder, "config.json").write_text(json.dumps(config))
        loaded = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        settings = json.loads(loaded.to_json_string(use_diff=False))
        name = next(iter(config.get("architectures") or ()), "")
        if (kind := getattr(transformers, name, None)) is None:
            if "auto_map" in config:
                raise ValueError(f"{name or 'the model'} is defined by code of its own")
            # Older folders name classes that are gone. Their body is still the usual one.
            kind = transformers.MODEL_MAPPING[type(loaded)]
        with torch.device("meta"):
            # A config may ask for attention kernels that this machine lacks.
            model = kind._from_config(loaded, attn_implementation="eager")
        tensors = model.state_dict()
        modules = dict(model.named_modules(remove_duplicate=False))
        ends = [
            layer for layer in _ends(model) if type(layer) in (torch.nn.Embedding, torch.nn.Linear)
        ]
        return Architecture(
            settings={key: value for key, value in settings.items() if key != "_name_or_path"},
            shapes={name: tuple(tensor.shape) for name, tensor in tensors.items()},
            whole_numbers=frozenset(n for n, t in tensors.items() if not t.is_floating_point()),
            ends=frozenset(f"{name}.weight" for name, layer in modules.items() if layer in ends),
            counts_from_padding=any(
                "posit" in name and getattr(layer, "padding_idx", None) is not None
                for name, layer in modules.items()
            ),
        )


def _ends(model: Any) -> Iterator[Any]:
    """The layers that the model calls its input and output embeddings, where it names any."""
    for getter in (model.get_input_embeddings, model.get_output_embeddings):
        try:
            yield getter()
        except (NotImplementedError, AttributeError):
            continue


def auto_ids(folder: Path, texts: list[str]) -> list[list[int]]:
    """The IDs that AutoTokenizer gives for these texts, with nothing inserted."""
    with _transformers() as transformers:
        theirs = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        return [theirs.encode(text, add_special_tokens=False) for text in texts]
