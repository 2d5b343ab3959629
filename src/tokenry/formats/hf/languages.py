"""Sets the language of a translation model's text.

NLLB, mBART and M2M100 put a token for the language into the template. The layout is the same for
the text to translate and for its translation:

    language="eng_Latn"    eng_Latn ▁Hello </s>
    language="fra_Latn"    fra_Latn ▁Bonjour </s>

That token is found by its shape, so a tokenizer keeps its languages in whatever format it is saved.
Marian has no such token. It has a SentencePiece file for each side, and the language chooses one.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, cast

from tokenry.base.errors import FormatError, InputError
from tokenry.formats.families import FAMILIES
from tokenry.formats.families.rows import Correction, Languages
from tokenry.formats.fields import show
from tokenry.formats.hf import classes, weighing
from tokenry.formats.hf.added import AddedTokens
from tokenry.formats.hf.side_files import SideFiles
from tokenry.spec import AddedToken, Spec, Template

# The key of tokenizer_config.json that has the language of each side.
_SIDE_KEYS = {"source": "src_lang", "target": "tgt_lang"}
_BY_CLASS = Correction(
    reason="The model's class writes the language's token. The file has one that was left over.",
    source="transformers' set_src_lang_special_tokens",
)


def tokens_of(side: SideFiles) -> list[str]:
    """The tokens of a folder's languages, in the order of their IDs."""
    languages = side.family and side.family.languages
    if not languages:
        return []
    if not languages.codes:
        listed = dict.fromkeys(token.content for token, _ in side.listed())
        return [token for token in listed if _is_one(token, languages)]
    codes = side.config.choice("language_codes", languages.codes, next(iter(languages.codes)))
    return list(map(languages.spelling.format, codes.split()))


def _is_one(token: str, languages: Languages) -> bool:
    return bool(re.fullmatch(languages.shape, token))


def with_default(spec: Spec, side: SideFiles, *, complete: bool) -> Spec:
    """`spec` with its class's template, in the config's source language or else the class's.

    A `complete` spec has a template already, which stays if the class's would make no sense.
    """
    family = side.family
    assert family is not None and family.languages is not None
    added = AddedTokens(spec.model, spec.added_tokens)
    for content in tokens_of(side):
        if not added.get(content) and added.id_of(content) is not None:
            added.add(AddedToken(-1, content, special=True), side.config)
    code = side.config.get("src_lang", str, family.languages.default)
    token = added.get(family.languages.spelling.format(code))
    if token is None and complete:
        return spec
    if token is None:
        raise FormatError(
            f"{side.folder} has no token for its source language {show(code)}. Correct src_lang in "
            "tokenizer_config.json, or add the model's special_tokens_map.json or tokenizer.json."
        )
    is_legacy = side.config.get("legacy_behaviour", bool, False)
    single, pair = (is_legacy and family.languages.legacy) or (family.single, family.pair)
    template = classes.template(single, pair, {**spec.roles, "language": token.id}, side.folder)
    spec = replace(spec, added_tokens=added.tokens())
    origin = "tokenizer_config.json" if side.config.has("src_lang") else side.class_origin
    if not complete:
        return replace(spec, template=template, origins={**spec.origins, "template": origin})
    if template.single == spec.template.single:
        return spec

    def shown(each: Template) -> str:
        ids = (part for slot in each.single for part in slot.content)
        return " ".join(
            f"${id}" if isinstance(id, str) else str(added.content_of(id)) for id in ids
        )

    was, now = shown(spec.template), shown(template)
    return weighing.overrule(spec, _BY_CLASS, origin, was, now, template=template)


def in_template(
    template: Template, added: Sequence[AddedToken]
) -> tuple[int, dict[str, int]] | None:
    """The ID of the language that the template inserts, and the ID of each code. None if none."""
    inserted = [token for token in added if token.id in template.ids]
    for languages in filter(None, (family.languages for family in FAMILIES)):
        if current := [token.id for token in inserted if _is_one(token.content, languages)]:
            before, after = languages.spelling.split("{}")
            return current[0], {
                token.content.removeprefix(before).removesuffix(after): token.id
                for token in added
                if _is_one(token.content, languages)
            }
    return None


def chosen(spec: Spec, language: str, name: str) -> Spec:
    """`spec` with the token of `language` in its template. `name` is the tokenizer's."""
    if not (found := in_template(spec.template, spec.added_tokens)):
        raise InputError(
            f"{name} inserts no token for a language, so language={show(language)} would change "
            "nothing. Leave it out. For NLLB, mBART, M2M100 or Marian, name the model's folder."
        )
    current, codes = found
    config = cast("dict[str, Any]", spec.stored.get("tokenizer_config", {}))
    wanted = _plain(str(config.get(_SIDE_KEYS.get(_plain(language), "")) or language))
    ids = {_plain(code): id for code, id in codes.items()}
    if wanted not in ids:
        alike = [code for code in codes if _plain(code).startswith(wanted[:2])]
        close = get_close_matches(language, alike, n=5, cutoff=0)
        advice = f"The nearest are {', '.join(close)}" if close else f"One is {next(iter(codes))}"
        raise InputError(
            f"{name} has no language {show(language)}. {advice}; `tokenry inspect --all` lists all "
            f"{len(codes)} among the added tokens."
        )
    template = spec.template.renumbered(
        {id: id for id in spec.template.ids} | {current: ids[wanted]}
    )
    return replace(spec, template=template, origins={**spec.origins, "template": "the caller"})


def _plain(code: str) -> str:
    """A code without the differences in spelling that do not matter."""
    return code.strip("_ ").replace("-", "_").lower()


def is_target(language: str | None, side: SideFiles) -> bool:
    """Whether `language` is that of a Marian model's output, and not of its input."""
    if language is None:
        return False
    # The source comes last, so that it has a code that both sides share.
    sides = {
        _plain(str(name)): key == "target"
        for key in ("target", "source")
        for name in (side.config.values.get(f"{key}_lang"), key)
        if name
    }
    if _plain(language) not in sides:
        raise InputError(
            f"{side.folder} has no language {show(language)}. Give one of {', '.join(sides)}. A "
            "model with several target languages takes its choice in the text, as in '>>fra<< Hi'."
        )
    return sides[_plain(language)]
