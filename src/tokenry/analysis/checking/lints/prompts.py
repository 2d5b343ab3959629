"""Lints of a prompt as a model would get it: its BOS, its EOS and its role markers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, takewhile

from tokenry.analysis.checking.findings import Found, lint
from tokenry.analysis.checking.markers import END, START, Layouts
from tokenry.analysis.checking.subject import Subject
from tokenry.analysis.spelling import Spelled
from tokenry.analysis.wording import all_named, counted, named, quoted, some
from tokenry.engine import engine_of

_USE_CHAT = "Build the prompt with tok.chat, or the template's own renderer, and not by hand."


@dataclass(frozen=True)
class Prompt:
    name: str  # Such as "The prompt".
    spelled: Spelled


def _unpadded(subject: Subject, prompt: Prompt) -> list[int]:
    """Padding that is also BOS or EOS is only taken for padding where that token cannot be."""
    tok, ids = subject.tok, prompt.spelled.ids

    def run(ids: list[int]) -> int:
        return len(list(takewhile(lambda id: id == tok.pad_id, ids)))

    start = 0 if tok.pad_id == tok.bos_id else run(ids)
    return ids[start : len(ids) - (0 if tok.pad_id == tok.eos_id else run(ids[::-1]))]


def _chat_layouts(subject: Subject, prompt: Prompt) -> Layouts | None:
    """The template's layouts, if the prompt has any of its role markers, as tokens or as text."""
    if (layouts := subject.layouts) is None:
        return None
    framing = {subject.tok.id_to_token(id) for side in subject.inserted for id in side}
    markers = {marker for marker, _, _ in layouts.markers_in(prompt.spelled.text)}
    return layouts if (markers & layouts.follows.keys()) - framing - {START} else None


def _bos(subject: Subject) -> int | None:
    before = subject.inserted[0]
    return before[0] if before else subject.tok.bos_id


@lint("prompt-double-bos", "error", needs="prompts")
def _double_bos(subject: Subject) -> Iterator[Found]:
    for prompt in subject.prompts:
        ids = _unpadded(subject, prompt)
        if len(ids) > 1 and ids[0] == ids[1] == _bos(subject):
            padding = ", unless this is padding" * (subject.tok.pad_id == ids[0])
            yield Found(
                f"{prompt.name} begins with BOS twice{padding}.",
                all_named(subject.tok, ids, 4),
                "Text that has BOS already must be encoded with add_special_tokens=False.",
            )


@lint("prompt-missing-bos", "error", needs="prompts")
def _missing_bos(subject: Subject) -> Iterator[Found]:
    tok, bos = subject.tok, _bos(subject)
    for prompt in subject.prompts:
        ids, wanted = _unpadded(subject, prompt), bool(subject.inserted[0])
        if layouts := _chat_layouts(subject, prompt):
            wanted = all(chat.ids[0] == bos for chat in layouts.samples)
        if wanted and bos is not None and ids[:1] != [bos]:
            yield Found(
                f"{prompt.name} does not begin with {named(tok, bos)}, as every input should.",
                f"It begins with {all_named(tok, ids, 4)}.",
                "Encode plain text with add_special_tokens=True, and conversations with tok.chat.",
            )


def _eos(subject: Subject) -> int | None:
    after = subject.inserted[1]
    return after[-1] if after else subject.tok.eos_id


@lint("prompt-double-eos", "error", needs="prompts")
def _double_eos(subject: Subject) -> Iterator[Found]:
    for prompt in subject.prompts:
        ids = _unpadded(subject, prompt)
        if len(ids) > 1 and ids[-1] == ids[-2] == _eos(subject):
            padding = ", unless this is padding" * (subject.tok.pad_id == ids[-1])
            yield Found(
                f"{prompt.name} ends with EOS twice{padding}.",
                f"It ends with {all_named(subject.tok, ids[-4:])}.",
                "Append EOS in one place only: the text, the template or your own code.",
            )


@lint("prompt-missing-eos", "error", needs="prompts")
def _missing_eos(subject: Subject) -> Iterator[Found]:
    tok, after = subject.tok, subject.inserted[1]
    for prompt in subject.prompts:
        ids = _unpadded(subject, prompt)
        if after and ids[-1:] != after[-1:] and not _chat_layouts(subject, prompt):
            yield Found(
                f"{prompt.name} does not end with {named(tok, after[-1])}, as every input should.",
                f"It ends with {all_named(tok, ids[-4:])}.",
                "Encode with add_special_tokens=True, and truncate by max_length, not by a slice.",
            )


def _around(text: str, start: int, end: int) -> str:
    start, end = max(start - 20, 0), end + 20
    if end - start > 130:
        return f"{text[start : start + 55]!r} ... {text[end - 55 : end]!r}"
    return repr(text[start:end])


def _steps(subject: Subject) -> Iterator[tuple[Prompt, Layouts, str, str, int, int, bool]]:
    """Each two markers in a row that the template knows, their span, and whether they touch."""
    for prompt in subject.prompts:
        if not (layouts := _chat_layouts(subject, prompt)):
            continue
        tok, text = subject.tok, prompt.spelled.text
        # A special token's text that is spelled out is a quotation, and no marker.
        placed = set(zip(prompt.spelled.ids, prompt.spelled.ends, strict=False))
        markers = [
            (marker, start, end)
            for marker, start, end in layouts.markers_in(text)
            if (id := tok.token_to_id(marker)) not in engine_of(tok).special_ids
            or (id, start) in placed
        ]
        # What encoding puts around a text, and padding, are the business of other lints.
        outer = {tok.id_to_token(id) for id in (*subject.inserted[0], tok.pad_id) if id is not None}
        outer -= layouts.follows.keys()
        markers = [each for each in markers if each[0] not in outer]
        for (first, start, middle), (second, resumed, end) in pairwise(markers):
            if first in layouts.follows and (second in layouts.follows or second == END):
                yield prompt, layouts, first, second, start, end, not text[middle:resumed].strip()


@lint("prompt-double-marker", "error", needs="prompts")
def _double_marker(subject: Subject) -> Iterator[Found]:
    told = set()
    for prompt, layouts, first, second, start, end, touching in _steps(subject):
        text, id = prompt.spelled.text, subject.tok.token_to_id(first)
        at_an_end = (id == _bos(subject) and not text[:start].replace(first, "").strip()) or (
            id == _eos(subject) and not text[end:].replace(first, "")
        )
        doubled = first == second and touching and not layouts.follows[first].get(first)
        if doubled and not at_an_end and (prompt.name, first) not in told:
            told.add((prompt.name, first))
            yield Found(
                f"{prompt.name} has {quoted(first)} twice in a row, at character {start:,}.",
                _around(text, start, end),
                f"A stored reply may already end with its marker. {_USE_CHAT}",
                {"marker": first, "character": start},
            )


@lint("prompt-missing-marker", "error", needs="prompts")
def _missing_marker(subject: Subject) -> Iterator[Found]:
    told = set()
    id = _bos(subject)
    bos = None if id is None else subject.tok.id_to_token(id)
    for prompt, layouts, first, second, start, end, touching in _steps(subject):
        text = prompt.spelled.text
        following = text[start + len(first) : start + len(first) + 1]
        if first in layouts.role_openers and not re.match(r"\w", following):
            fault, missing = f"names no role after {quoted(first)}", []
            if touching and first == second:
                continue
        elif second in layouts.follows[first] or second == END or (touching and first == second):
            continue  # A prompt may stop anywhere, for the model to go on from.
        elif missing := layouts.between(first, second) or []:
            if first == START and missing[0] == bos and not (missing := missing[1:]):
                continue
            place = f"between {quoted(first)} and" if first else "before the first"
            fault = f"lacks {' and '.join(map(quoted, missing))} {place} {quoted(second)}"
        else:
            continue
        if (prompt.name, fault) not in told:
            told.add((prompt.name, fault))
            yield Found(
                f"{prompt.name} {fault}, at character {start:,}.",
                _around(text, start, end),
                _USE_CHAT,
                {"missing": missing, "character": start},
            )


@lint("prompt-no-reply-opened", "error", needs="prompts")
def _no_reply_opened(subject: Subject) -> Iterator[Found]:
    for prompt in subject.prompts:
        if (layouts := _chat_layouts(subject, prompt)) and layouts.openings:
            text, (user, reply) = prompt.spelled.text, layouts.openings
            if text.rfind(user) > text.rfind(reply):
                yield Found(
                    f"{prompt.name} ends in the user's turn, with no {quoted(reply)} to open the "
                    "reply. The model may go on writing as the user.",
                    f"It ends with {text[-60:]!r}.",
                    "Pass add_generation_prompt=True.",
                    {"missing": [reply]},
                )


@lint("prompt-marker-as-text", "error", needs="prompts")
def _marker_as_text(subject: Subject) -> Iterator[Found]:
    tok = subject.tok
    special = {
        t.content: t.id for t in engine_of(tok).added_tokens if t.special and t.content.strip()
    }
    for prompt in subject.prompts:
        text, ids = prompt.spelled.text, prompt.spelled.ids
        # One that is a token elsewhere was kept as text on purpose, inside a message.
        split = [name for name, id in special.items() if name in text and id not in ids]
        if split:
            pieces = tok.encode(split[0], add_special_tokens=False)
            yield Found(
                f"{prompt.name} spells {counted(len(split), 'special token')} out in ordinary "
                f"tokens: {some(map(quoted, split), 4)}. The model does not read those as markers.",
                f"{quoted(split[0])} is {all_named(tok, pieces)}, not {special[split[0]]}.",
                f'{_USE_CHAT} Text that is trusted can be encoded with special="parse".',
                {"markers": split},
            )


@lint("prompt-without-template", "warning", needs="prompts")
def _without_template(subject: Subject) -> Iterator[Found]:
    if not (layouts := subject.layouts) or len(layouts.follows) < 2:
        return
    for prompt in subject.prompts:
        if not _chat_layouts(subject, prompt):
            yield Found(
                f"{prompt.name} has none of the chat template's role markers. A chat model will "
                "continue such a text rather than answer it.",
                f"The template's prompts look like {quoted(layouts.samples[0].text[-90:], 90)}.",
                _USE_CHAT,
            )


@lint("prompt-too-long", "error", needs="prompts")
def _too_long(subject: Subject) -> Iterator[Found]:
    limit = subject.tok.max_length
    for prompt in subject.prompts:
        if limit and (count := len(prompt.spelled.ids)) > limit:
            yield Found(
                f"{prompt.name} is longer than the model takes.",
                f"It has {count:,} tokens, and the limit is {limit:,}.",
                "Shorten it: tok.chat takes max_tokens, and tok.chunk splits a text.",
                {"tokens": count, "limit": limit},
            )
