"""Says what kind of difference two texts have at the place where they part.

The causes are guesses, tried from the most specific to the least. One fits if the texts agree once
that kind of difference is removed, or if both have such a thing at that place:

    "Be  brief"          "Be brief"           white-space
    "It is 2025-03-01"   "It is 2025-03-02"   date
    "Be brief"           "Be kind"            edit

`CAUSES` also words those that `prefix.py` finds from the tokens or from a conversation.
"""

import re
import unicodedata
from collections.abc import Callable
from typing import Literal

from tokenry.analysis.tokenized import common_length

Cause = Literal[
    "same",
    "extends",
    "merge",
    "end-token",
    "tokenization",
    "white-space",
    "unicode",
    "letter-case",
    "date",
    "identifier",
    "order",
    "edit",
    "template-date",
    "template-variable",
    "template-rewrite",
    "dropped-turns",
]

# What happened, and what to do about it.
CAUSES: dict[Cause, tuple[str, str]] = {
    "same": ("The prompts have the same tokens.", ""),
    "extends": ("One prompt is the start of the other, so all of that one is shared.", ""),
    "merge": (
        "One text is the start of the other, but its end merges with what follows into other "
        "tokens.",
        "End the fixed part where a token ends: before a space, or at a special token.",
    ),
    "end-token": (
        "One text is the start of the other, but the tokenizer closes it with tokens of its own.",
        "Encode the fixed part with add_special_tokens=False.",
    ),
    "tokenization": (
        "The text is the same there, but it was split into other tokens. A model's own output, or "
        "parts that were encoded apart, need not be split as the whole text is.",
        "Keep the IDs from one call to the next, or always encode the whole text.",
    ),
    "white-space": (
        "The prompts differ in white space.",
        "Build the fixed part in one place, with the same line ends, indentation and spaces.",
    ),
    "unicode": (
        "The prompts look alike there, but have different characters.",
        'Normalize text on its way in, as with unicodedata.normalize("NFC", text), and do not pass '
        "it through an editor that replaces quotes.",
    ),
    "letter-case": ("The prompts differ in letter case.", "Write the fixed part one way."),
    "date": (
        "A date or a time differs.",
        "Move it after the fixed part, or make it coarser: the day, not the second.",
    ),
    "identifier": (
        "A random identifier differs, such as that of a request or a session.",
        "Move it after the fixed part, or leave it out.",
    ),
    "order": (
        "The same things come in another order.",
        "Sort tools and documents, and write JSON with sort_keys=True.",
    ),
    "edit": ("The text itself differs.", "Put what never changes first, and what varies last."),
    "template-date": (
        "The chat template writes a date, and it differs.",
        "Give the template a fixed date, as with date_string in chat_template_kwargs, or take the "
        "date out of it.",
    ),
    "template-variable": (
        "The chat template was given different variables.",
        "Send the same chat_template_kwargs with each request.",
    ),
    "template-rewrite": (
        "The earlier messages are the same, but the chat template lays them out in another way "
        "once more follow. Some drop a past reply's reasoning, or move the system text to the last "
        "turn.",
        "Use a template that only appends, or the option of this one that keeps history as it was.",
    ),
    "dropped-turns": (
        "Earlier turns were dropped, which moves all that follow them.",
        "Drop many turns seldom, not one turn on every request.",
    ),
}

_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t|tember)?|Oct(?:ober)?|(?:Nov|Dec)(?:ember)?)\.?"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
# Dates in digits or English, times of day, weekdays, Unix times, and Chinese or Japanese dates.
_DATE = re.compile(
    r"\b(?:\d{4}[-/]\d\d?[-/]\d\d?(?:T[\d:.]+)?|\d\d?[./]\d\d?[./]\d{4}"
    r"|\d\d?:\d\d(?::\d\d(?:\.\d+)?)?"
    rf"|{_DAY} {_MONTH}(?:,? \d{{4}})?|{_MONTH} {_DAY}(?:,? \d{{4}})?(?!\d)|{_MONTH},? \d{{4}}"
    r"|(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),"
    r"|1[5-9]\d{8}(?:\d{3}|\.\d+)?\b)|\d{4}年\d\d?月\d\d?日"
)
# A UUID, or a long run that mixes letters and digits.
_IDENTIFIER = re.compile(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|(?<![a-z0-9])(?=[a-z]*\d)(?=\d*[a-z])(?:[0-9a-f]{8,}|[a-z0-9]{16,})(?![a-z0-9])",
    re.IGNORECASE,
)
_TYPOGRAPHY = str.maketrans("‘’“”–—‐", "''\"\"---")
_BEFORE, _AFTER = 60, 2000  # How many characters around the place are looked at.
_AGREED = 3  # So many characters past the place must agree, once a kind of difference is removed.


def _without_spaces(text: str) -> str:
    return "".join(text.split())


def _plain(text: str) -> str:
    """The text without what a reader cannot see: Unicode form, curly quotes, invisible marks."""
    text = unicodedata.normalize("NFKD", text).translate(_TYPOGRAPHY)
    return "".join(c for c in text if unicodedata.category(c) != "Cf" and c not in "\ufe0e\ufe0f")


def cause_at(a: str, b: str, at_a: int, at_b: int) -> Cause:
    """The likeliest cause, given the place in each text of the first character that differs."""
    before = a[max(at_a - _BEFORE, 0) : at_a]
    rests = a[at_a : at_a + _AFTER], b[at_b : at_b + _AFTER]

    def agree_without(remove: Callable[[str], str]) -> bool:
        one, other = map(remove, rests)
        return one == other or common_length(one, other) >= _AGREED

    def both_within(pattern: re.Pattern[str]) -> bool:
        """Whether each text has a match at the place, and at least one goes on past it."""
        matches = ([m.span() for m in pattern.finditer(before + rest[:_BEFORE])] for rest in rests)
        inside = [[end for start, end in each if start <= len(before) <= end] for each in matches]
        return all(inside) and max(map(max, inside)) > len(before)

    if agree_without(_plain):
        return "unicode"
    if agree_without(_without_spaces):
        return "white-space"
    if both_within(_IDENTIFIER):
        return "identifier"
    if both_within(_DATE):
        return "date"
    if agree_without(str.casefold):
        return "letter-case"
    return "order" if _reordered(a, b, at_a, at_b) else "edit"


def _reordered(a: str, b: str, at_a: int, at_b: int) -> bool:
    """Whether each text has, further on, the line or the item that the other has here."""
    # First whole lines are the items, and then also the members of JSON's lists and objects.
    for edge in (r"\n", r"\n,{}\[\]"):
        items = []
        for text, at in ((a, at_a), (b, at_b)):
            head = re.split(f"[{edge}]", text[max(at - _AFTER, 0) : at])[-1]
            items.append((head + re.split(f"[{edge}]", text[at : at + _AFTER])[0]).strip())
        # A very short item would be found again by chance.
        if min(map(len, items)) > 3 and all(
            re.search(f"[{edge}]\\s*{re.escape(item)}\\s*(?:[{edge}]|$)", rest)
            for item, rest in ((items[0], b[at_b:]), (items[1], a[at_a:]))
        ):
            return True
    return False


def character_at(text: str, at: int) -> str:
    """The name of the character at a place, for differences that cannot be seen."""
    if at >= len(text):
        return "the end"
    character = text[at]
    names = {"\n": "LINE FEED", "\r": "CARRIAGE RETURN", "\t": "TAB"}
    return (
        f"U+{ord(character):04X} {names.get(character) or unicodedata.name(character, '')}".strip()
    )
