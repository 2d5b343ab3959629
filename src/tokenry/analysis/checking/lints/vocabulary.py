"""Lints of the vocabulary: tokens that no text gives, gaps, and added tokens that do harm."""

from collections.abc import Iterator

import numpy as np

from tokenry import spec as s
from tokenry.analysis.checking.findings import Found, lint
from tokenry.analysis.checking.subject import Subject
from tokenry.analysis.wording import all_named, counted, named, quoted, some
from tokenry.base.alphabet import unspell
from tokenry.base.errors import InputError
from tokenry.engine import engine_of

# What stands before and after a token's text. Each lets some tokens be a piece of their own: a rare
# letter is the start of a word that a token may go on with, and takes the space marker away.
_SURROUNDINGS = [
    *(("", ""), ("\n", ""), ("", "\n"), ("", " a"), ("", "a"), ("", "0"), ("a", ""), ("0", "")),
    *((lead, "") for lead in ("ж", "ω", "ð", "q", "z", "ŋ", "ש", "あ", "中", "(", ".", "§")),
    *((lead, tail) for lead in ("", "a", "ж", "ω", "\n") for tail in ("ж", "ω", "q", ".", "§")),
]
_MAX_SEARCHED = 200


def find_unreachable(subject: Subject) -> list[int]:
    """The ordinary tokens that their own text does not give, alone or in any surroundings."""
    model = subject.spec.model
    joined = model.prefix if isinstance(model, s.WordPiece) else ""
    texts = {id: _text_of(subject, id, joined) for id in subject.ordinary}
    left = np.array(list(texts), dtype=np.int64)
    seen = np.zeros(subject.tok.vocab_size, dtype=np.bool_)
    for before, after in _SURROUNDINGS:
        batch = [before + texts[id] + after for id in left.tolist()]
        try:
            seen[
                engine_of(subject.tok).rows(batch, add_special_tokens=False, special="text").ids
            ] = 1
        except InputError:  # One refused text fails its whole batch.
            for text in batch:
                seen[subject.plain_ids(text) or []] = True
        left = left[~seen[left]]
    unreachable: list[int] = left.tolist()
    return unreachable


def _text_of(subject: Subject, id: int, prefix: str) -> str:
    """Read from the vocabulary, since the decoder may be missing or may tidy the text."""
    model = subject.spec.model
    token = model.tokens[id] or ""
    if isinstance(model, s.BPE):
        prefix, token = model.prefix, token.removesuffix(model.suffix) or token
    token = token.removeprefix(prefix) or token
    if subject.byte_level and (data := unspell(token)) is not None:
        return data.decode(errors="ignore")
    steps = subject.spec.pre_tokenizers
    marker = next((step.replacement for step in steps if isinstance(step, s.Metaspace)), "▁")
    return token.replace(marker, " ")


@lint("unreachable-tokens", "note")
def _unreachable_tokens(subject: Subject) -> Iterator[Found]:
    if ids := subject.unreachable:
        yield Found(
            f"{counted(len(ids), 'token')} cannot be had from {'its' if len(ids) == 1 else 'their'}"
            " own text, alone or beside other characters. The model has probably never seen "
            f"{'it' if len(ids) == 1 else 'them'}.",
            all_named(subject.tok, ids),
            "Keep these IDs out of prompts and of sampling. They can be given to new tokens.",
            {"ids": ids},
        )


@lint("unassigned-ids", "note")
def _unassigned_ids(subject: Subject) -> Iterator[Found]:
    tok = subject.tok
    if ids := [id for id, token in enumerate(engine_of(tok).tokens) if token is None]:
        yield Found(
            f"No token has {len(ids):,} of the IDs below the highest. A model needs "
            f"{tok.vocab_size:,} rows, though there are {tok.vocab_size - len(ids):,} tokens.",
            some(map(str, ids)),
            "Size embeddings by vocab_size, and keep these IDs out of sampling: none decodes.",
            {"ids": ids},
        )


@lint("added-token-cuts-words", "warning")
def _added_token_cuts_words(subject: Subject) -> Iterator[Found]:
    words = [
        token
        for token in subject.spec.added_tokens
        if token.content.isalpha() and not (token.special or token.single_word)
    ]
    if not words:
        return
    known = "\n".join(text for text in subject.ordinary.values() if text.strip().isalpha()) + "\n"
    cut = {}
    for token in words[:_MAX_SEARCHED]:
        # A word of the vocabulary that goes on after it shows that the harm is real.
        at = known.find(token.content)
        while at >= 0 and token.id not in cut:
            word = known[known.rfind("\n", 0, at) + 1 : known.find("\n", at)].strip()
            if word != token.content and token.id in (subject.plain_ids(word) or ()):
                cut[token.id] = word
            at = known.find(token.content, at + 1)
    if cut:
        word = next(iter(cut.values()))
        yield Found(
            f"Added tokens match inside longer words, and so change how those are split: "
            f"{some((named(subject.tok, each) for each in cut), 3)}.",
            f"{quoted(word)} becomes {all_named(subject.tok, subject.plain_ids(word) or ())}.",
            'Set "single_word" to true for them, or learn them as merges with tokenry extend.',
            {"ids": list(cut), "words": list(cut.values())},
        )
