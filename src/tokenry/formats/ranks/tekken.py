"""Reads tekken.json, as mistral-common does: ranks, placed after a block of special tokens.

With 1,000 special tokens, those have the IDs 0 to 999, and the token of rank 0 has the ID 1,000.
The file may list more ranks than the model uses, and fewer special tokens than the block holds.
A text starts with BOS, and the file's version says how a conversation is laid out.
"""

import re
from dataclasses import replace
from operator import itemgetter
from typing import Any

from tokenry.formats import templates
from tokenry.formats.fields import Fields, show
from tokenry.formats.limits import MAX_IMPLIED_TOKENS
from tokenry.formats.ranks.reader import BASE64, build, check_tokens, spelled, with_bos
from tokenry.spec import MAX_ID, Spec

# Files up to this version need not list their special tokens, and then have the ones below.
_LAST_VERSION_WITHOUT_SPECIALS = 7
_EARLY_SPECIALS = (
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]"),
    *("[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]"),
    *("[IMG_END]", "[PREFIX]", "[MIDDLE]", "[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]"),
    "[TOOL_CONTENT]",
)
_FIRST_VERSION_WITH_REASONING = 13
_ROLES = {"unk": "<unk>", "bos": "<s>", "eos": "</s>", "pad": "<pad>"}


def from_fields(root: Fields) -> Spec:
    """The Spec of a parsed tekken.json."""
    config = root.child("config")
    size = config.number("default_vocab_size", most=MAX_ID + 1)
    offset = config.number("default_num_special_tokens", most=min(size, MAX_IMPLIED_TOKENS))
    tokens = (None,) * offset + tuple(spelled(_encoded(root, size - offset)))
    check_tokens(tokens, root.file)
    if not (named := re.fullmatch(r"v(\d{1,9})", config.get("version", str))):
        raise config.error("version", f"is {show(config.get('version', str))}, not one like 'v7'")
    version = int(named[1])
    specials = _specials(root, offset, version)
    roles = {role: specials[text] for role, text in _ROLES.items() if text in specials}
    spec = replace(
        build(tokens, config.get("pattern", str), specials),
        roles=roles,
        stop_ids=(roles["eos"],) if "eos" in roles else (),
        stored={"version": named[0]},
    )
    chat = templates.mistral(version, **_chat_settings(root, version, specials))
    return templates.with_chat(with_bos(spec, _ROLES["bos"]), chat)


def _chat_settings(root: Fields, version: int, specials: dict[str, int]) -> dict[str, object]:
    """What the file says of its model's reasoning and settings, as the template names it."""
    thinks = version >= _FIRST_VERSION_WITH_REASONING and {"[THINK]", "[/THINK]"} <= specials.keys()
    settings: dict[str, object] = {"can_think": thinks}
    if root.has("model_settings_builder"):
        builder = root.child("model_settings_builder")
        settings["takes_schema"] = builder.has("json_schema")
        if builder.has("reasoning_effort"):
            effort = builder.child("reasoning_effort")
            settings["reasoning_efforts"] = effort.items("values", str)
            settings["default_effort"] = effort.get("default", str, "")
    return settings


def _encoded(root: Fields, count: int) -> list[str]:
    """The first `count` tokens, in base64. The model was not trained on the rest."""
    entries: list[Any] = root.get("vocab", list)[:count]
    if len(entries) < count:
        raise root.error("vocab", f"has {len(entries):,} entries, but config asks for {count:,}")
    # All entries are checked at once. The loop below runs only to name a bad one.
    try:
        encoded = list(map(itemgetter("token_bytes"), entries))
        in_order = list(map(itemgetter("rank"), entries)) == list(range(count))
        lines = ",".join([*encoded, ""])
        if in_order and lines.count(",") == count and re.fullmatch(f"(?:{BASE64},)*+", lines):
            return encoded
    except (KeyError, TypeError):
        pass
    for rank, entry in enumerate(root.children("vocab")):
        _check_rank(entry, rank)
        if not re.fullmatch(BASE64, entry.get("token_bytes", str)):
            raise entry.error("token_bytes", "is not base64")
    raise AssertionError("one of the entries is bad")


def _check_rank(entry: Fields, rank: int) -> None:
    if entry.get("rank", int) != rank:
        raise entry.error("rank", f"is {entry.get('rank', int)}, but must be its place, {rank}")


def _specials(root: Fields, count: int, version: int) -> dict[str, int]:
    """The ID of each of the `count` special tokens. Those with no name are `<SPECIAL_id>`."""
    names: list[str] = []
    if root.has("special_tokens") or version > _LAST_VERSION_WITHOUT_SPECIALS:
        for rank, entry in enumerate(root.children("special_tokens")):
            _check_rank(entry, rank)
            names.append(entry.get("token_str", str))
    else:
        names += _EARLY_SPECIALS
    if len(names) > count:
        problem = f"is {count}, but there are {len(names)} special tokens"
        raise root.child("config").error("default_num_special_tokens", problem)
    names += (f"<SPECIAL_{id}>" for id in range(len(names), count))
    specials: dict[str, int] = {}
    for id, text in enumerate(names):
        if not text or specials.setdefault(text, id) != id:
            raise root.error(
                f"special_tokens[{id}]", f"is {show(text)}, which is empty or repeated"
            )
    return specials
