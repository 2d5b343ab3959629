"""Gives the pieces of a SentencePiece model the IDs that a vocab.json lists for them.

Marian and M2M100 cut a text with SentencePiece, and then look each piece up by its text. The two
files were made apart, so either may have what the other lacks:

    only in vocab.json    never cut out, such as a piece of Marian's other language
    only in the model     cut out like any other, and then unknown

One more case follows from the lookup. SentencePiece gives a run of characters that it does not know
as one piece, and vocab.json may know that very run. Such tokens are called *foreign* here.
"""

import re
from dataclasses import replace
from itertools import count, groupby
from typing import Any

from tokenry import spec as s
from tokenry.base.alphabet import MARKER
from tokenry.base.errors import FormatError
from tokenry.formats.fields import RESTORE, Fields, show
from tokenry.formats.vocabulary import by_id
from tokenry.spec.whole_words import JOINER, MARK
from tokenry.spec.word_lists import any_of

# Marian is told its target language by such a token, which the user writes into the text.
_TARGET_LANGUAGE = r">>[\w-]+<<"
# A foreign token scores as its unknown characters do, but this much above any way to cut it. That
# is more than a sum in 32 bits can lose by rounding.
_LEAD = 1 / 32


def renumbered(spec: s.Spec, listed: Fields, unknown: str) -> s.Spec:
    """The Spec of a .model file under the IDs in `listed`, of which `unknown` is one token."""
    old, ids = spec.model, listed.values
    tokens = by_id(ids, list(ids.values()), listed.file)
    if unknown not in ids:
        raise FormatError(
            f"{listed.file} has no {show(unknown)}, its token for unknown text. {RESTORE}"
        )
    if old.scores is None:
        raise FormatError(f"{listed.file} goes only with a Unigram or BPE model. {RESTORE}")
    scores = {
        piece: old.scores[id]
        for id, piece in enumerate(old.tokens)
        if piece and id not in old.hidden
    }
    if sum(piece in ids for piece in scores) * 10 < min(len(scores), len(ids)):
        raise FormatError(
            f"{listed.file} has hardly any of the pieces of the SentencePiece file beside it, so "
            f"the two belong to different models. {RESTORE}"
        )
    known = set("".join(scores))
    foreign = [token for token in ids if token and known.isdisjoint(token) and token != unknown]
    foreign *= not old.byte_fallback  # Then no character is unknown.

    def moved(some: frozenset[int]) -> frozenset[int]:
        return frozenset(ids[old.tokens[id] or ""] for id in some if old.tokens[id] in ids)

    changes: dict[str, Any] = {"frozen": moved(old.frozen)}
    lacking = {piece: score for piece, score in scores.items() if piece not in ids}
    if isinstance(old, s.Unigram):
        each = (old.unk_score or 0) + _LEAD
        scores |= {token: len(token) * each - _LEAD for token in foreign}
        marks_runs = bool(foreign)
        changes["unlisted"] = tuple(lacking.items())
    else:
        assert isinstance(old, s.BPE)
        scores |= dict.fromkeys(foreign, 0.0)
        marks_runs = bool(foreign or lacking) and not old.byte_fallback
        changes = {
            "frozen": changes["frozen"] | {ids[token] for token in foreign},
            "unused": moved(old.unused),
            "unlisted": tuple(item for item in lacking.items() if len(item[0]) > 1),
            "fuse_unk": not marks_runs,  # Two unknown pieces in a row are two tokens.
        }
    model = replace(
        old,
        tokens=tokens,
        scores=tuple(scores.get(token or "", 0.0) for token in tokens),
        unk_id=ids[unknown],
        hidden=frozenset(id for token, id in ids.items() if token not in scores),
        **changes,
    )
    added = (
        *(replace(t, id=ids[t.content]) for t in spec.added_tokens if t.content in ids),
        *(
            s.AddedToken(ids[t], t)
            for t in ids
            if t[:2] == ">>" and re.fullmatch(_TARGET_LANGUAGE, t)
        ),
    )
    spec = replace(spec, model=model, added_tokens=added, roles={}, stop_ids=())
    return _with_runs_marked(spec, known, foreign) if marks_runs else spec


def _with_runs_marked(spec: s.Spec, known: set[str], foreign: list[str]) -> s.Spec:
    """`spec` with a step that blots out each run of unknown characters, unless it is a token.

    The model can then find a foreign token only where it is a whole run.
    """
    used = known.union(*foreign)
    blot = next(character for character in map(chr, count(0xE000)) if character not in used)
    # Words that are added later get their marks before this step, and must keep them.
    other = f"[^{_ranges(known | {MARK, JOINER})}]"
    start = f"(?<!{other})" + (f"(?={other})(?!{any_of(foreign)}(?!{other}))" if foreign else "")
    words: tuple[s.Split, ...] = ()
    if not isinstance(spec.model, s.BPE):
        # A Unigram adds a score for each unknown character, so the run keeps its length.
        run = rf"(?:\G(?<={other})|{start}){other}"
    else:
        run = f"{start}{other}+"
        # The new step hides from the compiler where words end, so they are cut for it, if safe.
        pieces = (*spec.model.tokens, *(piece for piece, _ in spec.model.unlisted))
        if not any(MARKER in piece[1:] for piece in pieces if piece):
            words = (s.Split(s.Pattern(MARKER, "literal"), "merged_with_next"),)
    step = s.Replace(s.Pattern(run), blot)
    return replace(spec, normalizers=(*spec.normalizers, step), pre_tokenizers=words)


def _ranges(characters: set[str]) -> str:
    """The inside of a regex's class that has these characters."""

    def escaped(code: int) -> str:
        return chr(code) if code > 0x7F else rf"\x{code:02X}"

    parts = []
    for _, group in groupby(enumerate(sorted(map(ord, characters))), lambda at: at[1] - at[0]):
        codes = [code for _, code in group]
        parts.append(escaped(codes[0]) + f"-{escaped(codes[-1])}" * (len(codes) > 1))
    return "".join(parts)
