"""Lints of the special tokens: their roles, what inserts them, and the chat template.

A role is a job such as BOS, EOS or padding. These faults seldom raise an error anywhere. They show
as a model that answers worse, or that does not stop.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from tokenry.analysis.checking.chat_format import MARKER_SHAPE
from tokenry.analysis.checking.findings import Found, lint
from tokenry.analysis.checking.subject import Subject
from tokenry.analysis.wording import all_named, counted, named, quoted, some
from tokenry.base.errors import InputError

_NEW_PAD = (
    "Give padding a token of its own: a reserved one, or a new one with a new row in the model."
)


@lint("no-pad-token", "warning")
def _no_pad_token(subject: Subject) -> Iterator[Found]:
    if subject.tok.pad_id is None:
        yield Found(
            "There is no padding token, so texts of different lengths cannot form a batch.",
            'tok(["a", "a b"], padding=True) is an error.',
            f"{_NEW_PAD} For inference alone, EOS with an attention mask will do.",
        )


@lint("pad-is-eos", "warning")
def _pad_is_eos(subject: Subject) -> Iterator[Found]:
    tok = subject.tok
    if tok.pad_id is not None and tok.pad_id == tok.eos_id:
        yield Found(
            "The padding token is also EOS. A collator that hides padding from the loss by its ID "
            "hides every EOS too, and the model does not learn to stop.",
            f"Both are {named(tok, tok.pad_id)}.",
            f"{_NEW_PAD} Or hide padding by the attention mask, as chat_batch does.",
            {"id": tok.pad_id},
        )


@lint("inserted-twice", "error")
def _inserted_twice(subject: Subject) -> Iterator[Found]:
    tok = subject.tok
    # Each template with the runs of IDs to search, and the IDs to show, and what those are of.
    templates = {
        "The template that encode applies": (
            subject.spec.template.around_text,
            tok.encode(""),
            "an empty text",
        )
    }
    if subject.chat_format and (chat := subject.chat_format.turns(1)):
        templates["The chat template"] = (chat.ids[:2], []), chat.ids[:2], "a conversation"
    for who, (sides, ids, what) in templates.items():
        pairs = [pair for side in sides for pair in pairwise(side)]
        if twice := [a for a, b in pairs if a == b and a in subject.spec.roles.values()]:
            yield Found(
                f"{who} writes {named(tok, twice[0])} twice in a row.",
                f"The IDs of {what} begin with {all_named(tok, ids)}.",
                "Remove one of the two, unless the model was trained so.",
                {"id": twice[0]},
            )


@lint("double-bos", "warning")
def _double_bos(subject: Subject) -> Iterator[Found]:
    tok, before = subject.tok, subject.engine.opening
    chat = subject.chat_format and subject.chat_format.turns(1, prompt=True)
    if chat and before and chat.ids[0] == before[-1]:
        ids = tok.encode(chat.text, special="parse")
        yield Found(
            "The chat template writes BOS, and encoding inserts another. Code that renders a "
            "conversation to text and then encodes that text gets both.",
            f"Its IDs then begin with {all_named(tok, ids[: len(before) + 2])}.",
            "Take the IDs from tok.chat, or encode the text with add_special_tokens=False.",
            {"id": before[-1]},
        )


@lint("chat-template-fails", "error")
def _chat_template_fails(subject: Subject) -> Iterator[Found]:
    if (chat_format := subject.chat_format) and not chat_format.samples:
        yield Found(
            "The chat template lays out no conversation of plain text, with or without tools.",
            str(chat_format.failure),
            "Mend the template. If it needs variables or other content by design, ignore this.",
        )


@lint("marker-not-a-token", "warning")
def _marker_not_a_token(subject: Subject) -> Iterator[Found]:
    if not (
        chat := subject.chat_format
        and (subject.chat_format.turns(4) or subject.chat_format.turns(1))
    ):
        return
    tok = subject.tok
    written = {tok.id_to_token(id) for id in chat.ids}
    markers = dict.fromkeys(re.findall(MARKER_SHAPE, chat.text))
    if split := [marker for marker in markers if marker not in written]:
        ids = subject.plain_ids(split[0]) or []
        yield Found(
            f"The chat template writes {counted(len(split), 'marker')} with no token: "
            f"{some(map(quoted, split), 4)}. The template may be another model's, and any user "
            "can type such a marker.",
            f"{quoted(split[0])} becomes {all_named(tok, ids)}.",
            "Use the model's own template, or add the markers as special tokens before training.",
            {"markers": split},
        )


@lint("turn-end-not-stop", "warning")
def _turn_end_not_stop(subject: Subject) -> Iterator[Found]:
    if not (chat := subject.chat_format and subject.chat_format.turns(2)):
        return
    tok = subject.tok
    try:
        # Not every template lets the reply's tokens be told from the rest.
        reply = [id for id, own in zip(chat.ids, chat.assistant_mask, strict=True) if own]
    except InputError:
        return
    stops = tok.stop_ids or [id for id in [tok.eos_id] if id is not None]
    if reply[-1] in subject.engine.special_ids and not set(reply) & set(stops):
        yield Found(
            "The token that ends a reply is not among those that stop generation, so the model "
            "will run on into the next turn.",
            f"Replies end with {named(tok, reply[-1])}; the stops are {all_named(tok, stops)}.",
            f'Add {reply[-1]} to "eos_token_id" in generation_config.json.',
            {"id": reply[-1], "stop_ids": list(stops)},
        )
