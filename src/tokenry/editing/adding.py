"""`add_tokens`: checks what is asked, applies it, and proves that each new word works."""

import re
from collections.abc import Iterable, Mapping

from tokenry.base import guard
from tokenry.base.errors import InputError, InputTypeError
from tokenry.editing import settings
from tokenry.editing.result import Edit
from tokenry.editing.vocabulary import lists, spec_of
from tokenry.editing.words import Words
from tokenry.engine import engine_of
from tokenry.engine.parts import model_rows, splitting
from tokenry.spec.whole_words import JOINER, MARK
from tokenry.tokenizer import Tokenizer

LONGEST_TOKEN = 1000
# Each word is tried between these. A listed phrase may run into one of them, so any will do.
_FRAMES = (("a", ", a"), ("of", "; of"), ("to", " to"))


@guard.guarded()
def add_tokens(
    tokenizer: Tokenizer,
    tokens: Iterable[str] = (),
    *,
    special: bool = False,
    whole_words: bool = True,
    roles: Mapping[str, str | None] | None = None,
    rename: Mapping[str, str] | None = None,
    template: str | None = None,
    pair_template: str | None = None,
    chat_template: str | Mapping[str, str] | None = None,
) -> Edit:
    """Add words or `special` tokens, and set names, roles and templates. Old IDs all stay.

    A word matches as a whole word, with or without a space before it. In a script without spaces,
    or with `whole_words=False`, it also matches inside longer ones. `roles` maps "pad", "eos" and
    so on to tokens, which are added as special ones if they are new. `rename` maps reserved tokens
    to their new names. `template` is written as in "<s> $A </s>".

    >>> gpt2 = tokenry.load("openai-community/gpt2")
    >>> tokenry.add_tokens(gpt2, ["statin"]).tokenizer.encode("a statin")
    [64, 50258]
    >>> tokenry.add_tokens(gpt2, roles={"pad": "<pad>"}).tokenizer.pad_id
    50257
    """
    spec, size = spec_of(tokenizer), tokenizer.vocab_size
    given = _checked(tokens, "tokens")
    roles, rename = _mapping(roles, "roles"), _mapping(rename, "rename")
    holders = _checked((token for token in roles.values() if token is not None), "roles")
    _checked([*rename, *rename.values()], "rename")
    if not all(isinstance(text, str | None) for text in (template, pair_template)):
        raise InputTypeError("A template is a string, as in '<s> $A </s>'.")
    notes: list[str] = []

    if rename:
        spec = settings.renamed(spec, rename)
    words = [] if special else _new_words(tokenizer, [t for t in given if t not in holders], notes)
    texts: dict[int, str] = {}
    forms: dict[str, str] = {}
    if words:
        grown = Words(spec, size)
        words = grown.trimmed(words)
        grown.add(words, whole=whole_words)
        spec, size, texts = grown.spec, grown.size, grown.texts
        forms = {word: grown.plain(word) for word in words}

    ids, reserved, specials = settings.ids_of(spec), settings.reserved_ids(spec), {}
    missing = [token for token in holders if token not in ids]
    for token in dict.fromkeys([*(given if special else ()), *missing]):
        id = ids.get(token)
        if id is None or id not in reserved:
            if id is not None:
                notes.append(
                    f"{token!r} is also the ordinary token {id}. tokenizer.json cannot give one "
                    "text two IDs, so save as tokenry, or choose another name."
                )
            id, texts[size], size = size, token, size + 1
        specials[id] = token
    spec = settings.made_special(spec, specials)

    for role, holder in roles.items():
        spec = settings.with_role(spec, role, holder)
    if template is not None or pair_template is not None:
        spec = settings.with_template(spec, template, pair_template)
    if chat_template is not None:
        spec = settings.with_chat_template(spec, chat_template)
    now = {token.id for token in spec.added_tokens if token.special}
    before = tokenizer.spec.added_tokens
    if lost := [token.content for token in before if token.id in now and not token.special]:
        notes.append(
            f"Special now, so no longer matched in plain text: {_some(lost)}. "
            'To match them, encode with --special parse (special="parse").'
        )
    edit = Edit(tokenizer, spec, parts=_parts(tokenizer, texts), notes=notes)
    _prove(tokenizer, edit.tokenizer, forms)
    return edit


def _checked(tokens: Iterable[str], name: str) -> list[str]:
    if isinstance(tokens, str | bytes) or not isinstance(tokens, Iterable):
        raise InputTypeError(f"{name} must be a list of strings, not one {type(tokens).__name__}.")
    found = sorted(tokens, key=str) if isinstance(tokens, set | frozenset) else list(tokens)
    for token in found:
        if not isinstance(token, str):
            raise InputTypeError(f"Each of {name} must be a string, not {type(token).__name__}.")
        if not 0 < len(token) <= LONGEST_TOKEN:
            raise InputError(
                f"A token has 1 to {LONGEST_TOKEN:,} characters, and {token[:40]!r} in {name} has "
                f"{len(token):,}."
            )
        if bad := re.search(f"[\ud800-\udfff{MARK}{JOINER}]", token):
            raise InputError(f"{token!r} in {name} holds U+{ord(bad[0]):04X}, which is not text.")
    return list(dict.fromkeys(found))


def _mapping(value: Mapping[str, str | None] | None, name: str) -> dict[str, str]:
    if not isinstance(value, Mapping | None):
        raise InputTypeError(f"{name} must be a dict, not {type(value).__name__}.")
    return dict(value or {})  # type: ignore[arg-type]


def _encoded(tokenizer: Tokenizer, texts: Iterable[str]) -> list[list[int]]:
    return lists(engine_of(tokenizer).rows(texts, add_special_tokens=False, special="text"))


def _new_words(tokenizer: Tokenizer, given: list[str], notes: list[str]) -> list[str]:
    """Those that are not one token yet. Every word gets the space before it, so none brings one."""
    words = list(dict.fromkeys(word.strip() for word in given))
    if "" in words:
        raise InputError("A word cannot be only white space. Add it as a special token.")
    specials = {token.content for token in tokenizer.spec.added_tokens if token.special}
    for word in specials.intersection(words):
        raise InputError(f"{word!r} is a special token already, so it cannot be a word.")
    [lead], bare = _encoded(tokenizer, ["a"]), _encoded(tokenizer, words)
    spaced = (ids[len(lead) :] for ids in _encoded(tokenizer, (f"a {word}" for word in words)))
    forms = zip(bare, spaced, strict=True)
    known = [
        word
        for word, (a, b) in zip(words, forms, strict=True)
        if len(a) == len(b) == 1 and _is_token_of(tokenizer, a[0], word)
    ]
    if known:
        notes.append(f"Already one token, so left alone: {_some(known)}.")
    skipped = set(known)
    return [word for word in words if word not in skipped]


def _is_token_of(tokenizer: Tokenizer, id: int, word: str) -> bool:
    """Whether the one token that a word gives stands for it, if perhaps in another case."""
    return tokenizer.decode([id]).strip().casefold() == word.casefold()


def _some(words: list[str]) -> str:
    more = f" and {len(words) - 5:,} more" if len(words) > 5 else ""
    return ", ".join(map(repr, words[:5])) + more


def _parts(original: Tokenizer, texts: dict[int, str]) -> dict[int, list[int]]:
    """The old tokens of each text, without the space that some tokenizers put before any text."""
    spec = original.spec
    pieces = splitting(spec)
    first, *others = pieces("a") or [""]
    dummy = "" if others or not first.endswith("a") else first[:-1]
    if not dummy or not texts:
        return dict(zip(texts, _encoded(original, texts.values()), strict=True))
    joined = ["".join(pieces(text.removeprefix(" "))) for text in texts.values()]
    spelled = [
        each if text.startswith(" ") else each.removeprefix(dummy)
        for each, text in zip(joined, texts.values(), strict=True)
    ]
    return dict(zip(texts, lists(model_rows(spec.model, spelled)), strict=True))


def _spells(decoded: str, *forms: str) -> bool:
    """Spaces aside, since some decoders tidy those within a phrase."""
    return any(form.replace(" ", "") in decoded.replace(" ", "") for form in forms)


def _prove(original: Tokenizer, edited: Tokenizer, forms: dict[str, str]) -> None:
    """Refuse the edit unless each word is one token that decodes right, and spares the rest."""
    failing = list(forms)
    for before, after in _FRAMES if forms else ():
        head, frame = _encoded(edited, [before, before + after])
        at, rows = len(head), _encoded(edited, (f"{before} {word}{after}" for word in failing))
        failing = [
            word
            for word, ids in zip(failing, rows, strict=True)
            if ids[:at] + ids[at + 1 :] != frame
            or not _spells(edited.decode(ids[at : at + 1]), word, forms[word])
        ]
    if failing:
        cut = len(splitting(edited.spec)(failing[0])) > 1
        cause = "it is cut into pieces first" if cut else "the word or its neighbours would change"
        raise InputError(
            f"{engine_of(original).name} cannot hold {_some(failing)} as one word: {cause}. "
            "Add its parts, or add it as a special token."
        )
