"""`prune` removes the tokens that a corpus needs least, and keeps the order of the rest.

Text that could be encoded before still can be. Tokens with a status of their own are protected, and
so are the base symbols that all others can be spelled in. The rest go rarest first:

- A BPE loses only leaves: tokens that no remaining token is formed from. So "ug" stays for as long
  as "hug" does, however rare it is by itself, and every token that is left can still be formed.
- Other models can lose any token, and do so in a few rounds.

In both, the uses of a removed token pass to the tokens that now spell it, which makes them less
likely to go next.
"""

import heapq
from dataclasses import replace
from typing import Literal, assert_never

import numpy as np
from numpy.typing import NDArray

from tokenry import spec as s
from tokenry.base import guard
from tokenry.base.alphabet import MARKER
from tokenry.base.checks import check_choice, whole_number
from tokenry.base.errors import InputError
from tokenry.corpus import CorpusSource, Reader, reader_of
from tokenry.editing import residues, scoring, trees, vocabulary
from tokenry.editing.result import Edit
from tokenry.editing.usage import token_counts
from tokenry.editing.vocabulary import Ids
from tokenry.engine import engine_of
from tokenry.engine.parts import model_rows
from tokenry.spec.whole_words import MARK
from tokenry.tokenizer import Tokenizer

Mask = NDArray[np.bool_]

_ROUNDS = 4  # For models without merges. Each round compiles the smaller model once.


@guard.guarded()
def prune(
    tokenizer: Tokenizer,
    corpus: CorpusSource,
    *,
    vocab_size: int | None = None,
    method: Literal["frequency", "residues"] = "frequency",
    max_survival: float = 0.05,
    max_entropy: float = 3.5,
    min_formed: int = 1,
    ascii_only: bool = True,
    field: str | None = None,
    lines: bool = False,
    threads: int | None = None,
) -> Edit:
    """Shrink to `vocab_size` tokens, or with `method="residues"` stop giving merge residues.

    A residue was formed at least `min_formed` times, survived at most the share `max_survival` of
    those, and has neighbours with an entropy of at most `max_entropy` bits on one side. With
    `ascii_only`, it consists of ASCII letters, perhaps after a space.

    >>> gpt2 = tokenry.load("openai-community/gpt2")
    >>> tokenry.prune(gpt2, ["Hello world"], vocab_size=300).tokenizer.count("Hello world")
    2
    """
    vocabulary.refuse_unless_subword(engine_of(tokenizer), "prune")
    check_choice("method", method, ("frequency", "residues"))
    if (vocab_size is None) != (method == "residues"):
        raise InputError(
            "Give the size to prune to with --vocab-size (vocab_size=)."
            if vocab_size is None
            else "Removing residues keeps every ID, so it takes no vocabulary size."
        )
    thresholds = (max_survival, max_entropy, min_formed, ascii_only)
    if vocab_size is not None and thresholds != (0.05, 3.5, 1, True):  # The defaults.
        raise InputError(
            "max_survival, max_entropy, min_formed and ascii_only say what a residue is. Leave "
            'them out, or use --method residues (method="residues").'
        )
    documents = reader_of(corpus, field=field, lines=lines, parts=True)
    if vocab_size is None:
        return residues.remove(tokenizer, documents, residues.Thresholds(*thresholds), threads)
    size = whole_number("vocab_size", vocab_size, least=1, most=s.MAX_ID)
    return _shrink(tokenizer, documents, size, threads)


def _shrink(tokenizer: Tokenizer, corpus: Reader, size: int, threads: int | None) -> Edit:
    """The edit that leaves exactly `size` tokens."""
    engine, spec = engine_of(tokenizer), tokenizer.spec
    model = spec.model
    protected = np.zeros(engine.vocab_size, np.bool_)
    protected[[*vocabulary.named_ids(spec), *_base_symbols(model)]] = True
    alive = protected | [token is not None for token in engine.tokens]
    match model:
        case s.BPE():
            pairs = trees.parents(model, len(alive))
            edges = _edges(model, pairs)
            protected[_looked_up_words(model)] = True
            protected = _with_ancestors(protected, edges)
            _check_size(engine.name, alive, protected, size)
            counts = token_counts(engine, corpus, threads)
            if not model.ignore_merges:  # Nothing gives these, so they go first.
                counts[(pairs == trees.NO_PARENT).all(axis=1) & ~protected] = -1
            excess = int(alive.sum()) - size
            alive[_rarest_leaves(pairs, edges, counts, alive & ~protected, excess)] = False
        case s.Unigram() | s.WordPiece() | s.WordLevel():
            _check_size(engine.name, alive, protected, size)
            _drop_rarest(model, token_counts(engine, corpus, threads), alive, protected, size)
        case _:
            assert_never(model)
    id_map = _id_map(alive)
    spec = vocabulary.renumbered(spec, id_map)
    if isinstance(spec.model, s.Unigram):
        spec = replace(spec, model=scoring.with_unknown_score(spec.model))
    return Edit(tokenizer, spec, id_map=id_map)


def _check_size(name: str, alive: Mask, protected: Mask, size: int) -> None:
    """Refuse a size that pruning cannot reach. It is called before the corpus is read."""
    if size > (count := int(alive.sum())):
        raise InputError(
            f"{name} has {count:,} tokens, so it cannot be pruned to {size:,}. Use extend."
        )
    if size < (least := int(protected.sum())):
        raise InputError(
            f"{name} needs {least:,} tokens for its base symbols and its special and added tokens, "
            f"so it cannot be pruned to {size:,}. Choose {least:,} or more."
        )


def _id_map(alive: Mask) -> Ids:
    """The new ID of each token, with -1 for one that is not alive."""
    return np.where(alive, np.cumsum(alive) - 1, -1)


def _base_symbols(model: s.Model) -> list[int]:
    """The IDs of single characters, of added words, and of tokens that nothing else can spell."""
    prefix, suffix, tokens = model.prefix, model.suffix, vocabulary.token_ids(model)
    tokens.pop("", None)  # An empty token spells nothing.
    # The characters that have a token for the inside of a word.
    inner = {token[-1] for token in tokens if token[:-1] == prefix}
    spellable = model.byte_fallback or bool(isinstance(model, s.BPE) and (prefix or suffix))

    # Some WordPiece vocabularies mark the first token of a word, not the later ones.
    opening = MARKER if isinstance(model, s.WordPiece) and not prefix else ""

    def is_base(token: str) -> bool:
        body = token.removeprefix(prefix or opening).removesuffix(suffix)
        if len(body) <= 1 or MARK in body:
            return True
        first = token[: len(token.removesuffix(suffix)) - len(body) + 1]  # With its prefix.
        return not (spellable or (first in tokens and inner.issuperset(body[1:])))

    return [id for token, id in tokens.items() if is_base(token)]


def _looked_up_words(model: s.BPE) -> list[int]:
    """The entries that `add_tokens` makes: found as a whole piece, and the result of no merge."""
    if not model.ignore_merges or model.merges is None:
        return []
    merged = {vocabulary.merged(model, *pair) for pair in model.merges}
    return [id for id, token in enumerate(model.tokens) if token and token not in merged]


def _edges(model: s.BPE, pairs: Ids) -> Ids:
    """A row (token, parent) for each token that another is formed from."""
    if model.prefix or model.suffix:  # Which merge forms a token is not known, so all count.
        ids = vocabulary.token_ids(model)
        found = [
            (ids[vocabulary.merged(model, *pair)], ids[part])
            for pair in model.merges or ()
            for part in pair
        ]
        return np.array(found, np.int64).reshape(-1, 2)
    tokens, sides = np.nonzero(pairs != trees.NO_PARENT)
    return np.stack([tokens, pairs[tokens, sides]], axis=1)


def _with_ancestors(chosen: Mask, edges: Ids) -> Mask:
    """The chosen tokens, with all that they are formed from."""
    chosen = chosen.copy()
    while not chosen[needed := edges[chosen[edges[:, 0]], 1]].all():
        chosen[needed] = True
    return chosen


def _rarest_leaves(pairs: Ids, edges: Ids, counts: Ids, removable: Mask, wanted: int) -> list[int]:
    """The `wanted` IDs to remove: the rarest leaf, again and again, as parents become leaves.

    Of equally rare tokens the highest ID goes first, which is why the heap holds IDs negated.
    """
    # Sorted, the parents of `id` are in the rows `starts[id]:starts[id + 1]`.
    edges = edges[np.argsort(edges[:, 0], kind="stable")]
    starts = np.searchsorted(edges[:, 0], np.arange(len(pairs) + 1)).tolist()
    children = np.bincount(edges[:, 1], minlength=len(pairs))
    leaves = np.flatnonzero(removable & (children == 0))
    heap = list(zip(counts[leaves].tolist(), (-leaves).tolist(), strict=True))
    heapq.heapify(heap)
    # The loop reads one value at a time, for which lists are much faster than arrays.
    uses, waiting, may_go = [*counts.tolist(), 0], children.tolist(), removable.tolist()
    needs, (lefts, rights) = edges[:, 1].tolist(), pairs.T.tolist()
    removed = []
    for _ in range(wanted):
        count, id = heapq.heappop(heap)
        removed.append(id := -id)
        if count > 0:
            uses[lefts[id]] += count  # NO_PARENT's share goes to the spare last place.
            uses[rights[id]] += count
        for parent in needs[starts[id] : starts[id + 1]]:
            waiting[parent] -= 1
            if not waiting[parent] and may_go[parent]:
                heapq.heappush(heap, (uses[parent], -parent))
    return removed


def _drop_rarest(model: s.Model, counts: Ids, alive: Mask, protected: Mask, size: int) -> None:
    """Clear tokens from `alive` in rounds, until `size` are left. `counts` changes too.

    After each round, the uses of what went pass to the tokens that spell it now.
    """
    # Of equally rare tokens the least likely goes first: by its score, or else by its ID.
    likelihood = -np.arange(len(alive), dtype=np.float64)
    if model.scores is not None:
        likelihood[: len(model.scores)] = model.scores[: len(alive)]
    for step in np.geomspace(alive.sum(), size, _ROUNDS + 1)[1:].round().astype(int):
        ids = np.flatnonzero(alive & ~protected)
        gone = ids[np.lexsort((-ids, likelihood[ids], counts[ids]))][: alive.sum() - step]
        alive[gone] = False
        if step > size and len(used := gone[counts[gone] > 0]):
            smaller = vocabulary.renumbered_model(model, _id_map(alive))
            rows = model_rows(smaller, [model.tokens[id] or "" for id in used])
            heirs = np.flatnonzero(alive)[rows.ids]
            np.add.at(counts, heirs, np.repeat(counts[used], np.diff(rows.bounds)))
