"""Adds domain words, so that each is one token where it stands whole, and other text is left alone.

A plain added token would not do: "statin" would cut "restating" in three, and leave the space of "
statin" as a token by itself. No one method suits every tokenizer, so there are four. Each uses only
what tokenizer.json can hold.

    File          For                         "a statin" becomes
    cutting_out   BERT: spaces are dropped    a, statin          by an added token
    lookup        byte-level BPE              a, Ġstatin         by an entry that no merge forms
    marking       what lookup cannot take     a, " statin<MARK>" by an added token
    freezing      SentencePiece: no pattern   ▁a, ▁statin<MARK>  by a token of the model's own

`add_words` chooses among them. They all work on the GrowingSpec of `growing`. The regexes that say
what "whole" means are in `spec.whole_words`.
"""

from tokenry import spec as s
from tokenry.editing.words import cutting_out, freezing, lookup, marking
from tokenry.editing.words.growing import Forms, GrowingSpec
from tokenry.spec.whole_words import MARK


def add_words(grown: GrowingSpec, forms: Forms, *, whole: bool) -> None:
    """Add the words by the method that suits the tokenizer. With `whole`, they match only whole."""
    # A pattern would part a word from its mark, so the model would never see the two together.
    has_pattern = grown.is_byte_level or (not grown.marker and len(grown.pieces(f"a{MARK}")) > 1)
    if grown.drops_spaces or isinstance(grown.spec.model, s.WordPiece):
        cutting_out.add_between_spaces(grown, forms, whole=whole)
    elif not has_pattern:
        freezing.add(grown, forms, whole=whole)
    elif not whole:
        cutting_out.add_anywhere(grown, forms)
    else:
        marking.move_prefix_space(grown)
        found = lookup.add(grown, forms)
        marking.add(grown, {word: form for word, form in forms.items() if form not in found})
