"""Adds words as added tokens that end in a mark, which a normalizer writes after each whole word.

    text         "an x-ray, max-ray"
    normalized   "an x-ray<MARK>, max-ray"
    cut out      "an", " x-ray<MARK>", ", max-ray"

So the token matches only where the word is whole, and a decoder takes the mark out again. The flag
`single_word` would not do, because a token with it cannot take the space before the word along.
"""

from dataclasses import replace

from tokenry import spec as s
from tokenry.editing.words import growing
from tokenry.editing.words.growing import Forms, GrowingSpec
from tokenry.engine.parts import normalizing
from tokenry.spec import whole_words
from tokenry.spec.whole_words import MARK


def add(grown: GrowingSpec, forms: Forms) -> None:
    """Add each word as two added tokens, bare and after a space.

    They are normalized like the text, which gives them their marks.
    """
    if not forms:
        return

    def token(text: str) -> s.AddedToken:
        # Written with its mark, a token gains no opening space and takes no entry's ID. Nor is it
        # found by a whole-piece lookup, if a file has to list it among the entries.
        needs_mark = (
            growing.prefix_space_of(grown.spec) or text in grown.ids or grown.pieces(text) == [text]
        )
        return s.AddedToken(0, text + MARK if needs_mark else text, normalized=True)

    grown.add_tokens(map(token, growing.with_spaces(forms.values())))
    mark(grown, forms)
    if grown.is_byte_level:
        grown.add_decoders([growing.TO_SHIELD], [growing.UNSHIELD])
    else:
        grown.add_decoders([growing.UNMARK])


def mark(grown: GrowingSpec, forms: Forms, *, joins: bool = False) -> None:
    """Make one normalizer mark these words and all earlier ones, so that none is marked twice.

    With `joins`, a second one turns the spaces within each marked phrase into JOINER.
    """
    normalizers, own = grown.spec.normalizers, growing.own_normalizers(grown.spec)
    earlier = [word for step in normalizers for word in whole_words.marked(step)]
    # It comes as early as it can, so that the other steps run only once for each distinct word.
    # But where case is ignored, it must see the text in lower case.
    at = own.index(s.Lowercase()) + 1 if s.Lowercase() in own else 0
    words = {*earlier, *map(normalizing(own[:at]), {*forms, *forms.values()})}
    new = [whole_words.marking(words)]
    if joins or any(map(whole_words.is_joining, normalizers)):
        spaces = grown.spaces_in(words)
        phrases = (word for word in words if not spaces.isdisjoint(word))
        # Phrases from the first release have tokens with plain spaces, and stay as they are.
        joined = [each for each in phrases if grown.spelled(each, spaces) + MARK in grown.ids]
        new.append(whole_words.joining(joined, spaces))
    grown.change(normalizers=(*growing.prefix_space_of(grown.spec), *own[:at], *new, *own[at:]))


def move_prefix_space(grown: GrowingSpec) -> None:
    """Let a normalizer write the opening space, or every piece after a word would gain one."""
    match grown.spec.normalizers, grown.spec.pre_tokenizers:
        case [], [s.ByteLevel(add_prefix_space=True) as step]:
            grown.change(
                normalizers=growing.PREFIX_SPACE,
                pre_tokenizers=(replace(step, add_prefix_space=False),),
                # There was no normalizer until now, and the new one must not give these a space.
                added_tokens=tuple(replace(t, normalized=False) for t in grown.spec.added_tokens),
            )
