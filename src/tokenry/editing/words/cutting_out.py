"""Adds words as plain added tokens, which are cut out of the text before the model sees it.

That is enough in two cases. Where spaces are dropped anyway, as in BERT, the flag `single_word`
makes a token match whole, and the space that it leaves behind costs nothing:

    "a statin, restating"  ->  "a ", statin, ", restating"

And where the user wants a word to match anywhere, no test of its neighbours is needed.
"""

from tokenry import spec as s
from tokenry.base.alphabet import MARKER, unspell
from tokenry.editing.words import marking
from tokenry.editing.words.growing import (
    TO_SHIELD,
    UNMARK,
    UNSHIELD,
    Forms,
    GrowingSpec,
    with_spaces,
)
from tokenry.spec import whole_words
from tokenry.spec.whole_words import MARK
from tokenry.spec.word_lists import any_of


def add_between_spaces(grown: GrowingSpec, forms: Forms, *, whole: bool) -> None:
    """Add words to a tokenizer that drops spaces. Each needs just one token."""
    marked = {word: form for word, form in forms.items() if whole and _needs_mark(grown, form)}
    others = list(dict.fromkeys(form for word, form in forms.items() if word not in marked))
    changed = {form for word, form in forms.items() if form != word}
    grown.add_tokens(_token(grown, form, whole, form in changed) for form in others)

    # Where tokens say that they end or start a word, the new ones must decode as if they did.
    new = any_of([form for form in others if form not in grown.ids] or [MARK])
    if suffix := grown.spec.model.suffix:
        grown.add_decoders([s.Replace(s.Pattern(rf"\A{new}\K\z"), suffix)])
    elif grown.pieces("a") == [f"{MARKER}a"]:
        grown.add_decoders([s.Replace(s.Pattern(rf"\A(?={new}\z)"), MARKER)])

    if marked:
        distinct = dict.fromkeys(marked.values())
        grown.add_tokens(s.AddedToken(0, form + MARK, normalized=True) for form in distinct)
        marking.mark(grown, marked)
        grown.add_decoders([UNMARK])


def _needs_mark(grown: GrowingSpec, word: str) -> bool:
    """Whether `single_word` is too strict for the word, and going without it too loose.

    "维生素C" is such a word: Chinese may touch it, but it must not match in "维生素CD".
    """
    is_plain = grown.pieces("a") == ["a"] and not grown.spec.model.suffix
    is_mixed = whole_words.has_open_end(word) and not whole_words.matches_anywhere(word)
    return is_plain and is_mixed and bool(grown.normalized(word))


def _token(grown: GrowingSpec, word: str, whole: bool, was_changed: bool) -> s.AddedToken:
    """The added token for a word. `was_changed` says that it was given in another form."""
    # Matched after the normalizers, a word is found in any case and beside padded ideographs. But
    # then a phrase makes them run over all text, and ideographs of its own would be padded.
    wanted = was_changed or " " not in word or grown.normalized("A") == grown.normalized("a")
    normalized = wanted and grown.normalized(word) == word
    # A word of marks alone, which the normalizers may delete, must not cut others apart.
    is_open = whole_words.has_open_end(word) and bool(grown.normalized(word))
    return s.AddedToken(0, word, normalized=normalized, single_word=whole and not is_open)


def add_anywhere(grown: GrowingSpec, forms: Forms) -> None:
    """Add words that match inside longer ones too, each with and without a space before it."""
    words = [*forms, *forms.values()]
    # A byte-level decoder would take each letter of these for a byte, as it takes "ñ" for F1.
    misread = {w for w in words if grown.is_byte_level and unspell(w) not in (None, w.encode())}
    # One that is spelled like an entry would take its ID, which stands for other text.
    texts = (text for text in with_spaces(words) if not (text in misread and text in grown.ids))
    grown.add_tokens(s.AddedToken(0, text) for text in texts)
    if shielded := misread - grown.ids.keys():
        marks = s.Replace(s.Pattern(rf"\A{any_of(shielded)}\K\z"), MARK)
        grown.add_decoders([marks, TO_SHIELD], [UNSHIELD])
