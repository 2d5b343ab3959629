"""Lints of a tokenizer's files: what they store, and whether they agree with each other.

A model's folder says many things twice, and libraries differ in which file they believe. So these
lints read the side files themselves, and what a Spec keeps in `stored` without applying it.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tokenry import spec as s
from tokenry.analysis.checking.findings import Found, lint
from tokenry.analysis.checking.subject import Subject
from tokenry.analysis.wording import all_named, counted, named, quoted, some
from tokenry.base.errors import FormatError
from tokenry.base.files import storage_errors
from tokenry.formats.fields import Fields, parse, text_of

_IGNORED_HERE = "tokenry applies it only when a call asks."


def _stored(subject: Subject, key: str) -> dict[str, Any]:
    """A stored setting that is an object, or an empty one if it is absent or anything else."""
    value = subject.spec.stored.get(key)
    return value if isinstance(value, dict) else {}


@lint("stored-truncation", "warning")
def _stored_truncation(subject: Subject) -> Iterator[Found]:
    truncation = _stored(subject, "truncation")
    if isinstance(limit := truncation.get("max_length"), int):
        model = subject.tok.max_length
        takes = f" The model takes {model:,}." if model and model > limit else ""
        yield Found(
            f"tokenizer.json stores truncation at {counted(limit, 'token')}. The tokenizers "
            f"library cuts every text there, without a word.{takes}",
            f"A text of {counted(4 * limit, 'token')} counts as {limit:,}.",
            f'Set "truncation" to null, or call no_truncation() after loading. {_IGNORED_HERE}',
            truncation,
        )


@lint("stored-padding", "warning")
def _stored_padding(subject: Subject) -> Iterator[Found]:
    if padding := _stored(subject, "padding"):
        strategy = padding.get("strategy")
        length = strategy.get("Fixed") if isinstance(strategy, dict) else None
        short = len(subject.plain_ids("hi") or ()) + sum(subject.engine.inserted)
        yield Found(
            f"tokenizer.json stores padding to {length or 'the longest text of a batch'}"
            f"{' tokens' if length else ''}. The tokenizers library counts the padding as tokens.",
            f"'hi' has {counted(short, 'token')}, and counts as "
            f"{length or 'many as the longest text beside it'}.",
            f'Set "padding" to null, or call no_padding() after loading. {_IGNORED_HERE}',
            padding,
        )


@lint("stored-dropout", "warning")
def _stored_dropout(subject: Subject) -> Iterator[Found]:
    model = subject.spec.model
    if isinstance(model, s.BPE) and model.dropout:
        yield Found(
            "The model stores dropout, so the tokenizers library gives other IDs on every call.",
            f"Each merge is skipped with a probability of {model.dropout:g}.",
            f'Set "dropout" to null in the copy that serves the model. {_IGNORED_HERE}',
            {"dropout": model.dropout},
        )


@lint("renumbered-token", "error")
def _renumbered_token(subject: Subject) -> Iterator[Found]:
    if declared := _stored(subject, "declared_ids"):
        actual = {text: subject.tok.token_to_id(text) for text in declared}
        yield Found(
            f"The files give {counted(len(declared), 'added token')} an ID that loading ignores: "
            "added tokens are numbered on from the end of the vocabulary.",
            some(
                (
                    f"{quoted(t)} is stored as {id} and gets {actual[t]}"
                    for t, id in declared.items()
                ),
                3,
            ),
            "Put each token into the model's own vocabulary at its ID, or fill the gap before it.",
            {"stored": declared, "actual": actual},
        )


@lint("config-disagrees", "warning")
def _flags_disagree(subject: Subject) -> Iterator[Found]:
    if subject.spec.stored.get("format") != "tokenizer.json":
        return  # Any other pipeline was built from these flags.
    tok, config = subject.tok, subject.side_files.config.values
    # For each flag: what the pipeline really does, and the words for it if so and if not.
    facts = {
        "add_bos_token": (tok.bos_id in subject.engine.opening, "inserts BOS", "inserts no BOS"),
        "add_eos_token": (tok.eos_id in subject.engine.closing, "appends EOS", "appends no EOS"),
    }
    if upper := subject.plain_ids("Hello"):
        lowers = upper == subject.plain_ids("hello")
        facts["do_lower_case"] = lowers, "lower-cases text", "keeps letter case"
    if subject.spec.is_byte_level and (bare := subject.plain_ids("Hello")):
        spaced = tok.token_bytes(bare[0]).startswith(b" ")
        facts["add_prefix_space"] = spaced, "puts a space first", "puts no space first"
    for key, (actual, does, does_not) in facts.items():
        if isinstance(said := config.get(key), bool) and said != actual:
            yield Found(
                f"tokenizer_config.json sets {key} to {str(said).lower()}, but tokenizer.json "
                f"{does if actual else does_not}. Libraries differ in which one they follow.",
                f"By tokenizer.json, 'Hello' is {all_named(tok, tok.encode('Hello'))}.",
                "Find out which the model was trained with, and change the other.",
                {"key": key, "config": said, "pipeline": actual},
            )


@lint("roles-disagree", "warning")
def _roles_disagree(subject: Subject) -> Iterator[Found]:
    tok, side = subject.tok, subject.side_files
    remedy = "Find out which the model was trained with, and name that token in every file."
    older = side.json_file("special_tokens_map.json")
    for role in ("bos", "eos", "pad", "unk", "cls", "sep", "mask"):
        one, other = (_content(file, f"{role}_token") for file in (side.config, older))
        if one and other and one != other:
            yield Found(
                f"tokenizer_config.json and special_tokens_map.json name different {role} tokens.",
                f"The first has {quoted(one)}, and the second {quoted(other)}.",
                remedy,
                {"role": role, "tokenizer_config.json": one, "special_tokens_map.json": other},
            )
    for name in ("config.json", "generation_config.json"):
        values = side.json_file(name).values
        # For a model with a decoder of its own, BOS is where decoding starts.
        for role in ("eos", "pad") if "decoder_start_token_id" in values else ("bos", "eos", "pad"):
            said, own = values.get(f"{role}_token_id"), subject.spec.roles.get(role)
            ids = [id for id in (said if isinstance(said, list) else [said]) if type(id) is int]
            if own is not None and ids and own not in ids:
                yield Found(
                    f"{name} and the tokenizer have different {role} tokens.",
                    f"{role}_token_id is {all_named(tok, ids)}; "
                    f"the tokenizer's is {named(tok, own)}.",
                    remedy,
                    {"role": role, name: ids, "tokenizer": own},
                )


def _content(file: Fields, key: str) -> str | None:
    """The text of a token, which a side file gives as a string or as an object."""
    value = file.values.get(key)
    value = value.get("content") if isinstance(value, dict) else value
    return value if isinstance(value, str) else None


@lint("stale-vocabulary", "warning")
def _stale_vocabulary(subject: Subject) -> Iterator[Found]:
    if subject.spec.stored.get("format") != "tokenizer.json" or not (folder := subject.folder):
        return
    tok = subject.tok
    remedy = "Delete the file that is out of date, or save both again from one tokenizer."
    for name in ("vocab.json", "vocab.txt"):
        if not os.path.isfile(path := os.path.join(folder, name)):
            continue
        with storage_errors("read", path):
            data = Path(path).read_bytes()
        try:
            listed = _listed_ids(data, name)
        except FormatError as error:
            yield Found(f"{name}, beside tokenizer.json, cannot be read.", str(error), remedy)
            continue
        added = {token.id for token in subject.spec.added_tokens}
        own = [t for id, t in enumerate(subject.spec.model.tokens) if t and id not in added]
        # A token that was renamed to a special one keeps its ID.
        other = [t for t, id in listed.items() if tok.token_to_id(t) != id and id not in added]
        if differing := other + [token for token in own if token not in listed]:
            first = differing[0]
            here, there = (
                "no ID" if id is None else id for id in (tok.token_to_id(first), listed.get(first))
            )
            yield Found(
                f"{name} and tokenizer.json disagree on {counted(len(differing), 'token')}. "
                "A library that reads the one gives other IDs than one that reads the other.",
                f"{quoted(first)} has {there} in {name}, and {here} in tokenizer.json.",
                remedy,
                {"file": name, "tokens": differing},
            )


def _listed_ids(data: bytes, name: str) -> dict[str, int]:
    """The ID of each token in vocab.json, or in vocab.txt, where it is the line's number."""
    if name.endswith(".json"):
        table = parse(data, name)
        return {token: table.number(token) for token in table.values}
    lines = text_of(data, name).split("\n")
    return {token: id for id, line in enumerate(lines) if (token := line.removesuffix("\r"))}


@lint("length-beyond-model", "warning")
def _length_beyond_model(subject: Subject) -> Iterator[Found]:
    values, limit = subject.side_files.text_model().values, subject.tok.max_length
    # Only learned positions end at a hard limit. Rotary ones can be stretched.
    if limit is None or any(key.startswith(("rope", "rotary")) for key in values):
        return
    for key in ("max_position_embeddings", "n_positions"):
        if type(positions := values.get(key)) is int and 0 < positions < limit:
            yield Found(
                "The tokenizer's limit on length is above the model's, so truncation lets through "
                "inputs that are too long.",
                f"model_max_length is {limit:,}, and {key} in config.json is {positions:,}.",
                "Lower model_max_length in tokenizer_config.json.",
                {"model_max_length": limit, key: positions},
            )
            return
