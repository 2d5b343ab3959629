r"""Reads a pattern as a tree, and refuses all whose meaning in its dialect is not certain.

The pattern is one that its engine accepts. The two dialects differ in these ways:

                    oniguruma                           fancy
    a{1,3}+         repeats the repeat                  is possessive
    a{2}?           is optional                         is lazy
    ^ and $         hold at every line                  hold at the text's ends, unless (?m)
    \Z              may have one line feed after it     may have any number
    . takes \n      with (?m)                           with (?s)
    \w              lacks the two joiners               has them
    (?i:ss)         matches "ß" too, so it is refused   does not

Back-references, looking back by more than one character, and repeats of what may be empty are
refused in both.
"""

import re
from typing import NamedTuple

from tokenry import _kernel
from tokenry.compile.automata import sets
from tokenry.compile.automata.limits import MOST_ASKED, MOST_DEPTH, NoMachineError, need
from tokenry.compile.automata.sets import ALL, Chars


class One(NamedTuple):
    """One character of a set."""

    chars: Chars


class Series(NamedTuple):
    """Each part in turn."""

    parts: tuple["Tree", ...]


class Either(NamedTuple):
    """The first branch that leads to a match."""

    branches: tuple["Tree", ...]


class Repeat(NamedTuple):
    """The body, from `least` to `most` times. None is any number."""

    body: "Tree"
    least: int
    most: int | None
    lazy: bool = False


class Atomic(NamedTuple):
    """The body's first match, even if what follows then fails."""

    body: "Tree"


class Ahead(NamedTuple):
    """Nothing, where the body matches or, unless `wanted`, where it does not."""

    body: "Tree"
    wanted: bool


class Behind(NamedTuple):
    """Nothing, after a character of a set or, unless `wanted`, anywhere else."""

    chars: Chars
    wanted: bool


Tree = One | Series | Either | Repeat | Atomic | Ahead | Behind

_LINE_FEED = sets.single("\n")
_TEXT_START, _TEXT_END = Behind(ALL, False), Ahead(One(ALL), False)
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "v": "\v", "a": "\a"}
# Oniguruma's word characters. Outside brackets, it counts six of Latin-1's numbers too.
_WORD, _LATIN_NUMBERS = r"[\w--[\x{200c}\x{200d}]]", r"\xb2\xb3\xb9\xbc-\xbe"
# One character folds to each of these, as "ß" does to "ss".
_FOLDED_PAIRS = ("ss", "st", "ff", "fi", "fl")
_CASELESS = r"[\p{P}\p{S}\p{Z}\p{N}\p{Lo}--\p{Cased}]"

_CHAR = re.compile(
    r"\\x\{(?P<code>[0-9a-fA-F]{1,6})\}|\\x(?P<ascii>[0-7][0-9a-fA-F])|\\u(?P<unit>[0-9a-fA-F]{4})"
    r"|\\(?P<control>[tnrfva])|\\(?P<sign>[ -/:-@\[-`{-~])|(?P<plain>[^\\])"
)
_SET = re.compile(r"\\[sSdDwWhH]|\\[pP]\{\^?[\w =-]+\}")
_GROUP = re.compile(r"\((?:\?(?:[:>=!]|<[=!]|P?<\w+>|(?P<on>[ims]*)(?:-(?P<off>[ims]+))?:))?")
_FLAGS = re.compile(r"\(\?([ims]+)\)")
_REPEAT = re.compile(r"[?*+]|\{(?=,?[0-9])(?P<least>[0-9]{0,5})(?P<comma>,(?P<most>[0-9]{0,5}))?\}")
_POSIX = re.compile(r"\[:\^?[a-z]+:\]")


def parse(pattern: str, dialect: str) -> Tree:
    """The tree of a pattern in any of a split's dialects."""
    if dialect == "set":
        return One(sets.named(pattern))
    if dialect == "literal":
        return Series(tuple(One(sets.single(char)) for char in pattern))
    return _Parser(pattern, dialect).whole()


def may_be_empty(tree: Tree) -> bool:
    """Whether the tree might match without taking a character."""
    match tree:
        case One():
            return False
        case Series():
            return all(map(may_be_empty, tree.parts))
        case Either():
            return any(map(may_be_empty, tree.branches))
        case Repeat():
            return tree.least == 0 or may_be_empty(tree.body)
        case Atomic():
            return may_be_empty(tree.body)
    return True


def _spelled(char: str) -> str:
    return rf"\x{{{ord(char):x}}}"


class _Parser:
    def __init__(self, pattern: str, dialect: str) -> None:
        self.pattern, self.dialect, self.at = pattern, dialect, 0
        self.is_oniguruma = dialect == "oniguruma"
        self.flags: set[str] = set()
        self.asked: set[str] = set()
        self.last_folded = ""  # The last letter of this branch that was read without its case.

    def whole(self) -> Tree:
        # Anywhere but at the start, the engines disagree on how far flags reach.
        if flags := self._read(_FLAGS):
            self.flags = set(flags[1])
        tree = self._either(0)
        need(self.at == len(self.pattern), "a stray bracket")
        return tree

    def _read(self, syntax: re.Pattern[str]) -> re.Match[str] | None:
        if found := syntax.match(self.pattern, self.at):
            self.at = found.end()
        return found

    def _take(self, text: str) -> bool:
        found = self.pattern.startswith(text, self.at)
        self.at += len(text) * found
        return found

    def _next(self) -> str:
        return self.pattern[self.at : self.at + 1]

    def _either(self, depth: int) -> Tree:
        need(depth < MOST_DEPTH, "groups nested too deeply")
        branches = [self._series(depth)]
        while self._take("|"):
            self.last_folded = ""
            branches.append(self._series(depth))
        return Either(tuple(branches)) if len(branches) > 1 else branches[0]

    def _series(self, depth: int) -> Tree:
        parts = []
        while self._next() not in ("", "|", ")"):
            parts.append(self._repeated(self._atom(depth)))
        return parts[0] if len(parts) == 1 else Series(tuple(parts))

    def _repeated(self, body: Tree) -> Tree:
        if not (found := self._read(_REPEAT)):
            return body
        least, most = {"?": (0, 1), "*": (0, None), "+": (1, None)}.get(found[0], (0, None))
        if counted := found[0][0] == "{":
            least = int(found["least"] or 0)
            most = least if not found["comma"] else int(found["most"]) if found["most"] else None
            need(most is None or least <= most, "a count that runs backwards")
        if counted and self.is_oniguruma:
            need(self.last_folded not in ("s", "f"), "letters that one character folds to")
            if self._next() == "+" or (self._next() == "?" and not found["comma"]):
                return self._repeated(self._repeat(body, least, most, lazy=False))
        repeat = self._repeat(body, least, most, lazy=self._take("?"))
        return Atomic(repeat) if not repeat.lazy and self._take("+") else repeat

    def _repeat(self, body: Tree, least: int, most: int | None, *, lazy: bool) -> Repeat:
        # The engines leave such a loop at different points.
        need(most == 1 or not may_be_empty(body), "a repeat of what may be empty")
        # The engines make one repeat of the two, which does not always prefer the same match.
        need(not isinstance(body, Repeat) or not (lazy or body.lazy), "a lazy repeat of a repeat")
        return Repeat(body, least, most, lazy)

    def _atom(self, depth: int) -> Tree:
        start = self.at
        if group := self._read(_GROUP):
            return self._group(group, depth + 1)
        if self._take("."):
            takes_all = ("m" if self.is_oniguruma else "s") in self.flags
            return One(ALL if takes_all else sets.listed(r"[^\n]"))
        if self._take("["):
            return One(self._members(self._bracket(depth), self.pattern[start : self.at]))
        if found := self._read(_SET):
            return One(self._members(self._set(found[0], _LATIN_NUMBERS), found[0]))
        if anchor := self._anchor():
            return anchor
        need(self._next() not in "?*+{", "an unknown group or repeat")
        return One(self._literal(self._char()))

    def _group(self, opening: re.Match[str], depth: int) -> Tree:
        outer = self.flags
        self.flags = (outer | set(opening["on"] or "")) - set(opening["off"] or "")
        body, self.flags = self._either(depth), outer
        need(self._take(")"), "an open group")
        kind = opening[0][2:]
        if kind in ("<=", "<!"):
            branches = body.branches if isinstance(body, Either) else (body,)
            tests = tuple(_behind(branch, wanted=kind == "<=") for branch in branches)
            return Either(tests) if kind == "<=" else Series(tests)
        if kind in ("=", "!"):
            return Ahead(body, kind == "=")
        return Atomic(body) if kind == ">" else body

    def _anchor(self) -> Tree | None:
        by_line = self.is_oniguruma or "m" in self.flags
        if self._take(r"\A") or (not by_line and self._take("^")):
            return _TEXT_START
        if self._take(r"\z") or (not by_line and self._take("$")):
            return _TEXT_END
        if self._take(r"\Z"):
            feeds = Repeat(One(_LINE_FEED), 0, 1 if self.is_oniguruma else None)
            return Ahead(Series((feeds, _TEXT_END)), True)
        if self._take("^"):
            # For Oniguruma, no line starts after the line feed that ends the text.
            more = (Ahead(One(ALL), True),) if self.is_oniguruma else ()
            return Either((_TEXT_START, Series((Behind(_LINE_FEED, True), *more))))
        if self._take("$"):
            return Ahead(One(sets.listed(r"[^\n]")), False)
        if (edge := self._take(r"\b")) or self._take(r"\B"):
            word = sets.listed(self._set(r"\w", _LATIN_NUMBERS) or "")
            sides = ((Behind(word, was), Ahead(One(word), was != edge)) for was in (True, False))
            return Either(tuple(map(Series, sides)))
        return None

    def _char(self) -> str:
        found = self._read(_CHAR)
        if not found or (found["sign"] in ("<", ">") and not self.is_oniguruma):
            raise NoMachineError("an unknown escape")
        if digits := found["code"] or found["ascii"] or found["unit"]:
            code = int(digits, 16)
            need(code < 0xD800 or 0xE000 <= code < ALL[1], "a code that is no character")
            return chr(code)
        return found["sign"] or found["plain"] or _CONTROLS[found["control"]]

    def _literal(self, char: str) -> Chars:
        if "i" not in self.flags:
            return sets.single(char)
        if self.is_oniguruma:
            simple = char.isascii() or sets.listed(f"[{_spelled(char)}&&{_CASELESS}]")
            pair, self.last_folded = self.last_folded + char.lower(), char.lower()
            need(simple and pair not in _FOLDED_PAIRS, "letters that one character folds to")
        return sets.listed(f"(?i)[{_spelled(char)}]")

    def _set(self, source: str, more_words: str = "") -> str | None:
        """An escape such as `\\s` for the kernel's library, or None if only the engine can tell."""
        if source[1] in "wW" and self.is_oniguruma:
            return f"[{'^' * (source[1] == 'W')}{_WORD}{more_words}]"
        if source[1] in "pP":
            name = source[3:-1]
            # A short name is a general category. The dialects also agree on scripts.
            spelled = f"{source[:3]}{'gc' if len(name) <= 2 else 'sc'}={name}}}"
            try:
                return spelled if name.replace("_", "").isalpha() and sets.listed(spelled) else None
            except _kernel.Failure:
                return None
        return None if source[1] in "hH" else source

    def _bracket(self, depth: int) -> str | None:
        """The same for the rest of a class in brackets."""
        need(depth < MOST_DEPTH, "classes nested too deeply")
        parts: list[str | None] = ["[^" if self._take("^") else "["]
        need(self._next() != "]", "a class that starts with its end")
        while not self._take("]"):
            if self._read(_POSIX):
                parts.append(None)
            elif self._take("["):
                need(self._next() != ":", "an unknown class")
                parts.append(self._bracket(depth + 1))
            elif found := self._read(_SET):
                parts.append(self._set(found[0]))
            elif self._take("&&"):
                lacks_side = len(parts) == 1 or self._next() in "]&^"
                parts.append(None if lacks_side else "&&")
            else:
                parts.append(self._range(is_first=len(parts) == 1))
        return None if None in parts else "".join(filter(None, parts)) + "]"

    def _range(self, *, is_first: bool) -> str | None:
        """The same for one character in brackets, or a range of them."""
        ahead = self.pattern[self.at : self.at + 2]
        odd = ahead in ("--", "~~") or (ahead[:1] == "-" and ahead != "-]" and not is_first)
        spelled = _spelled(self._char())
        if self._next() == "-" and not self.pattern.startswith("-]", self.at):
            self.at += 1
            need(self._next() not in "[-&", "a range with an odd end")
            spelled += f"-{_spelled(self._char())}"
        return None if odd else spelled

    def _members(self, spelled: str | None, source: str) -> Chars:
        """The members of the set `source`, which `spelled` restates unless it is None."""
        if "i" in self.flags and source not in (r"\s", r"\S", r"\d", r"\D"):
            is_plain = source.isascii() and not re.search(r"\\[^rnt]|.\[|\^|&&", source)
            # Oniguruma lets a class that has "ß" take "ss", unless the class is negated.
            takes_one = is_plain or not self.is_oniguruma or source.startswith(("[^", "\\"))
            need(takes_one, "a class that may take several characters")
            spelled, source = f"(?i){spelled}" if spelled and is_plain else None, f"(?i:{source})"
        if spelled:
            return sets.listed(spelled)
        self.asked.add(source)
        need(len(self.asked) <= MOST_ASKED, "too many unusual sets")
        return sets.asked(source, self.dialect)


def _behind(branch: Tree, *, wanted: bool) -> Behind:
    if isinstance(branch, One):
        return Behind(branch.chars, wanted)
    if isinstance(branch, Behind):
        return Behind(branch.chars, branch.wanted == wanted)
    raise NoMachineError("a look back by more than one character")
