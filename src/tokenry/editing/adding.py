"""`add_tokens` checks what is asked, applies it, and verifies that each new word works.

The changes are made in an order in which each can use the one before: new names, words, special
tokens, roles and then templates. Old IDs never move.

No method of adding words suits every pipeline that a file can describe. So the edited tokenizer is
tried on each word, and an edit that does not work is refused.
"""

import re
from collections.abc import Iterable, Mapping

from tokenry.base import guard
from tokenry.base.errors import InputError, InputTypeError, first_few
from tokenry.editing import settings
from tokenry.editing.result import Edit
from tokenry.editing.vocabulary import lists
from tokenry.editing.words import add_words
from tokenry.editing.words.growing import Forms, GrowingSpec
from tokenry.engine import engine_of
from tokenry.engine.parts import model_rows, splitting
from tokenry.spec.whole_words import JOINER, MARK
from tokenry.tokenizer import Tokenizer

_LONGEST_TOKEN = 1000
# Each word is tried between these. A listed phrase may run into one of them, so any will do.
_CONTEXTS = (("a", ", a"), ("of", "; of"), ("to", " to"))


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
    spec, size = engine_of(tokenizer).spec, tokenizer.vocab_size
    given = _checked(tokens, "tokens")
    roles, rename = _mapping(roles, "roles"), _mapping(rename, "rename")
    role_tokens = _checked((token for token in roles.values() if token is not None), "roles")
    _checked([*rename, *rename.values()], "rename")
    if not all(isinstance(text, str | None) for text in (template, pair_template)):
        raise InputTypeError("A template is a string, as in '<s> $A </s>'.")
    notes: list[str] = []

    if rename:
        spec = settings.renamed(spec, rename)
    words = (
        [] if special else _new_words(tokenizer, [t for t in given if t not in role_tokens], notes)
    )
    texts: dict[int, str] = {}  # The text that each new ID stands for.
    forms: Forms = {}
    if words:
        grown = GrowingSpec(spec, size)
        forms = grown.forms_of(words)
        add_words(grown, forms, whole=whole_words)
        spec, size, texts = grown.spec, grown.size, grown.texts

    # A special token keeps a reserved ID if it has one, and otherwise gets a new ID.
    ids, reserved, specials = settings.ids_of(spec), settings.reserved_ids(spec), {}
    missing = [token for token in role_tokens if token not in ids]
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

    for role, role_token in roles.items():
        spec = settings.with_role(spec, role, role_token)
    if template is not None or pair_template is not None:
        spec = settings.with_template(spec, template, pair_template)
    if chat_template is not None:
        spec = settings.with_chat_template(spec, chat_template)
    newly_special = spec.special_ids - tokenizer.spec.special_ids
    if lost := [t.content for t in tokenizer.spec.added_tokens if t.id in newly_special]:
        notes.append(
            f"Special now, so no longer matched in plain text: {_first_few(lost)}. "
            'To match them, encode with --special parse (special="parse").'
        )
    edit = Edit(tokenizer, spec, parts=_parts(tokenizer, texts), notes=notes)
    _verify(tokenizer, edit.tokenizer, forms)
    return edit


def _checked(tokens: Iterable[str], name: str) -> list[str]:
    """The distinct tokens of the option `name`, checked. A set is sorted, to fix their order."""
    if isinstance(tokens, str | bytes) or not isinstance(tokens, Iterable):
        raise InputTypeError(f"{name} must be a list of strings, not one {type(tokens).__name__}.")
    found = sorted(tokens, key=str) if isinstance(tokens, set | frozenset) else list(tokens)
    for token in found:
        if not isinstance(token, str):
            raise InputTypeError(f"Each of {name} must be a string, not {type(token).__name__}.")
        if not 0 < len(token) <= _LONGEST_TOKEN:
            raise InputError(
                f"A token has 1 to {_LONGEST_TOKEN:,} characters, and {token[:40]!r} in {name} has "
                f"{len(token):,}."
            )
        if bad := re.search(f"[\ud800-\udfff{MARK}{JOINER}]", token):
            raise InputError(f"{token!r} in {name} holds U+{ord(bad[0]):04X}, which is not text.")
    return list(dict.fromkeys(found))


def _mapping(value: Mapping[str, str | None] | None, name: str) -> dict[str, str]:
    """An option that takes a dict, checked. None gives an empty one."""
    if not isinstance(value, Mapping | None):
        raise InputTypeError(f"{name} must be a dict, not {type(value).__name__}.")
    return dict(value or {})  # type: ignore[arg-type]


def _encoded(tokenizer: Tokenizer, texts: Iterable[str]) -> list[list[int]]:
    """The IDs of each text as plain text, without the template's."""
    return lists(engine_of(tokenizer).rows(texts, add_special_tokens=False, special="text"))


def _new_words(tokenizer: Tokenizer, given: list[str], notes: list[str]) -> list[str]:
    """The given words that are not one token yet. `notes` is told of the others.

    Spaces around a word are dropped, since every word is added with and without one before it.
    """
    words = list(dict.fromkeys(word.strip() for word in given))
    if "" in words:
        raise InputError("A word cannot be only white space. Add it as a special token.")
    specials = {token.content for token in tokenizer.spec.added_tokens if token.special}
    if clashes := specials.intersection(words):
        raise InputError(f"{min(clashes)!r} is a special token already, so it cannot be a word.")
    # A word after a space is tried behind "a", since some tokenizers strip or add an opening space.
    [lead], bare = _encoded(tokenizer, ["a"]), _encoded(tokenizer, words)
    spaced = (ids[len(lead) :] for ids in _encoded(tokenizer, (f"a {word}" for word in words)))
    known = [
        word
        for word, a, b in zip(words, bare, spaced, strict=True)
        if len(a) == len(b) == 1 and _is_token_of(tokenizer, a[0], word)
    ]
    if known:
        notes.append(f"Already one token, so left alone: {_first_few(known)}.")
    skipped = set(known)
    return [word for word in words if word not in skipped]


def _is_token_of(tokenizer: Tokenizer, id: int, word: str) -> bool:
    """Whether the one token that a word gives stands for it, if perhaps in another case."""
    return tokenizer.decode([id]).strip().casefold() == word.casefold()


def _first_few(words: list[str]) -> str:
    """Up to five of the words, for a message."""
    return first_few(list(map(repr, words)))


def _parts(original: Tokenizer, texts: dict[int, str]) -> dict[int, list[int]]:
    """The old tokens of each text, without the space that some tokenizers put before any text."""
    spec = original.spec
    pieces = splitting(spec)
    # Whatever the steps put before "a" is the dummy space, as the model would see it.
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
    """Whether `decoded` holds one of `forms`, spaces aside, since some decoders tidy those."""
    return any(form.replace(" ", "") in decoded.replace(" ", "") for form in forms)


def _verify(original: Tokenizer, edited: Tokenizer, forms: Forms) -> None:
    """Refuse the edit unless each word is one token that decodes right and spares the rest."""
    failing = list(forms)
    for before, after in _CONTEXTS if forms else ():
        # Without the one token at the word's place, the IDs must be those of the context alone.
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
            f"{engine_of(original).name} cannot hold {_first_few(failing)} as one word: {cause}. "
            "Add its parts, or add it as a special token."
        )
