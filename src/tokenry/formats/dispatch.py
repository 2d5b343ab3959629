"""Chooses the reader for a source, and joins what it reads with a folder's side files."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tokenry.base.alphabet import ALPHABET
from tokenry.base.errors import FormatError, InputError
from tokenry.formats import detect, limits
from tokenry.formats import folder as layout
from tokenry.formats.fields import Fields, parse
from tokenry.formats.source import Source
from tokenry.spec import BPE, ByteLevel, ByteLevelDecoder, Spec

_RANK_OPTIONS = ("pattern", "special_tokens")
_ALWAYS = ("model", "normalizers", "pre_tokenizers", "template", "decoders")
_IF_SET = ("added_tokens", "roles", "stop_ids", "max_length", "chat_templates")


def read(source: Source) -> Spec:
    spec = _source(source)
    limits.check(spec, source.name)
    return spec


def _source(source: Source) -> Spec:
    if source.options.get("encoding") == "bytes":
        _refuse_options(source)
        spec = Spec(
            model=BPE(tokens=tuple(ALPHABET), merges=()),
            pre_tokenizers=(ByteLevel(use_regex=False),),
            decoders=(ByteLevelDecoder(),),
        )
        return _stamped(spec, "bytes", "built in")
    if source.options.get("folder"):
        return _folder(source)
    file = min(source.files, key=len)  # Any other is its companion.
    encoded = source.options.get("encoding")
    kind = "ranks" if encoded else detect.kind_of(source.files[file], source.name)
    if kind == "wordpiece":
        return _folder(source, [file])
    return _file(source, file, source.name, kind)


def _refuse_options(source: Source) -> None:
    for option in _RANK_OPTIONS:
        if option in source.options:
            raise InputError(
                f"{source.name} is not a rank file, and only a rank file takes {option}. Leave it "
                "out; tokenry.add_tokens adds tokens to any tokenizer."
            )


def _stamped(spec: Spec, format: str, file: str) -> Spec:
    """`spec` with its format recorded, and `file` as the origin of all that it has."""
    fields = [*_ALWAYS, *(field for field in _IF_SET if getattr(spec, field))]
    fields += [
        side for side in ("padding_side", "truncation_side") if getattr(spec, side) == "left"
    ]
    fields += [f"roles.{role}" for role in spec.roles]
    origins = {**dict.fromkeys(fields, file), **spec.origins}
    return replace(spec, stored={**spec.stored, "format": format}, origins=origins)


def _file(source: Source, file: str, name: str, kind: detect.Kind) -> Spec:
    data = source.files[file]
    if kind == "ranks":
        return _ranks(source, file, name)
    _refuse_options(source)
    if kind == "json":
        return _json(parse(data, name), file)
    if kind == "sentencepiece":
        from tokenry.formats.sentencepiece.reader import read
    elif kind == "gguf":
        from tokenry.formats.gguf.reader import read
    else:
        from tokenry.formats.native import read
    return _stamped(read(data, name), kind, file)


def _json(root: Fields, file: str) -> Spec:
    if isinstance(root.values.get("model"), dict) or isinstance(
        root.values.get("added_tokens"), list
    ):
        from tokenry.formats.hf import tokenizer_json

        return _stamped(tokenizer_json.from_fields(root), "tokenizer.json", file)
    if isinstance(root.values.get("config"), dict):
        from tokenry.formats.ranks import tekken

        return _stamped(tekken.from_fields(root), "tekken", file)
    if set(map(type, root.values.values())) == {int} and len(root.values) > 16:
        raise FormatError(
            f"{root.file} holds only a vocabulary. Name the folder that also has its merges.txt."
        )
    raise FormatError(
        f'{root.file} is JSON but not a tokenizer: it has no "model", as tokenizer.json has, '
        'and no "config", as tekken.json has. If it is a side file, name its folder.'
    )


def _ranks(source: Source, file: str, name: str) -> Spec:
    from tokenry.formats.ranks import reader as ranks

    given: dict[str, Any] = {k: v for k, v in source.options.items() if k != "folder"}
    origins = dict.fromkeys(given, "the caller")
    if (companion := layout.companion(file)) in source.files:
        saved = _companion(parse(source.files[companion], layout.companion(name)))
        given, origins = saved | given, dict.fromkeys(saved, companion) | origins
    spec = _stamped(ranks.read(source.files[file], name, **given), "ranks", file)
    known = f"built in for {spec.stored.get('encoding')}"
    facts = {
        field: origins.get("pattern" if field == "pre_tokenizers" else "special_tokens", known)
        for field in spec.origins
        if field not in ("model", "template", "decoders", "normalizers")
    }
    if spec.normalizers:
        facts["normalizers"] = known
    return replace(spec, origins={**spec.origins, **facts})


def _companion(saved: Fields) -> dict[str, Any]:
    saved.check_version()
    specials = saved.child("special_tokens")
    return {
        "pattern": saved.get("pattern", str),
        "special_tokens": {text: specials.number(text) for text in specials.values},
    }


def _folder(source: Source, alone: list[str] | None = None) -> Spec:
    """A folder or, with `alone`, a vocab.txt as the only file of one."""
    from tokenry.formats.hf import rebuild
    from tokenry.formats.hf.side_files import SideFiles

    files: Mapping[str, bytes] = source.files
    main, *merges = alone or layout.vocabulary_files(files, source.name)
    names = {file: source.name if alone else os.path.join(source.name, file) for file in files}
    for file, data in files.items():
        is_template = file.endswith(".jinja")
        (detect.check_fetched if is_template else detect.check_plausible)(data, names[file])
    side = SideFiles({} if alone else files, source.name)
    kind = (
        "merges"
        if merges
        else detect.kind_of(files[main], names[main], vocab_txt=main == "vocab.txt" or bool(alone))
    )
    by_class = kind in ("merges", "wordpiece", "sentencepiece")
    if by_class:
        _refuse_options(source)
        rebuild.check_class(side, kind, main)

    if kind == "merges" or kind == "wordpiece":
        from tokenry.formats.hf import classes, vocab_files

        if merges:
            pair = (files[main], files[merges[0]], names[main], names[merges[0]])
            spec = _stamped(vocab_files.bpe(*pair, side), "vocab.json", f"{main}, {merges[0]}")
        else:
            spec = _stamped(
                vocab_files.wordpiece(files[main], names[main], side), "vocab.txt", main
            )
        side.family = side.family or (classes.GPT2 if merges else classes.BERT)
        stages = dict.fromkeys(("normalizers", "pre_tokenizers", "decoders"), side.class_origin)
        spec = replace(spec, origins={**spec.origins, **stages})
    else:
        spec = _file(source, main, names[main], kind)
    if kind == "sentencepiece":
        spec = rebuild.over_sentencepiece(spec, side)
    elif kind == "ranks" and side.lists_tokens and "special_tokens" not in source.options:
        spec = replace(spec, added_tokens=(), roles={}, stop_ids=())  # A model may rename them.

    complete = spec.stored["format"] in ("tokenizer.json", "gguf", "tokenry")
    spec = side.add_settings(side.add_tokens(spec, complete=complete))
    return spec if complete else rebuild.with_template(spec, side, by_class=by_class)
