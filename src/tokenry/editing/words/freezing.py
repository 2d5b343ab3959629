"""Adds words as tokens that the model takes before any other, where no pattern splits the text.

This is for tokenizers like SentencePiece's. An added token would not do there, because the text
after one gains a dummy space. So whole words are marked as in `marking`, but their tokens are the
model's own. A Unigram gives them the best score; other models freeze them, which means that they
are cut out of a piece first. The spaces in a phrase are joined, so that nothing splits it:

    "an amino acid"  ->  ▁an, ▁amino<JOINER>acid<MARK>
"""

from dataclasses import replace
from typing import assert_never

from tokenry import spec as s
from tokenry.editing.words import marking
from tokenry.editing.words.growing import UNMARK, Forms, GrowingSpec
from tokenry.spec.whole_words import JOINER, MARK

_UNJOIN = s.Replace(s.Pattern(JOINER, "literal"), " ")


def add(grown: GrowingSpec, forms: Forms, *, whole: bool) -> None:
    """Add each word as two tokens of the model, bare and after a space."""
    spaces = grown.spaces_in(forms) if whole else set()
    texts: dict[str, str] = {}
    for word, form in forms.items():
        for each in dict.fromkeys([word, form]):
            bare = grown.spelled(each, spaces) + (MARK if whole else "")
            texts |= {bare: form, (grown.marker or " ") + bare: f" {form}"}
    match grown.spec.model:
        case s.Unigram():
            grown.add_entries(texts, score=0.0)  # No log-probability is higher.
        case s.BPE() | s.WordPiece() | s.WordLevel():
            grown.add_entries(texts)
            model = grown.spec.model
            frozen = model.frozen | {grown.ids[token] for token in texts}
            # Byte tokens match no text. Saying so keeps a whole-piece lookup from finding them.
            hidden = model.hidden | s.byte_token_ids(model)
            grown.change(model=replace(model, frozen=frozen, hidden=hidden))
        case _:
            assert_never(grown.spec.model)
    if whole:
        marking.mark(grown, forms, joins=bool(spaces))
        grown.add_decoders([UNMARK, _UNJOIN] if spaces else [UNMARK])
