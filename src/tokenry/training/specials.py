"""Chooses the special tokens that open a new vocabulary, with their roles and the template.

Their order is: the added tokens of the tokenizer that is copied, `special_tokens`, any other token
that has a role, and the reserved ones. A role comes from `roles`, or else from the copied
tokenizer, or else from a usual name, as "</s>" is for EOS.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from tokenry import spec as s
from tokenry.base.errors import InputError, InputTypeError
from tokenry.training.options import TrainingOptions, choice

_BERT = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
_SENTENCEPIECE = ("<unk>", "<s>", "</s>")
_END = "<|endoftext|>"
_USUAL_NAMES = {
    "bos": ("<s>", "<bos>", "[bos]", "<|begin_of_text|>", "<|startoftext|>", "<|bos|>"),
    "eos": ("</s>", "<eos>", "[eos]", "<|end_of_text|>", "<|endoftext|>", "<|eos|>"),
    **{
        role: (f"[{role}]", f"<{role}>", f"<|{role}|>")
        for role in ("pad", "unk", "cls", "sep", "mask")
    },
}


def add_to(spec: s.Spec, options: TrainingOptions, *, is_copy: bool, needs_unknown: bool) -> s.Spec:
    """`spec` with the tokens that the options ask for. All added tokens are numbered from 0.

    `is_copy` says that `spec` came from another tokenizer, whose tokens and template then stay.
    """
    spec = _renumbered(spec)
    if options.special_tokens is not None:
        names = _names("special_tokens", options.special_tokens)
    elif is_copy:
        names = []
    elif needs_unknown:
        names = list(_BERT if options.algorithm == "wordpiece" else _SENTENCEPIECE)
    else:  # Packed documents need a token between them.
        names = [] if "eos" in _given_roles(options.roles) else [_END]

    roles = _roles_by_name(names)
    roles |= {role: spec.added_tokens[id].content for role, id in spec.roles.items()}
    roles |= _given_roles(options.roles)
    if needs_unknown:
        roles.setdefault("unk", "[UNK]" if options.algorithm == "wordpiece" else "<unk>")
    reserved = (f"<|reserved_{number}|>" for number in range(options.reserved))

    added = {token.content: token for token in spec.added_tokens}
    for name in (*names, *roles.values(), *reserved):
        added.setdefault(name, s.AddedToken(len(added), name, special=True))
    ids = {role: added[name].id for role, name in roles.items()}
    keeps_template = is_copy and not (options.add_bos or options.add_eos)
    ends = [*spec.stop_ids, *([ids["eos"]] if "eos" in ids else [])]
    return replace(
        spec,
        added_tokens=tuple(added.values()),
        roles=ids,
        stop_ids=tuple(dict.fromkeys(ends)),
        template=spec.template if keeps_template else _template(ids, options),
    )


def _roles_by_name(names: list[str]) -> dict[str, str]:
    """The role of each token that has one of the usual names, in any case."""
    given = {name.lower(): name for name in reversed(names)}  # Reversed, so that the first wins.
    return {
        role: found
        for role, usual in _USUAL_NAMES.items()
        if (found := next((given[name] for name in usual if name in given), None))
    }


def _names(option: str, given: object) -> list[str]:
    """The tokens that an option lists, checked. A set is sorted, so that every run agrees."""
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise InputTypeError(
            f'{option} must be a list, as in ["<s>", "</s>"]. Roles go in roles={{"bos": "<s>"}}.'
        )
    names = sorted(given, key=str) if isinstance(given, set | frozenset) else list(given)
    for name in names:
        # The round trip through UTF-8 finds lone surrogates.
        if not isinstance(name, str) or not name or name.encode(errors="replace").decode() != name:
            raise InputError(f"Each token in {option} must be some text, not {name!r}.")
    return names


def _given_roles(given: object) -> dict[str, str]:
    """The `roles` option, checked."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputTypeError('roles must map each role to its token, as in {"eos": "</s>"}.')
    roles = (choice("role", role, _USUAL_NAMES) for role in given)
    return dict(zip(roles, _names("roles", given.values()), strict=True))


def _template(ids: Mapping[str, int], options: TrainingOptions) -> s.Template:
    """The template that adds BOS and EOS as asked; or BERT's, if there are CLS and SEP."""

    def inserted(role: str, wanted: bool, type_id: int = 0) -> tuple[s.Slot, ...]:
        if wanted and role not in ids:
            raise InputError(
                f"add_{role} needs a token in the role {role!r}. Name one with --role {role}=TOKEN "
                f"(roles={{{role!r}: ...}})."
            )
        return (s.Slot((ids[role],), type_id),) if wanted else ()

    bos, eos = options.add_bos, options.add_eos
    if not (bos or eos) and "cls" in ids and "sep" in ids:
        single = (*inserted("cls", True), s.Slot("A"), *inserted("sep", True))
        return s.Template(single, (*single, s.Slot("B", 1), *inserted("sep", True, 1)))
    single = (*inserted("bos", bos), s.Slot("A"), *inserted("eos", eos))
    second = (*inserted("bos", bos, 1), s.Slot("B", 1), *inserted("eos", eos, 1))
    return s.Template(single, single + second)


def _renumbered(spec: s.Spec) -> s.Spec:
    """`spec` with an added token for every ID that its settings name, all numbered from 0.

    The old model is about to go, and these tokens must outlive it.
    """
    roles = dict(spec.roles)
    if spec.model.unk_id is not None:
        roles["unk"] = spec.model.unk_id
    old = {token.id: token for token in spec.added_tokens}
    for id in (*roles.values(), *spec.stop_ids, *spec.template.ids):
        if id not in old:
            content = spec.model.tokens[id] if id < len(spec.model.tokens) else None
            old[id] = s.AddedToken(id, content or f"<|unassigned_{id}|>", special=True)
    added: dict[str, s.AddedToken] = {}
    # Old IDs with the same text get the same new ID.
    new = {
        id: added.setdefault(token.content, replace(token, id=len(added))).id
        for id, token in sorted(old.items())
    }
    return replace(
        spec,
        added_tokens=tuple(added.values()),
        roles={role: new[id] for role, id in roles.items()},
        stop_ids=tuple(new[id] for id in spec.stop_ids),
        template=spec.template.renumbered(new),
    )
