"""Holds a tokenizer to its reference."""

import re

from tests.support import texts

# llama.cpp's tables end at Unicode 15.1. These are the newer characters among the awkward strings.
_NEWER = re.compile("[\u1c89\ua7cb\u0897\U00010d50\U0001ccf0\U0001fae9]")


def real(documents):
    """So many documents of each kind."""
    return [text for name in ("prose", "code", "world") for text in texts.sample(name)[:documents]]


def awkward_for_llama_cpp(seed, count):
    return [_NEWER.sub("", text) for text in texts.awkward(seed, count)]


def assert_same(ours, theirs, inputs):
    """Fails with a short input, if there is one, on which two functions differ."""
    for each in inputs:
        if ours(each) != theirs(each):
            cut = 0
            while cut < len(each):
                shorter = each[:cut] + each[cut + 1 :]
                each, cut = (shorter, cut) if ours(shorter) != theirs(shorter) else (each, cut + 1)
            raise AssertionError(
                f"{each!a}: {ours(each)!a}, but the reference has {theirs(each)!a}"
            )
