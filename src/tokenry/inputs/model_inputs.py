"""ModelInputs: a batch under the keys that transformers' models take.

The dict holds only what the caller asked for, so that `model(**inputs)` works. Beside it is the
`Call` that made it, from which the methods work out words, offsets and spans. This is the one file
here that calls `spans`.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

import numpy as np

from tokenry.base.errors import InputError
from tokenry.base.ragged import Ints
from tokenry.inputs import direct
from tokenry.inputs.call import Call, or_none
from tokenry.inputs.encoding import Encoding, sequence_among
from tokenry.inputs.grid import PADDING
from tokenry.spans import IGNORE, words
from tokenry.spans.context import Context, Runs
from tokenry.spans.labels import Alignment
from tokenry.spans.scores import Span, best_spans, tagged_spans


class ModelInputs(dict[str, Any]):
    """A dictionary of arrays for `model(**inputs)`, which knows where its tokens came from.

    `samples` has the number of the text that each row comes from. `truncated` has, for each text,
    the number of tokens that truncation removed. The methods on spans and words work on the second
    text of a pair, or on the only text, unless `sequence` says otherwise.
    """

    samples: Ints
    truncated: Ints
    _call: Call | None = None
    _contexts: dict[int, Context]

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(f"{key!r} is not among these inputs: {', '.join(self)}")
        return self[key]

    def __getstate__(self) -> dict[str, Any]:
        # A data loader's worker pickles every batch, which must not drag the tokenizer along.
        return {"samples": self.samples, "truncated": self.truncated}

    def __copy__(self) -> Self:
        twin = type(self)(self)
        vars(twin).update(vars(self))
        return twin

    def to(self, device: Any) -> Self:
        """Move the PyTorch tensors to a device."""
        if not any(hasattr(value, "to") for value in self.values()):
            raise InputError('Only tensors can move to a device. Pass return_tensors="pt".')
        self.update({key: value.to(device) for key, value in self.items() if hasattr(value, "to")})
        return self

    def encoding(self, row: int = 0) -> Encoding:
        """One row, with its tokens, offsets and look-ups."""
        return self._live_call().encoding(row)

    def word_ids(self, row: int = 0) -> list[int | None]:
        """The word of each token in a row, counted from the start of the whole text."""
        call = self._live_call()
        return or_none(call.cells.words[call.row(row)])

    def sequence_ids(self, row: int = 0) -> list[int | None]:
        """For each token in a row, 0 if it is from the text and 1 if it is from its pair."""
        call = self._live_call()
        return or_none(call.cells.kinds[call.row(row)])

    def align(
        self, spans: Sequence[Sequence[Sequence[Any]]], *, sequence: int | None = None
    ) -> Alignment:
        """Find spans in the rows. Each text has a list of (start, end) or (start, end, label)."""
        return Alignment(self._context(sequence), spans)

    def span_masks(
        self, *, whole_words: bool = True, sequence: int | None = None
    ) -> tuple[Any, Any]:
        """Two Boolean masks shaped like `input_ids`: where a span may start, and may end."""
        context = self._context(sequence)
        starts, ends = map(context.output.present, context.edge_cells(whole_words))
        return starts, ends

    def best_spans(
        self,
        start_scores: Any,
        end_scores: Any,
        *,
        top_k: int = 5,
        max_tokens: int = 30,
        whole_words: bool = True,
        sequence: int | None = None,
    ) -> list[list[Span]]:
        """Each text's distinct spans with the highest sum of start and end score, best first."""
        return best_spans(
            self._context(sequence),
            start_scores,
            end_scores,
            top_k=top_k,
            max_tokens=max_tokens,
            whole_words=whole_words,
        )

    def tagged_spans(
        self,
        scores: Any,
        labels: Mapping[int, str] | Sequence[str],
        *,
        whole_words: bool = True,
        sequence: int | None = None,
    ) -> list[list[Span]]:
        """Each text's entities in order, from a token classifier's logits and its BIO labels."""
        return tagged_spans(self._context(sequence), scores, labels, whole_words=whole_words)

    def token_labels(
        self,
        labels: Sequence[Sequence[int | str]],
        label_ids: Mapping[str, int] | None = None,
        *,
        every_token: bool = False,
        sequence: int | None = None,
    ) -> Any:
        """Put each word's label on its first token, or on every token, and -100 everywhere else."""
        return words.token_labels(self._context(sequence), labels, label_ids, every_token)

    def word_labels(self, labels: Any, *, sequence: int | None = None) -> list[list[Any]]:
        """For each word of each text, the label of its first token, or None if it has none."""
        return words.word_labels(self._context(sequence), labels)

    def missing_words(self, *, sequence: int | None = None) -> list[words.MissingWord]:
        """The words that yield no token, or whose first token was truncated."""
        return words.missing_words(self._context(sequence))

    def _live_call(self) -> Call:
        """The call that made these inputs, which a pickled copy no longer has."""
        if self._call is None:
            raise InputError(
                "Pickled inputs keep their arrays but not their texts. Call the tokenizer again."
            )
        return self._call

    def _context(self, sequence: int | None) -> Context:
        """What `spans` must know of one sequence, by default the last. It is made once."""
        call = self._live_call()
        count = len(call.texts)
        sequence = count - 1 if sequence is None else sequence_among(count, sequence)
        if sequence not in self._contexts:
            texts = call.texts[sequence]
            self._contexts[sequence] = Context(
                texts.items,
                texts.word_bounds,
                call.with_offsets(sequence, "char"),
                Runs(*call.grid.runs_of(sequence)),
                call.grid.bounds,
                output=call,
            )
        return self._contexts[sequence]


def assemble(call: Call, wanted: dict[str, object], *, single: bool) -> ModelInputs:
    """The `input_ids` of a call, and each other key that is true in `wanted`.

    As in transformers, None for the attention mask or the type IDs means what the model usually
    takes. If the call gave a `single` text and wants lists, each value is that text's row by
    itself.
    """
    if wanted["token_type_ids"] is None:
        wanted["token_type_ids"] = call.engine.template.has_type_ids
    if wanted["attention_mask"] is None:
        wanted["attention_mask"] = True
    keys = [key for key, asked in wanted.items() if asked]
    if arrays := direct.arrays(call, keys):
        inputs = ModelInputs({key: call.convert(array) for key, array in arrays.items()})
        count = len(arrays["input_ids"])
        inputs.samples, inputs.truncated = np.arange(count), np.zeros(count, dtype=np.int64)
    else:
        inputs = ModelInputs({key: call.present(each) for key, each in _cells(call, keys).items()})
        inputs.samples, inputs.truncated = call.grid.samples, call.grid.truncated
    if call.tensors is None:
        if "offset_mapping" in keys:
            inputs["offset_mapping"] = [list(map(tuple, row)) for row in inputs["offset_mapping"]]
        if single and "overflow_to_sample_mapping" not in keys:
            inputs.update({key: rows[0] for key, rows in inputs.items()})
    if "length" in keys:
        inputs["length"] = call.convert(call.grid.row_lengths.copy())
    if "overflow_to_sample_mapping" in keys:
        inputs["overflow_to_sample_mapping"] = call.convert(inputs.samples.copy())
    inputs._call, inputs._contexts = call, {}
    return inputs


def _cells(call: Call, keys: Collection[str]) -> dict[str, Ints]:
    """`input_ids` and those of `keys` that have a value for each token, from the call's Grid."""
    grid = call.grid
    places = grid.pool_places()
    cells = {"input_ids": grid.ids(places)}
    if "token_type_ids" in keys:
        cells["token_type_ids"] = grid.repeat_runs(grid.type_ids)
    if "attention_mask" in keys:
        cells["attention_mask"] = grid.repeat_runs(grid.kinds != PADDING)
    if "special_tokens_mask" in keys:
        cells["special_tokens_mask"] = grid.repeat_runs(grid.kinds < 0)
    if "offset_mapping" in keys:
        offsets = [rows.offsets for rows in grid.sequences]
        cells["offset_mapping"] = grid.gather(places, offsets, 0)
    if "labels" in keys:
        real = grid.repeat_runs(grid.kinds != PADDING)
        cells["labels"] = np.where(real, cells["input_ids"], IGNORE)
    return cells
