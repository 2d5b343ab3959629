"""Finds all that depends on the vocabulary in a model, or refuses the model.

The *sizes* are the settings that count the tokenizer's tokens, and the *tables* are the tensors
with an entry for each token. No model is known by name:

1. The sizes are the settings with "vocab" in their name whose value fits the tokenizer.
2. transformers builds the model twice, the second time with larger sizes. What grew is a table.
3. A stored tensor is matched to one of those by its shape, and by its name only where another
   dimension is as long by chance. Names alone would not do: transformers renames as it loads.
4. The edited config is built too, and says how long each table must become.

Where transformers cannot build the model, as when it comes with code of its own, only the stored
shapes and the usual names are left to go by, and any doubt is refused.
"""

import re
from pathlib import Path
from typing import NamedTuple

from tokenry.base.errors import InputError, warn
from tokenry.editing.models import architecture, config as model_config, shards
from tokenry.editing.models.architecture import Architecture, NotBuiltError
from tokenry.editing.models.config import Json, Place, Roles
from tokenry.editing.models.embeddings import RowMap, rows_needed
from tokenry.tokenizer import Tokenizer

_GROWTH = 1024  # A multiple of any number that a model rounds its size up to.
_COUNTS_TOKENS = re.compile(r"vocab_size|^n_words$")
# Settings of tables that are indexed by a hash of several IDs, which no remapping can carry over.
_HASHES_IDS = re.compile(r"(gram|hash).*vocab")
# Names of tensors that may be as long as the vocabulary only by chance.
_IN_A_LAYER = re.compile(r"\.\d+\.|posit|wpe|token_type")
# The usual names of embeddings, output layers and their biases.
_PER_TOKEN = re.compile(
    r"word_embed|tok\w*_embed|embed_(tokens|in|out)|wte|shared\.|logits_bias|vocab_projector|proj_out"
    r"|(lm_head|predictions)\.(decoder\.)?(weight|bias)$|^output\."
    r"|(^|\.)embeddings?\.weight$"
)
# Types that count positions from the padding ID. A model that is built tells so itself.
_PADS_POSITIONS = re.compile("roberta|camembert|longformer|mpnet|xmod|luke|data2vec|esm|ibert")
_BY_HAND = "Save the tokenizer alone, and fit the model yourself with remap_embeddings."


class Table(NamedTuple):
    """A stored tensor that has an entry for each token along `axis`."""

    axis: int
    like: str | Place  # The built tensor, or else the size, that it must be as long as.


class Layout:
    """How the model of `config`, which is the content of `file`, depends on `tokenizer`."""

    def __init__(self, config: Json, tokenizer: Tokenizer, file: Path) -> None:
        self._config, self._file, self._tokenizer = config, file, tokenizer
        self._built: Architecture | None = None
        self._why_unbuilt = ""
        try:
            self._built = architecture.build(config)
        except NotBuiltError as error:
            self._why_unbuilt = f"transformers did not build the model ({error})"
        self._settings = self._built.settings if self._built else config
        self._numbers = model_config.numbers(self._settings)
        self._needed = rows_needed(tokenizer.spec)
        self._main, self._sizes = self._find_sizes()
        self.rows = self._sizes[self._main]
        self._axes = self._find_axes(self._built) if self._built else {}

    @property
    def is_built(self) -> bool:
        return self._built is not None

    @property
    def counts_from_padding(self) -> bool:
        """Whether the model numbers positions from its padding ID, as RoBERTa does."""
        if self._built:
            return self._built.counts_from_padding
        return bool(_PADS_POSITIONS.search(str(self._config.get("model_type"))))

    def _refusal(self, cause: str, remedy: str = _BY_HAND) -> InputError:
        unbuilt = f" {self._why_unbuilt}, so only its files tell." if self._why_unbuilt else ""
        return InputError(f"{self._file.parent} cannot be fitted: {cause}.{unbuilt} {remedy}")

    def _find_sizes(self) -> tuple[Place, dict[Place, int]]:
        """Where the size of the embeddings is set, and all sizes with that one."""
        counts = {p: n for p, n in self._numbers.items() if _COUNTS_TOKENS.search(p[-1])}
        fitting = {place: count for place, count in counts.items() if count >= self._needed}
        main = (*model_config.text_part(self._settings), "vocab_size")
        if main not in counts and fitting:
            main = min(fitting, key=fitting.__getitem__)
        if not counts:
            raise self._refusal("its config states no vocab_size")
        if main not in fitting:
            raise InputError(
                f"{self._file} has the vocab_size {counts.get(main, max(counts.values()))}, and "
                f"the tokenizer has {self._tokenizer.vocab_size:,} tokens. Name the model that it "
                "belongs to."
            )
        # A larger count is of something else, but for a variant such as "vocab_size_per_layer".
        sizes = {
            place: count
            for place, count in fitting.items()
            if count <= fitting[main]
            or (place[:-1] == main[:-1] and place[-1].startswith(main[-1]))
        }
        if fitting[main] < self._tokenizer.vocab_size:
            for place, count in counts.items():
                if count and place[:-1] == main[:-1] and place[-1].startswith(("add", "extra")):
                    raise self._refusal(
                        f"its last tokens are in a table of their own ({place[-1]})"
                    )
        return main, sizes

    def _find_axes(self, built: Architecture) -> dict[str, int]:
        """The built tensors that grow with the sizes, and the axis along which they do."""
        larger = {place: size + _GROWTH for place, size in self._sizes.items()}
        _, grown = self._rebuilt(
            *(model_config.resized(each, larger) for each in (self._config, self._settings))
        )
        axes = {}
        for name, shape in built.shapes.items():
            growth = [b - a for a, b in zip(shape, grown.shapes.get(name, ()), strict=False)]
            if [step for step in growth if step] == [_GROWTH]:
                axes[name] = growth.index(_GROWTH)
            elif grown.shapes.get(name) != shape:
                raise self._refusal(
                    f"{name} depends on the vocabulary, but has no row for each token"
                )
        if fixed := sorted(built.ends - axes.keys()):
            raise self._refusal(f"{fixed[0]} is for another vocabulary than the tokenizer's")
        return axes

    def _rebuilt(self, config: Json, settings: Json) -> tuple[Json, Architecture]:
        """A config that transformers reads as `settings`, and its model.

        That is `config`, with each part written out in which a default would hide a change.
        """
        before = dict(model_config.leaves(self._settings))
        changes = {p: v for p, v in model_config.leaves(settings) if before.get(p) != v}
        config = config | {p[0]: settings[p[0]] for p in _unstated(config, changes)}
        try:
            built = architecture.build(config)
        except NotBuiltError as error:
            raise self._refusal(
                f"transformers cannot build it for another vocabulary ({error})"
            ) from None
        after = dict(model_config.leaves(built.settings))
        if stuck := [place for place, value in changes.items() if after.get(place, value) != value]:
            raise self._refusal(f"transformers does not let its {'.'.join(stuck[0])} change")
        return config, built

    def tables(self, file: Path) -> dict[str, Table]:
        """The tables among the tensors of one safetensors file."""
        found = {}
        for name, stored in shards.listing(file).items():
            if not (table := self._table(name, stored)):
                continue
            found[name] = table
            if stored.type in shards.FLOATS:
                continue
            is_lookup = (
                table.like in self._built.whole_numbers if self._built else _IN_A_LAYER.search(name)
            )
            if not is_lookup or stored.type not in ("I32", "I64"):
                raise InputError(
                    f"{file}: {name} is quantized ({stored.type}). "
                    "Edit the model first, and quantize it afterwards."
                )
            if shards.read(file, name).max() >= self._needed // 2:
                raise self._refusal(
                    f"{name} seems to hold token IDs, and not only an entry for each"
                )
        return found

    def _table(self, name: str, stored: shards.Stored) -> Table | None:
        """What a stored tensor has to follow, or None if it does not depend on the vocabulary."""
        shape, built = stored.shape, self._built.shapes if self._built else {}
        # Its name may lack the model's prefix, or have one that the model lacks.
        same = [n for n in self._axes if f".{n}".endswith(f".{name}") or name.endswith(f".{n}")]
        if twins := [each for each in same if built[each] == shape]:
            return Table(self._axes[twins[0]], twins[0])
        if name in self._axes:
            kind = "quantized, or" if stored.type not in shards.FLOATS else "damaged, or"
            raise self._refusal(
                f"{name} has the shape {shape} where its config implies {built[name]}, so it is "
                f"{kind} of another model",
                "Edit the model as it was published, before any quantizing.",
            )
        if name in built:
            return None
        is_named, in_a_layer = _PER_TOKEN.search(name), _IN_A_LAYER.search(name)
        if alike := [each for each in self._axes if built[each] == shape]:
            twin = max(alike, key=lambda each: _likeness(name, each))
            rivals = [each for each in built if built[each] == shape and each not in self._axes]
            lead = _likeness(name, twin) - max((_likeness(name, r) for r in rivals), default=1)
            if lead > 0 or not self._by_chance(shape[self._axes[twin]]) or (is_named and lead == 0):
                return Table(self._axes[twin], twin)
            if lead < 0 or in_a_layer:
                return None
            if not rivals:
                return Table(self._axes[twin], twin)
            raise self._refusal(f"it is unclear whether {name} has a row for each token")
        # The built model has nothing like it, as with a head that its class leaves out.
        size = next(
            (place for place in (self._main, *self._sizes) if self._sizes[place] in shape), None
        )
        if size is None:
            if is_named and not built and shape and self._needed <= shape[0] < 2 * self.rows:
                raise self._refusal(f"{name} has {shape[0]:,} rows, and no setting says so")
            return None
        rows = self._sizes[size]
        if not is_named and self._by_chance(rows):
            return None
        if not is_named and in_a_layer and stored.type not in ("I32", "I64"):
            raise self._refusal(f"it is unclear whether {name} has a row for each token")
        return Table(shape.index(rows), size)

    def _by_chance(self, length: int) -> bool:
        """Whether some other dimension of the model is as long, so that a shape proves nothing."""
        others = (n for p, n in self._numbers.items() if not re.search("vocab|token_i", p[-1]))
        built = self._built.shapes if self._built else {}
        return length in others or any(
            length in shape for name, shape in built.items() if name not in self._axes
        )

    def rewritten(self, config: Json, rows: RowMap, roles: Roles, name: str) -> Json:
        """The content of the folder's config file `name`, with the new IDs and roles."""
        added = {token.id for token in self._tokenizer.spec.added_tokens}
        renumbering = model_config.Renumbering(
            rows, set(self._sizes.values()), added, str(self._file.parent / name)
        )
        # The old ID of a role that changes does not have to survive.
        cleared = model_config.with_roles(config, dict.fromkeys(roles))
        return model_config.with_roles(renumbering.apply(cleared), roles)

    def fitted(self, rows: RowMap, roles: Roles) -> tuple[Json, dict[str | Place, int]]:
        """The edited model's config, and the new length for each `Table.like`."""
        sizes = {place: rows.rows_after(size) for place, size in self._sizes.items()}
        for place, size in self._sizes.items():
            # A size that leaves out the last special tokens may do so on purpose.
            if rows.removes and size < min(self.rows, len(rows.id_map)):
                sizes[place] = int((rows.id_map[:size] >= 0).sum())
        config, settings = (
            model_config.resized(self.rewritten(each, rows, roles, self._file.name), sizes)
            for each in (self._config, self._settings)
        )
        self._check_ids_are_free(rows, sizes, settings)
        lengths: dict[str | Place, int] = dict(sizes.items())
        if not self._built:
            warn(
                f"{self._why_unbuilt}, so the tensors of {self._file.parent} were told by their "
                "shapes and names alone. Check that the copy loads."
            )
            return config, lengths
        config, built = self._rebuilt(config, settings)
        for name, shape in self._built.shapes.items():
            expected = list(shape)
            if name in self._axes and name in built.shapes:
                axis = self._axes[name]
                expected[axis] = lengths[name] = built.shapes[name][axis]
            if built.shapes.get(name) != tuple(expected):
                raise self._refusal(f"the new token IDs would change the shape of {name}")
        return config, lengths

    def _check_ids_are_free(self, rows: RowMap, sizes: dict[Place, int], settings: Json) -> None:
        """Refuses an edit that changes a number which the model computes with."""
        # A config may have such settings though none of its layers uses them.
        may_hash = not self._built or any(re.search("gram|hash", n) for n in self._built.shapes)
        if may_hash and (rows.removes or sizes != self._sizes):
            for place, value in self._numbers.items():
                if value and _HASHES_IDS.search(place[-1]):
                    raise self._refusal(
                        f"it looks up hashes of token IDs ({place[-1]}), which the edit changes",
                        "Only rename tokens, or add as many as it has spare rows.",
                    )
        padding = (*self._main[:-1], "pad_token_id")
        before, after = self._numbers.get(padding), model_config.numbers(settings).get(padding)
        if self.counts_from_padding and before != after:
            raise self._refusal(
                f"it counts positions from its padding ID, which would go from {before} to {after}",
                "Keep all tokens before that one.",
            )


def _unstated(config: Json, changes: dict[Place, object]) -> list[Place]:
    """The places at which `config` does not have these values."""
    stated = dict(model_config.leaves(config))
    return [place for place, value in changes.items() if stated.get(place, ...) != value]


def _likeness(a: str, b: str) -> int:
    """How many parts two names have in common at their ends."""
    pairs = zip(reversed(a.split(".")), reversed(b.split(".")), strict=False)
    return next(
        (n for n, (x, y) in enumerate(pairs) if x != y), min(a.count("."), b.count(".")) + 1
    )
