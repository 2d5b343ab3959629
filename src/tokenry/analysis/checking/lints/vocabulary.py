"""Lints of the vocabulary: tokens that no text gives, gaps, and added tokens that do harm."""

from collections.abc import Iterator

from tokenry.analysis.checking.findings import Found, lint
from tokenry.analysis.checking.subject import Subject
from tokenry.analysis.wording import all_named, counted, named, quoted, some

# Each added token costs a search of the whole vocabulary, so only so many are tried.
_MAX_SEARCHED = 200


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
    if ids := [id for id, token in enumerate(subject.engine.tokens) if token is None]:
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
    # The vocabulary's words, one on each line, so that `str.find` searches them all at once.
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
