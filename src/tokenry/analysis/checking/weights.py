"""Reads a model's embedding matrices, and nothing else of it, from safetensors files.

The matrices are found by the names that the common architectures give them. Of a model in shards,
only the shards that hold them are read or downloaded.
"""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenry.base.errors import FormatError, InputTypeError, NotFoundError, StorageError
from tokenry.base.extras import require
from tokenry.base.files import storage_errors
from tokenry.formats.fields import parse

_INPUT = re.compile(
    r"(^|\.)(embed_tokens|wte|word_embeddings|tok_embeddings|embed_in|shared|token_embedding"
    r"|embeddings?)\.weight$"
)
_OUTPUT = re.compile(r"(^|\.)(lm_head|embed_out|output_layer)\.weight$|^output\.weight$")
_INDEX = "model.safetensors.index.json"
_FLOATS = ("F64", "F32", "F16", "BF16")


@dataclass(frozen=True, eq=False)
class Embeddings:
    """Matrices with a row for each ID, in the type that they are stored in."""

    name: str  # Of the input matrix.
    input: NDArray[Any]
    output: NDArray[Any] | None  # None if it is the input matrix, or the model has none.


def read_embeddings(source: str | os.PathLike[str]) -> Embeddings:
    """The matrices in a safetensors file, a folder of them, or a repository on the hub."""
    if not isinstance(source, str | os.PathLike):
        raise InputTypeError(
            f"weights names a safetensors file, a folder or a hub ID, not {type(source).__name__}."
        )
    name = os.fsdecode(source)
    homes = {key: file for file in _files(name) for key in _keys(file)}
    # Where several names match, the shortest is taken for the main model's.
    inputs, outputs = (sorted(filter(kind.search, homes), key=len) for kind in (_INPUT, _OUTPUT))
    if not inputs and not outputs:
        raise FormatError(
            f"{name} has no embedding matrix under a known name, such as embed_tokens.weight, "
            "wte.weight or word_embeddings.weight. Name the whole model, not an adapter or a shard."
        )
    # Tied weights may be stored under the name of either.
    first, *others = [*inputs[:1], *outputs[:1]]
    matrix = _tensor(homes[first], first)
    output = _tensor(homes[others[0]], others[0]) if others else None
    tied = output is None or np.array_equal(output.view(np.uint8), matrix.view(np.uint8))
    return Embeddings(first, matrix, None if tied else output)


def _files(name: str) -> list[str]:
    """The local safetensors files that may hold the matrices."""
    path = Path(name).expanduser()
    if path.is_file():
        if not path.name.endswith(".index.json"):
            return [str(path)]
        return _shards(path, lambda shard: str(path.parent / shard))
    if path.is_dir():
        if (path / _INDEX).is_file():
            return _shards(path / _INDEX, lambda shard: str(path / shard))
        if files := sorted(map(str, path.glob("[!.]*.safetensors"))):
            return files
        raise NotFoundError(f"{name} holds no .safetensors file. Name the model's own folder.")
    if name.endswith(".safetensors") or not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name, re.ASCII):
        raise NotFoundError(f"There is no file or folder {name!r}. Give a path or a hub ID.")
    return _download(name)


def _shards(index: Path, locate: Callable[[str], str]) -> list[str]:
    """The shards that an index names for the matrices. `locate` gives a shard's path."""
    with storage_errors("read", index):
        table = parse(index.read_bytes(), str(index)).child("weight_map")
    wanted = [key for key in table.values if _INPUT.search(key) or _OUTPUT.search(key)]
    return list(map(locate, dict.fromkeys(table.get(key, str) for key in wanted)))


def _download(repo: str) -> list[str]:
    """The hub's one file of weights, or else the shards that are needed."""
    from huggingface_hub import errors, hf_hub_download

    try:
        try:
            return [hf_hub_download(repo, "model.safetensors")]
        except errors.EntryNotFoundError:
            index = hf_hub_download(repo, _INDEX)
        return _shards(Path(index), lambda shard: hf_hub_download(repo, shard))
    except Exception as error:  # The HTTP library, and so its errors, varies with the version.
        reason = str(error).strip().partition("\n")[0][:200]
        raise StorageError(
            f"{repo!r} is not a file or a folder, and the hub gave no safetensors for it "
            f"({reason}). Check the spelling, or download the model and name its folder."
        ) from error


def _open(file: str) -> Any:
    """A context manager for the tensors of one file, which reads each only when asked."""
    purpose = "Reading a model's weights"
    require("ml_dtypes", extra="weights", purpose=purpose)  # Teaches NumPy bfloat16.
    safetensors = require("safetensors", extra="weights", purpose=purpose)
    try:
        with storage_errors("read", file):
            return safetensors.safe_open(file, "np")
    except safetensors.SafetensorError as error:
        raise FormatError(
            f"{file} is not a whole safetensors file ({error}). If it is one of Git LFS's pointers "
            "or was cut short, download it again."
        ) from None


def _keys(file: str) -> list[str]:
    with _open(file) as tensors:
        return list(tensors.keys())


def _tensor(file: str, key: str) -> NDArray[Any]:
    """One matrix. A quantized one is refused, since its numbers are not the embeddings."""
    with _open(file) as tensors:
        stored = tensors.get_slice(key)
        shape, kind = stored.get_shape(), stored.get_dtype()
        if len(shape) != 2 or not all(shape) or kind not in _FLOATS:
            raise FormatError(
                f"{file}: {key} is {kind} of shape {shape}, where a matrix of floats should be. "
                "Name the model's weights from before quantization."
            )
        matrix: NDArray[Any] = tensors.get_tensor(key)
        return matrix
