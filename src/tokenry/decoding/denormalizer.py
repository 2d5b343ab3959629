"""Applies a SentencePiece denormalizer to decoded text, as that text arrives.

A denormalizer is a charsmap with SentencePiece's rules for spaces, run after decoding. However a
text is cut into calls of `feed`, the results join to what one call would give. So text is held back
while it may be the start of a longer rule. With the rules "a" -> "1" and "ab" -> "2":

    feed("xa", final=False)    "x"
    feed("b", final=True)      "2"
"""

from functools import lru_cache

from tokenry.base.charsmap import Charsmap


@lru_cache(maxsize=4)
def _parse(charsmap: str) -> Charsmap:
    """The rules in a hex string. They are kept, since every decoded text has a new Denormalizer."""
    return Charsmap(bytes.fromhex(charsmap))


class Denormalizer:
    """The state of one text on its way through a denormalizer.

    `charsmap` is in hex, as a plan stores it. `prefix` puts a space before the text. `squeeze`
    drops spaces at both ends and makes one of each run. `space` is written for every space.
    """

    def __init__(self, charsmap: str, prefix: bool, squeeze: bool, space: str) -> None:
        self._rules = _parse(charsmap)
        self._prefix, self._squeeze, self._space = prefix, squeeze, space
        self._unread = ""  # It may be the start of a longer rule.
        self._trailing = ""  # Spaces that are dropped if nothing follows them.
        self._started = False  # Whether the place for the prefix has passed.
        self._after_space = squeeze  # Whether spaces that come next are dropped.

    def feed(self, text: str, final: bool) -> str:
        """The output that no later text can change. `final` says that none will come."""
        text, at, parts = self._unread + text, 0, [self._trailing]
        while at < len(text):
            replacement, end, may_grow = self._rules.longest_rule(text, at)
            if may_grow and not final:
                break
            part, at = text[at] if replacement is None else replacement, end
            if not self._started and not (self._squeeze and part == " "):
                self._started = True
                parts.append(self._space * self._prefix)
            if part := part.lstrip(" ") if self._after_space else part:
                parts.append(part.replace(" ", self._space))
                self._after_space = self._squeeze and part.endswith(" ")
        self._unread, output = text[at:], "".join(parts)
        ready = output.rstrip(self._space) if self._squeeze else output
        self._trailing = output[len(ready) :]
        return ready
