"""Each model as its definition reads, with no thought for speed. All map one piece to its IDs."""

from itertools import pairwise

import numpy as np

from tokenry.spec import BPE, Unigram, WordLevel, WordPiece


def encode(model, piece):
    return {BPE: bpe, WordPiece: wordpiece, WordLevel: wordlevel, Unigram: unigram}[type(model)](
        model, piece
    )


def visible(model):
    return {t: id for id, t in enumerate(model.tokens) if t is not None and id not in model.hidden}


def resolve(model, symbols, fuse):
    """The IDs of finished symbols, any of which may be unknown."""
    vocab, ids, was_unknown = visible(model), [], False
    for symbol in symbols:
        names = [f"<0x{byte:02X}>" for byte in symbol.encode()]
        if symbol in vocab:
            ids.append(vocab[symbol])
        elif model.byte_fallback:
            ids += map(model.tokens.index, names)
        elif not (fuse and was_unknown):
            ids.append(model.unk_id)
        was_unknown = symbol not in vocab
    return ids


def bpe(model, piece):
    vocab = visible(model)
    if model.ignore_merges and piece in vocab:
        return [vocab[piece]]
    if model.deletions:
        return [vocab[symbol] for symbol in replay(model, piece)]
    frozen = sorted((model.tokens[id] for id in model.frozen), key=len, reverse=True)
    symbols, rest = [], piece
    while rest:
        symbol = next((token for token in frozen if rest.startswith(token)), rest[0])
        rest = rest[len(symbol) :]
        symbols.append(model.prefix * bool(symbols) + symbol + model.suffix * (not rest))
    if model.unk_id is None and not model.byte_fallback:
        symbols = [symbol for symbol in symbols if symbol in vocab]

    ranks = {pair: rank for rank, pair in enumerate(model.merges or ())}

    def priority(left, right):
        if left in frozen or right in frozen:
            return None
        if model.merges is not None:
            return ranks.get((left, right))
        if left + right not in vocab or not (model.late_unknown or {left, right} <= set(vocab)):
            return None
        return -model.scores[vocab[left + right]] if model.scores else vocab[left + right]

    while True:
        ranked = [(priority(*pair), at) for at, pair in enumerate(pairwise(symbols))]
        if not (ranked := [entry for entry in ranked if entry[0] is not None]):
            return resolve(model, symbols, model.fuse_unk)
        at = min(ranked)[1]
        symbols[at : at + 2] = [symbols[at] + symbols[at + 1][len(model.prefix) :]]


def replay(model, piece):
    """Each merge has one turn, and so has each deletion after it."""
    symbols = list(piece)
    for index, pair in enumerate(model.merges):
        at = 0
        while at < len(symbols):
            if tuple(symbols[at : at + 2]) == pair:
                symbols[at : at + 2] = ["".join(pair)]
            at += 1
        for token in (token for after, token in model.deletions if after == index):
            symbols = [part for s in symbols for part in (s if s == token else [s])]
    return symbols


def superwords(model, pieces):
    """Merges neighbouring pieces that are one token each."""
    groups = [bpe(model, piece) for piece in pieces]
    while True:
        ranked = [
            (model.supermerges.index(pair), at)
            for at, (left, right) in enumerate(pairwise(groups))
            if len(left) == len(right) == 1
            and (pair := (model.tokens[left[0]], model.tokens[right[0]])) in model.supermerges
        ]
        if not ranked:
            return [id for group in groups for id in group]
        rank, at = min(ranked)
        groups[at : at + 2] = [[visible(model)["".join(model.supermerges[rank])]]]


def without_residues(model, piece):
    """Splits each residue into what formed it, then joins what spells the earliest other token."""
    ranks = {pair: rank for rank, pair in enumerate(model.merges)}

    def merge(symbols, rank_of, formed):
        while ranked := [(rank_of(p), at) for at, p in enumerate(pairwise(symbols)) if rank_of(p)]:
            rank, at = min(ranked)
            formed["".join(symbols[at : at + 2])] = rank, symbols[at : at + 2]
            symbols[at : at + 2] = ["".join(symbols[at : at + 2])]
        return symbols

    def split(symbol):
        return (
            [s for part in formed[symbol][1] for s in split(part)] if symbol in gone else [symbol]
        )

    def listed(pair):
        return pair in ranks and (ranks[pair],)

    formed, gone = {}, {model.tokens[id] for id in model.residues}
    for token in filter(None, model.tokens):
        merge(list(token), listed, formed)
    symbols = [part for symbol in merge(list(piece), listed, {}) for part in split(symbol)]
    kept = {token: rank for token, (rank, _) in formed.items() if token not in gone}
    return [visible(model)[s] for s in merge(symbols, lambda p: kept.get("".join(p)), {})]


def wordpiece(model, piece):
    if model.max_chars is not None and len(piece) > model.max_chars:
        return [model.unk_id]
    vocab, ids = visible(model), []
    while piece:
        prefix = model.prefix * bool(ids)
        end = next((n for n in range(len(piece), 0, -1) if prefix + piece[:n] in vocab), None)
        if end is None:
            return [model.unk_id]
        ids.append(vocab[prefix + piece[:end]])
        piece = piece[end:]
    return ids


def wordlevel(model, piece):
    return resolve(model, [piece] if piece else [], fuse=False)


def unigram(model, piece):
    number = np.float32 if model.sums == "f32" else float
    scores = {token: number(model.scores[id]) for token, id in visible(model).items()}
    unknown = number(min(model.scores) - 10 if model.unk_score is None else model.unk_score)
    best = [(number(0), [])]
    for end in range(1, len(piece) + 1):
        choices = [
            (best[start][0] + scores.get(token, unknown), [*best[start][1], token])
            for start in range(end)
            if (token := piece[start:end]) in scores or len(token) == 1
        ]
        best.append(max(choices, key=lambda choice: choice[0]))  # A tie keeps the longest token.
    return resolve(model, best[-1][1], fuse=True)
