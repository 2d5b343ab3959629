"""Lints of a tokenizer against its model's embedding matrices.

Glitch tokens are ranked as in Land and Bartolo, "Fishing for Magikarp" (arXiv 2405.05417). A row
that training never reached is like the others that it never reached: with tied matrices it points
the same way, and in an input matrix of its own it is short, as weight decay has shrunk it.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenry.analysis.checking.findings import Found, lint
from tokenry.analysis.checking.subject import Subject
from tokenry.analysis.checking.weights import Embeddings
from tokenry.analysis.wording import all_named, counted, named, token_text
from tokenry.base.alphabet import ALPHABET, BYTE_TOKENS

Floats = NDArray[np.float64]

# The share of the vocabulary, in percent, that is offered as glitch candidates.
_PERCENTILE = 2
_BLOCK_ROWS = 4096


class Indicator(NamedTuple):
    """A measure of how well each row was trained, and the words that describe it in a finding."""

    values: Floats  # For each row. Low is suspicious.
    method: str


def _weights(subject: Subject) -> Embeddings:
    assert subject.weights is not None
    return subject.weights


def _by_row(matrix: NDArray[Any], measure: Callable[[Floats], Any]) -> NDArray[Any]:
    """`measure` of every row, taken in blocks so that no 64-bit copy of the matrix is made."""
    blocks = (matrix[at : at + _BLOCK_ROWS] for at in range(0, len(matrix), _BLOCK_ROWS))
    with np.errstate(invalid="ignore", over="ignore"):
        return np.concatenate([measure(block.astype(np.float64)) for block in blocks])


def _row_lengths(matrix: NDArray[Any]) -> Floats:
    return _by_row(matrix, lambda block: np.linalg.norm(block, axis=1))


@lint("ids-beyond-embeddings", "error")
def _ids_beyond_embeddings(subject: Subject) -> Iterator[Found]:
    tok, weights = subject.tok, subject.weights
    if weights is not None:
        rows: object = len(weights.input)
        source = f"{weights.name} has {counted(len(weights.input), 'row')}"
    else:
        rows = subject.spec.stored.get("model_vocab_size")
        source = f"vocab_size in config.json is {rows}"
    if isinstance(rows, int) and 0 < rows < tok.vocab_size:
        ids = [id for id in range(rows, tok.vocab_size) if tok.id_to_token(id) is not None]
        yield Found(
            f"The model has no embedding for {counted(len(ids), 'token')}: {source}, and the "
            f"tokenizer needs {tok.vocab_size:,}. Such an ID crashes the model.",
            all_named(tok, ids),
            f"Resize the embeddings to {tok.vocab_size:,} rows and train the new ones, or use the "
            "model's own tokenizer.",
            {"rows": rows, "ids": ids},
        )


@lint("embeddings-not-finite", "error", needs="weights")
def _embeddings_not_finite(subject: Subject) -> Iterator[Found]:
    weights = _weights(subject)
    for which, matrix in (("input", weights.input), ("output", weights.output)):
        if matrix is None:
            continue
        finite = _by_row(matrix, lambda block: np.isfinite(block).all(axis=1))
        if ids := np.flatnonzero(~finite).tolist():
            yield Found(
                f"The {which} matrix holds NaN or infinity in {counted(len(ids), 'row')}.",
                all_named(subject.tok, ids),
                "Go back to an earlier checkpoint, or set those rows to the mean of the others.",
                {"matrix": which, "ids": ids},
            )


def _untrained_rows(subject: Subject) -> tuple[list[int], str]:
    """Rows that no text can have reached, and what they are."""
    tok, rows = subject.tok, len(_weights(subject).input)
    # The best evidence comes first. The bytes F5 to FF never occur in UTF-8.
    names = ALPHABET if subject.spec.is_byte_level else BYTE_TOKENS
    of_bytes = subject.spec.is_byte_level or subject.spec.model.byte_fallback
    unused = ("unused", "reserved")
    choices: dict[str, Iterable[int | None]] = {
        "the bytes F5 to FF": [tok.token_to_id(name) for name in names[0xF5:] if of_bytes],
        "the reserved tokens": [
            id
            for id, token in enumerate(subject.engine.tokens)
            if token and token[0] in "[<" and any(word in token for word in unused)
        ],
        "those beyond the vocabulary": range(tok.vocab_size, rows),
        "the unreachable tokens": subject.unreachable,
    }
    for what, ids in choices.items():
        if present := [id for id in ids if id is not None and id < rows]:
            return present, what
    return [], ""


def _indicator(subject: Subject) -> Indicator:
    """The measure that suits the model, by whether its matrices are tied."""
    weights = _weights(subject)
    matrix = weights.input
    if weights.output is not None:
        return Indicator(_row_lengths(matrix), "the length of their input rows")
    ids, what = _untrained_rows(subject)
    target = matrix[ids].astype(np.float64).mean(axis=0) if ids else None
    method = f"the angle between their rows and untrained ones ({what})"
    if target is None or not np.isfinite(target).all() or not target.any():
        # What untrained rows share is the drift that all rows share.
        blocks = range(0, len(matrix), _BLOCK_ROWS)
        parts = (np.nan_to_num(matrix[at : at + _BLOCK_ROWS].astype(np.float32)) for at in blocks)
        target = np.sum([part.sum(axis=0, dtype=np.float64) for part in parts], axis=0)
        method = "the angle between their rows and the mean row (none is known to be untrained)"
    direction = target / (np.linalg.norm(target) or 1)

    def distance(block: Floats) -> Floats:
        """The cosine distance from `direction`. A row of zeros counts as untrained."""
        lengths = np.linalg.norm(block, axis=1)
        return np.where(lengths == 0, 0, 1 - block @ direction / np.where(lengths == 0, 1, lengths))

    return Indicator(_by_row(matrix, distance), method)


def _ordinary(subject: Subject, values: Floats) -> NDArray[np.int64]:
    """The tokens that text can give, and that have a sound row."""
    ids = np.setdiff1d(np.fromiter(subject.ordinary, np.int64), subject.unreachable)
    ids = ids[ids < len(values)].astype(np.int64)
    sound: NDArray[np.int64] = ids[np.isfinite(values[ids])]
    return sound


@lint("glitch-candidates", "note", needs="weights")
def _glitch_candidates(subject: Subject) -> Iterator[Found]:
    tok, (values, method) = subject.tok, _indicator(subject)
    ids = _ordinary(subject, values)
    if not len(ids):
        return
    # Single bytes are rare by nature, and would crowd out the tokens that were learned in vain.
    low = ids[values[ids] <= np.percentile(values[ids], _PERCENTILE)]
    ranked = low[np.argsort(values[low], kind="stable")].tolist()
    ranked = [id for id in ranked if len(subject.ordinary[id].encode()) > 1]
    if ranked:
        yield Found(
            f"The lowest {_PERCENTILE}% of tokens ({len(ranked):,}) by {method}, worst first. They "
            "are only candidates: the model may misread them, or fail to repeat them.",
            all_named(tok, ranked, 12),
            "Ask the model to repeat each one. Keep those that it cannot out of its input, or "
            "train on text that has them.",
            {
                "candidates": [
                    {"id": id, "text": token_text(tok, id), "indicator": float(values[id])}
                    for id in ranked
                ]
            },
        )


@lint("untrained-marker", "warning", needs="weights")
def _untrained_marker(subject: Subject) -> Iterator[Found]:
    tok, chat = subject.tok, subject.chat_format and subject.chat_format.turns(4)
    used = {*(chat.ids if chat else ()), *subject.engine.opening, *subject.engine.closing}
    added = {token.id for token in subject.spec.added_tokens}
    matrix = _weights(subject).input
    if not (markers := sorted(id for id in used & added if id < len(matrix))):
        return
    # Two rows count as the same within a hundredth of a usual row's length.
    near = float(np.nanmedian(_row_lengths(matrix))) / 100
    reference = [id for id in _untrained_rows(subject)[0] if id not in markers]
    blank = [np.zeros(matrix.shape[1]), *matrix[reference[:256]].astype(np.float64)]
    rows = {id: matrix[id].astype(np.float64) for id in markers}
    ids = [id for id, row in rows.items() if np.linalg.norm(blank - row, axis=1).min() <= near]
    if ids:
        yield Found(
            "The templates use special tokens whose embeddings look untrained: each is almost "
            "zero, or the same as that of an unused token. This is usual in a base model.",
            ", ".join(named(tok, id) for id in ids),
            "Use the instruction-tuned model, or train the embeddings too when you fine-tune.",
            {"ids": ids},
        )
