"""Writes a transformers model folder that fits an edited tokenizer.

The copy has remapped weights, rewritten configs and the new tokenizer, and appears whole or not at
all. Weights are read as safetensors, one shard at a time, and the model is never built. So any
architecture works, as long as the tensors with an entry for each token can be told by their shapes
and names.
"""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tokenry.base import extras, files, guard
from tokenry.base.errors import FormatError, InputError, NotFoundError, warn
from tokenry.editing.models import config as model_config, embeddings
from tokenry.editing.models.config import Json
from tokenry.engine import engine_of
from tokenry.formats.folder import SIDE_FILES, TEMPLATE_FOLDER, VOCABULARIES
from tokenry.tokenizer import Tokenizer, load

if TYPE_CHECKING:
    from tokenry.editing.result import Edit

_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"
_CONFIG, _GENERATION = "config.json", "generation_config.json"
_TOKENIZER_FILES = (*SIDE_FILES, *(name for names in VOCABULARIES for name in names))
# Files with these endings are copied as they are. Others may be weights in another format.
_SETTINGS = (".json", ".md", ".txt", ".py", ".jinja", ".yaml", "")
# Names of tensors that may be as long as the vocabulary only by chance.
_IN_A_LAYER = re.compile(r"\.\d+\.|posit|wpe|token_type")
# The usual names of embeddings, output layers and their biases.
_PER_TOKEN = re.compile(
    r"word_embed|tok\w*_embed|embed_(tokens|in|out)|wte|shared\.|logits_bias|vocab_projector|proj_out"
    r"|(lm_head|predictions)\.(decoder\.)?(weight|bias)$|^output\."
    r"|(^|\.)embeddings?\.weight$"
)
# These count positions from the padding ID, so another ID would shift every position.
_PADS_POSITIONS = re.compile("roberta|camembert|longformer|mpnet|xmod|luke|data2vec|esm|ibert")


class ModelFolder:
    """The folder of a model that belongs to `tokenizer`.

    Making one checks all that can be checked before the edit, so that long work is not wasted.
    """

    def __init__(self, folder: files.StrPath, tokenizer: Tokenizer) -> None:
        self._library = extras.require("safetensors", extra="weights", purpose="Editing a model")
        extras.require("ml_dtypes", extra="weights", purpose="Editing a model")  # For bfloat16.
        self._folder, self._engine = Path(files.path_of(folder)), engine_of(tokenizer)
        if not (self._folder / _CONFIG).is_file():
            raise NotFoundError(
                f"{folder} is not a model's folder, since it has no {_CONFIG}. For a model on the "
                f"hub, run `hf download NAME --local-dir FOLDER` first."
            )
        for file in self._folder.rglob("*"):
            guard.reads(str(file.absolute()), str(file))
        self._config = self._json(_CONFIG)
        rows = model_config.text_part(self._config).get("vocab_size")
        if type(rows) is not int or rows < tokenizer.vocab_size:
            raise InputError(
                f"{self._folder / _CONFIG} has the vocab_size {rows}, and the tokenizer has "
                f"{tokenizer.vocab_size:,} tokens. Name the model that it belongs to."
            )
        self._rows = rows
        self._check_own_tokenizer()
        self._index = None if (self._folder / _WEIGHTS).is_file() else self._read_index()
        shards = sorted(set(self._index["weight_map"].values())) if self._index else [_WEIGHTS]
        self._axes = {shard: self._token_axes(shard) for shard in shards}
        if not any(self._axes.values()):
            raise InputError(f"No tensor in {folder} has a row for each of {rows:,} tokens.")

    def check_target(self, path: files.StrPath, *, force: bool) -> None:
        """Refuse a `path` that the copy may not be written to."""
        target = Path(files.path_of(path))
        if target.resolve().is_relative_to(self._folder.resolve()):
            raise InputError(f"{path} is in the original model's folder. Name another to write.")
        for name in (_CONFIG, "tokenizer.json", *self._axes):
            files.check_output(target / name, force=force)
        if self._index and (target / _WEIGHTS).exists():
            raise InputError(f"{target / _WEIGHTS} would hide the new shards. Name another folder.")

    def write(self, edit: "Edit", path: files.StrPath, *, force: bool) -> None:
        """Write the copy that fits `edit` to the folder `path`."""
        self.check_target(path, force=force)
        if len(edit.masked_ids):
            raise InputError(
                "transformers cannot encode without residues, so no model folder can hold this "
                "edit. Keep the model as it is, save the tokenizer as tokenry, and mask the IDs."
            )
        if edit.report.added and self._config.get("model_type") == "whisper":
            warn(
                "transformers takes every Whisper ID after <|notimestamps|> for a timestamp, the "
                "new ones too, so decode with a generation loop of your own."
            )
        with files.new_folder(path, force=force) as draft:
            for name, config in self._configs(edit):
                _write_json(draft / name, config)
            edit.tokenizer.save(draft, "hf")
            self._write_weights(edit, draft)
            self._copy_settings(draft)

    def _json(self, name: str) -> Json:
        """The object in one of the folder's JSON files."""
        file = self._folder / name
        with files.storage_errors("read", file):
            try:
                content = json.loads(file.read_bytes())
            except ValueError as error:
                raise FormatError(f"{file} is not JSON: {error}. Download it again.") from None
        if not isinstance(content, dict):
            raise FormatError(f"{file} must hold a JSON object. Download it again.")
        return content

    def _check_own_tokenizer(self) -> None:
        """Refuse a model whose own tokenizer gives some ID to another token, or has more tokens."""
        if not (self._folder / "tokenizer.json").is_file():
            return
        theirs, ours = engine_of(load(self._folder)).tokens, self._engine.tokens
        for id, (a, b) in enumerate(zip(theirs, ours, strict=False)):
            if a != b and None not in (a, b):
                raise InputError(
                    f"ID {id} is {a!r} in {self._folder}, but {b!r} in "
                    f"{self._engine.name}. Edit the model's own tokenizer."
                )
        if len(theirs) > len(ours):
            raise InputError(
                f"{self._folder} has {len(theirs):,} tokens, but {self._engine.name} "
                f"only {len(ours):,}. Edit the model's own tokenizer."
            )

    def _read_index(self) -> Json:
        """The index of sharded weights. It may name only files in the folder itself."""
        if not (self._folder / _INDEX).is_file():
            raise NotFoundError(
                f"{self._folder} has no {_WEIGHTS} and no {_INDEX}. Load the model in transformers "
                "and call save_pretrained, which writes safetensors."
            )
        index = self._json(_INDEX)
        shards = index.get("weight_map")
        if not isinstance(shards, dict) or not all(
            isinstance(name, str) and name == Path(name).name for name in shards.values()
        ):
            raise FormatError(f"{self._folder / _INDEX}: weight_map must name files beside it.")
        return index

    @contextmanager
    def _open(self, shard: str) -> Iterator[Any]:
        """A shard's tensors, which are read on demand."""
        file = self._folder / shard
        try:
            with files.storage_errors("read", file), self._library.safe_open(file, "np") as tensors:
                yield tensors
        except self._library.SafetensorError as error:
            raise FormatError(f"{file} is damaged ({error}). Download it again.") from None

    def _token_axes(self, shard: str) -> dict[str, int]:
        """The tensors with an entry for each token, and the axis along which those lie."""
        settings = model_config.text_part(self._config)
        # If another dimension equals the vocabulary's size, a shape proves nothing, and only names
        # count.
        is_ambiguous = any(v == self._rows and "vocab" not in k for k, v in settings.items())
        axes = {}
        with self._open(shard) as tensors:
            for name in tensors.keys():  # noqa: SIM118
                tensor = tensors.get_slice(name)
                shape, named = tensor.get_shape(), _PER_TOKEN.search(name)
                if self._rows in shape and (
                    named or not (is_ambiguous or _IN_A_LAYER.search(name))
                ):
                    if tensor.get_dtype() not in ("F64", "F32", "F16", "BF16"):
                        raise InputError(
                            f"{self._folder / shard}: {name} is quantized ({tensor.get_dtype()}). "
                            "Edit the model first, and quantize it afterwards."
                        )
                    axes[name] = shape.index(self._rows)
        return axes

    def _configs(self, edit: "Edit") -> Iterator[tuple[str, Json]]:
        """The name and the new content of each config file."""
        old, new = self._engine, engine_of(edit.tokenizer)
        moved = {role: int(edit.id_map[id]) for role, id in old.roles.items()}
        roles: dict[str, Any] = {
            role: new.roles.get(role)
            for role in sorted({*moved, *new.roles})
            if moved.get(role) != new.roles.get(role)
        }
        if _PADS_POSITIONS.search(str(self._config.get("model_type"))):
            roles.pop("pad", None)
        rows = embeddings.rows_after(self._rows, edit.id_map, new.vocab_size)
        for name in (_CONFIG, _GENERATION):
            if (self._folder / name).is_file():
                config = model_config.resized(self._json(name), self._rows, rows)
                config = model_config.renumbered(config, edit.id_map, str(self._folder / name))
                # Generation stops at all of them. A model's own code may expect one ID.
                stops = "eos" in roles and name == _GENERATION and len(new.stop_ids) > 1
                changed = roles | {"eos": list(new.stop_ids)} if stops else roles
                yield name, model_config.with_roles(config, changed)

    def _write_weights(self, edit: "Edit", draft: Path) -> None:
        """Write or copy each shard, and then the index with its totals corrected."""
        from safetensors.numpy import save_file

        grown = {"total_size": 0, "total_parameters": 0}
        for shard, axes in self._axes.items():
            if not axes or not (edit.report.added or (edit.id_map < 0).any()):
                shutil.copyfile(self._folder / shard, draft / shard)
                continue
            with self._open(shard) as stored:
                metadata, names = stored.metadata(), stored.keys()
                try:
                    tensors = {name: stored.get_tensor(name) for name in names}
                except (AttributeError, TypeError) as error:
                    raise InputError(
                        f"{self._folder / shard} is quantized ({error}). "
                        "Edit the model first, and quantize it afterwards."
                    ) from None
            for name, axis in axes.items():
                old = tensors[name]
                new = edit.remap_embeddings(np.moveaxis(old, axis, 0))
                tensors[name] = np.ascontiguousarray(np.moveaxis(new, 0, axis))
                grown["total_size"] += new.nbytes - old.nbytes
                grown["total_parameters"] += new.size - old.size
            try:
                save_file(tensors, draft / shard, metadata)
            except self._library.SafetensorError as error:
                raise OSError(str(error)) from None
            shutil.copymode(draft / _CONFIG, draft / shard)  # The library's file is private.
        if self._index:
            totals = self._index.get("metadata") or {}
            totals = totals | {key: totals[key] + grown[key] for key in grown if key in totals}
            _write_json(draft / _INDEX, self._index | {"metadata": totals})

    def _copy_settings(self, draft: Path) -> None:
        """Copy the remaining files, but for other forms of the tokenizer or the weights.

        Those would still have the old IDs.
        """
        left_out = []
        for root, folders, names in os.walk(self._folder):
            folders[:] = [f for f in folders if f[0] != "." and f != TEMPLATE_FOLDER]
            for file in sorted(Path(root, name) for name in names if name[0] != "."):
                name = file.relative_to(self._folder)
                if (draft / name).exists():
                    continue
                # A sentence-transformers pooling layer has a config.json of its own, with no IDs in
                # it.
                is_nested_config = file.name == _CONFIG and "Pooling" in root
                if not is_nested_config and any(
                    fnmatchcase(file.name, p) for p in _TOKENIZER_FILES
                ):
                    continue
                if file.suffix in _SETTINGS and not file.name.endswith(".index.json"):
                    (draft / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(file, draft / name)
                else:
                    left_out.append(name.as_posix())
        if left_out:
            warn(
                f"Not copied from {self._folder}, as they may hold the old vocabulary: "
                f"{', '.join(left_out)}."
            )


def _write_json(file: Path, content: Json) -> None:
    file.write_text(json.dumps(content, indent=2) + "\n", "utf-8")
