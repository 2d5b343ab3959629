"""The edits that keep the size: names of reserved tokens, roles and templates."""

import re
from collections.abc import Mapping
from dataclasses import replace

from tokenry import spec as s
from tokenry.editing.vocabulary import byte_token_ids
from tokenry.errors import InputError, InputTypeError
from tokenry.formats.side_files import ROLES

_PLACEHOLDER = re.compile(r"\[unused\d+\]|<unused_?\d+>")


def find(spec: s.Spec, token: str) -> int | None:
    for added in spec.added_tokens:
        if added.content == token:
            return added.id
    return spec.model.tokens.index(token) if token in spec.model.tokens else None


def is_reserved(spec: s.Spec, id: int) -> bool:
    """Whether the token is no part of how ordinary text is encoded."""
    model = spec.model
    if any(added.id == id for added in spec.added_tokens):
        return True
    if id in model.hidden:
        return id not in byte_token_ids(model)
    return bool(_PLACEHOLDER.fullmatch(model.tokens[id] or ""))


def made_special(spec: s.Spec, id: int, content: str) -> s.Spec:
    """`spec` with `content` as the special token `id`, which is new or reserved."""
    old = next((added for added in spec.added_tokens if added.id == id), s.AddedToken(id, content))
    others = (added for added in spec.added_tokens if added.id != id)
    new = replace(old, content=content, special=True, normalized=old.special and old.normalized)
    return replace(spec, added_tokens=tuple(sorted([*others, new], key=lambda added: added.id)))


def renamed(spec: s.Spec, old: str, new: str) -> s.Spec:
    id, model = find(spec, old), spec.model
    if id is None:
        raise InputError(f"Cannot rename {old!r}: there is no such token. Check its spelling.")
    merged = isinstance(model, s.BPE) and any(
        old in pair or old == "".join(pair) for pair in model.merges or ()
    )
    if merged or not is_reserved(spec, id):
        raise InputError(
            f"Cannot rename {old!r}: text is encoded with it. Rename a special or unused token, "
            f"or add {new!r} as a new one."
        )
    if find(spec, new) is not None:
        raise InputError(f"Cannot rename {old!r} to {new!r}, which is a token already.")
    if model.tokens[id : id + 1] == (old,):
        model = replace(model, tokens=(*model.tokens[:id], new, *model.tokens[id + 1 :]))
    templates = {name: text.replace(old, new) for name, text in spec.chat_templates.items()}
    spec = replace(spec, model=model, chat_templates=templates)
    is_added = any(added.id == id for added in spec.added_tokens)
    return spec if id == model.unk_id and not is_added else made_special(spec, id, new)


def with_role(spec: s.Spec, role: str, token: str | None) -> s.Spec:
    """`token` is in the vocabulary. None takes the role away."""
    if role not in ROLES:
        raise InputError(f"There is no role {role!r}. Use {', '.join(ROLES)}.")
    id = None if token is None else find(spec, token)
    if role == "unk" and spec.model.unk_id not in (None, id):
        raise InputError(
            f"Unknown text is encoded as {spec.model.tokens[spec.model.unk_id or 0]!r}, so the "
            "role unk stays with that token. To call it something else, rename it."
        )
    if token is None or id is None:
        return replace(spec, roles={name: old for name, old in spec.roles.items() if name != role})
    if is_reserved(spec, id) and id != spec.model.unk_id:
        spec = made_special(spec, id, token)
    stop_ids = tuple(dict.fromkeys((id, *spec.stop_ids))) if role == "eos" else spec.stop_ids
    return replace(spec, roles={**spec.roles, role: id}, stop_ids=stop_ids)


def with_template(spec: s.Spec, single: str | None, pair: str | None) -> s.Spec:
    """Without `pair`, each text of a pair is framed as a single one is."""
    first = spec.template.single if single is None else _slots(spec, single, ["A"])
    if pair is None:
        second = (s.Slot("B" if slot.content == "A" else slot.content, 1) for slot in first)
        both = (*first, *second)
    else:
        both = _slots(spec, pair, ["A", "B"])
    return replace(spec, template=replace(spec.template, single=first, pair=both))


def _slots(spec: s.Spec, template: str, texts: list[str]) -> tuple[s.Slot, ...]:
    slots = []
    for item in template.split():
        typed = re.fullmatch(r"(.+):([0-9]{1,2})", item) if find(spec, item) is None else None
        name, type_id = (typed[1], int(typed[2])) if typed else (item, 0)
        if name.upper() in ("$A", "$B"):
            slots.append(s.Slot("A" if name.upper() == "$A" else "B", type_id))
        elif (id := find(spec, name)) is not None:
            slots.append(s.Slot((id,), type_id))
        else:
            raise InputError(
                f"The template {template!r} names {name!r}, which is not a token. Add it as a "
                "special token, and put spaces between the template's parts."
            )
    if sorted(slot.content for slot in slots if isinstance(slot.content, str)) != texts:
        wanted = " and ".join(f"${text}" for text in texts)
        raise InputError(
            f"The template {template!r} must hold {wanted} once, as in '<s> $A </s>'. "
            "In a shell, put it in single quotes."
        )
    return tuple(slots)


def with_chat_template(spec: s.Spec, source: str | Mapping[str, str]) -> s.Spec:
    """A string replaces the default template, and a mapping the ones that it names."""
    import jinja2

    from tokenry.chat import limits, sandbox

    named = {"default": source} if isinstance(source, str) else source
    if not isinstance(named, Mapping) or not all(
        isinstance(text, str) for pair in named.items() for text in pair
    ):
        raise InputTypeError("chat_template is a template's text, or a mapping of names to texts.")
    for name, text in named.items():
        if "{{" not in text and "{%" not in text:
            raise InputError(
                f"The chat template {text[:60]!r} has no Jinja in it. Give the template's text."
            )
        try:
            sandbox._compiled(text)
        except (jinja2.TemplateSyntaxError, limits.LimitError, RecursionError, SyntaxError) as e:
            line = f"line {e.lineno}: " if isinstance(e, jinja2.TemplateSyntaxError) else ""
            raise InputError(f"The chat template {name!r} does not compile: {line}{e}") from None
    return replace(spec, chat_templates={**spec.chat_templates, **named})
