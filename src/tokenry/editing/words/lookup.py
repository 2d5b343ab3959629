"""Adds words to a byte-level BPE as entries that no merge forms.

With `ignore_merges`, a BPE first looks each piece up whole. So such an entry is found when it is
all of a piece, and never inside a longer one:

    " statin"   is the new entry Ġstatin
    " statins"  is no entry, and is merged as before

This is the plainest method, since no text is rewritten. It cannot take a word that the pattern
cuts, such as "x-ray".
"""

import unicodedata
from dataclasses import replace

from tokenry import spec as s
from tokenry.base.alphabet import spell, unspell
from tokenry.compile.models import takes_bytes
from tokenry.editing import trees
from tokenry.editing.words.growing import Forms, GrowingSpec, with_spaces
from tokenry.spec import whole_words
from tokenry.spec.patterns import PATTERNS

_VOWEL_SIGN = "\u093e"  # Of Devanagari. It stands for any combining mark.


def add(grown: GrowingSpec, forms: Forms) -> set[str]:
    """Add the words that a lookup can find, if that changes nothing else. Return their forms."""
    model, last = grown.spec.model, next(reversed(grown.spec.pre_tokenizers), None)
    if not (isinstance(last, s.ByteLevel) and isinstance(model, s.BPE) and model.is_plain):
        return set()
    words = [form for form in forms.values() if _is_one_piece(grown, form)]
    if not words or not takes_bytes(model):
        return set()
    parents = trees.parents(model, len(model.tokens)).tolist()
    if not model.ignore_merges and _would_find_old_tokens(grown, parents):
        return set()
    # By ranks, any two tokens that spell the word would merge into it, even inside a longer word.
    merges = _listed_merges(model, parents) if model.merges is None else model.merges
    grown.change(model=replace(model, merges=merges, scores=None, ignore_merges=True))
    grown.add_entries({spell(text.encode()): text for text in with_spaces(words)})
    if not last.add_prefix_space:  # That would give a space to each piece that isolating makes.
        _isolate(grown, words, last)
    return set(words)


def _is_one_piece(grown: GrowingSpec, word: str) -> bool:
    """Whether the word is a piece, and no part of a longer word in its script can be."""
    bare, spaced = ([spell(text.encode())] for text in with_spaces([word]))
    if grown.pieces(f" {word}") != spaced or grown.pieces(word) not in (bare, spaced):
        return False
    # Scripts with case, and the wide ones of East Asia, seldom have combining marks.
    is_wide = all(unicodedata.east_asian_width(char) == "W" for char in word)
    if word.isalpha() and (word.lower() != word.upper() or is_wide):
        return True
    # In others, a pattern that cuts at marks would make a piece of the start of a longer word.
    keeps_marks = len(grown.pieces(word + _VOWEL_SIGN)) == 1
    return keeps_marks and all(unicodedata.category(char)[0] in "LM" for char in word)


def _would_find_old_tokens(grown: GrowingSpec, parents: list[list[int]]) -> bool:
    """Whether a token that no merge forms could be a whole piece, and so would start to appear."""
    added = {token.id for token in grown.spec.added_tokens}
    unformed = (
        token
        for id, token in enumerate(grown.spec.model.tokens)
        if token and len(token) > 1 and parents[id][0] == trees.NO_PARENT and id not in added
    )
    return any(
        grown.pieces((unspell(token) or b"").decode(errors="ignore")) == [token]
        for token in unformed
    )


def _listed_merges(model: s.BPE, parents: list[list[int]]) -> tuple[tuple[str, str], ...]:
    """The list of merges that does what the model's ranks or scores do."""
    tokens, scores = model.tokens, model.scores or [-id for id in range(len(parents))]
    ranked = (parents[id] for id in sorted(range(len(parents)), key=lambda id: -scores[id]))
    return tuple((tokens[a] or "", tokens[b] or "") for a, b in ranked if a != trees.NO_PARENT)


def _isolate(grown: GrowingSpec, words: list[str], last: s.ByteLevel) -> None:
    """Free the words from what the pattern glues to them: "(word", "word's" and Chinese."""
    steps = grown.spec.pre_tokenizers[:-1]
    earlier = [word for step in steps for word in whole_words.isolated(step)]
    splits = [step for step in steps if not whole_words.isolated(step)]
    if last.use_regex:  # The new split must come after that pattern, and before bytes are spelled.
        splits.append(s.Split(s.Pattern(PATTERNS["gpt2"])))
    splits += [whole_words.isolating({*earlier, *words}), replace(last, use_regex=False)]
    grown.change(pre_tokenizers=tuple(splits))
