"""Chooses the reader for a source, and joins what it reads with a folder's side files.

Each reader is imported only when its format turns up, so a load pays for one of them. This is also
where a Spec gets its `origins`, the file that each field came from, which `tokenry inspect` shows.
"""

import os
from dataclasses import replace
from typing import Any, assert_never

from tokenry.base.alphabet import ALPHABET
from tokenry.base.errors import FormatError, InputError
from tokenry.formats import detect, limits
from tokenry.formats.fields import Fields, parse
from tokenry.formats.folder import companion, vocabulary_files
from tokenry.formats.source import Source
from tokenry.spec import BPE, ByteLevel, ByteLevelDecoder, Spec

_RANK_OPTIONS = ("pattern", "special_tokens")
# The fields of a Spec that get an origin: always, if they are set, and if they are "left".
_ALWAYS = ("model", "normalizers", "pre_tokenizers", "template", "decoders")
_IF_SET = ("added_tokens", "roles", "stop_ids", "max_length", "chat_templates")
_SIDES = ("padding_side", "truncation_side")


def read(source: Source) -> Spec:
    """The Spec of a source, checked against the limits."""
    spec = _spec_of(source)
    limits.check(spec, source.name)
    return spec


def _spec_of(source: Source) -> Spec:
    """The Spec of the built-in byte tokenizer, of a folder, or of a single file."""
    if source.options.get("encoding") == "bytes":
        _refuse_rank_options(source)
        spec = Spec(
            model=BPE(tokens=tuple(ALPHABET), merges=()),
            pre_tokenizers=(ByteLevel(use_regex=False),),
            decoders=(ByteLevelDecoder(),),
        )
        return _with_origin(spec, "bytes", "built in")
    if source.options.get("folder"):
        return _folder(source)
    file = min(source.files, key=len)  # Any other is its companion.
    is_encoding = source.options.get("encoding")  # One of OpenAI's, all of which are ranks.
    kind = "ranks" if is_encoding else detect.kind_of(source.files[file], source.name)
    return _file(source, file, source.name, kind)


def _refuse_rank_options(source: Source) -> None:
    """Refuses options that this source would otherwise ignore in silence."""
    for option in _RANK_OPTIONS:
        if option in source.options:
            raise InputError(
                f"{source.name} is not a rank file, and only a rank file takes {option}. Leave it "
                "out; tokenry.add_tokens adds tokens to any tokenizer."
            )


def _with_origin(spec: Spec, format: str, file: str) -> Spec:
    """`spec` with its format recorded, and `file` as the origin of each field that has none."""
    fields = [*_ALWAYS, *(field for field in _IF_SET if getattr(spec, field))]
    fields += [side for side in _SIDES if getattr(spec, side) == "left"]
    fields += [f"roles.{role}" for role in spec.roles]
    origins = {**dict.fromkeys(fields, file), **spec.origins}
    return replace(spec, stored={**spec.stored, "format": format}, origins=origins)


def _file(source: Source, file: str, name: str, kind: detect.Kind) -> Spec:
    """The Spec of one of the source's files. `name` is what messages call that file."""
    data = source.files[file]
    if kind != "ranks":
        _refuse_rank_options(source)
    match kind:
        case "ranks":
            return _ranks(source, file, name)
        case "json":
            return _json(parse(data, name), file)
        case "wordpiece":
            return _folder(source, [file])
        case "sentencepiece":
            from tokenry.formats.sentencepiece.reader import read
        case "gguf":
            from tokenry.formats.gguf.reader import read
        case "tokenry":
            from tokenry.formats.native import read
        case _:
            assert_never(kind)
    return _with_origin(read(data, name), kind, file)


def _json(root: Fields, file: str) -> Spec:
    """The Spec of a tokenizer.json or a tekken.json, which are told apart by their keys."""
    values = root.values
    if isinstance(values.get("model"), dict) or isinstance(values.get("added_tokens"), list):
        from tokenry.formats.hf import tokenizer_json

        return _with_origin(tokenizer_json.from_fields(root), "tokenizer.json", file)
    if isinstance(values.get("config"), dict):
        from tokenry.formats.ranks import tekken

        return _with_origin(tekken.from_fields(root), "tekken", file)
    # A vocab.json has only IDs as values, and more of them than any file of settings has.
    if set(map(type, values.values())) == {int} and len(values) > 16:
        raise FormatError(
            f"{root.file} holds only a vocabulary. Name the folder that also has its merges.txt."
        )
    raise FormatError(
        f'{root.file} is JSON but not a tokenizer: it has no "model", as tokenizer.json has, '
        'and no "config", as tekken.json has. If it is a side file, name its folder.'
    )


def _ranks(source: Source, file: str, name: str) -> Spec:
    """The Spec of a rank file, which holds neither its pattern nor its special tokens.

    Each of those comes from the caller, else from the companion file that `save` wrote, else from
    what is known of a published file. The origins say which.
    """
    from tokenry.formats.ranks import reader

    given: dict[str, Any] = {k: v for k, v in source.options.items() if k != "folder"}
    origins = dict.fromkeys(given, "the caller")
    if (beside := companion(file)) in source.files:
        saved = _saved_options(parse(source.files[beside], companion(name)))
        given, origins = saved | given, dict.fromkeys(saved, beside) | origins
    spec = _with_origin(reader.read(source.files[file], name, **given), "ranks", file)
    known = f"built in for {spec.stored.get('encoding')}"
    facts = {
        field: origins.get("pattern" if field == "pre_tokenizers" else "special_tokens", known)
        for field in spec.origins
        if field not in ("model", "template", "decoders", "normalizers")
    }
    if spec.normalizers:
        facts["normalizers"] = known
    return replace(spec, origins={**spec.origins, **facts})


def _saved_options(saved: Fields) -> dict[str, Any]:
    """The pattern and special tokens in a rank file's companion."""
    saved.check_version()
    specials = saved.child("special_tokens")
    return {
        "pattern": saved.get("pattern", str),
        "special_tokens": {text: specials.number(text) for text in specials.values},
    }


def _folder(source: Source, alone: list[str] | None = None) -> Spec:
    """The Spec of a folder: its vocabulary, and then what the side files add.

    A vocab.txt that was named by itself is given as `alone`, and read as a folder's only file.
    """
    from tokenry.formats.hf import rebuild
    from tokenry.formats.hf.side_files import SideFiles

    files = source.files
    main, *merges = alone or vocabulary_files(files, source.name)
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
    # These files hold a bare vocabulary, and the model's class in transformers decides the rest.
    by_class = kind in ("merges", "wordpiece", "sentencepiece")
    if by_class:
        _refuse_rank_options(source)
        rebuild.check_class(side, kind, main)

    if kind == "merges" or kind == "wordpiece":
        from tokenry.formats.hf import classes, vocab_files

        if merges:
            pair = (files[main], files[merges[0]], names[main], names[merges[0]])
            spec = _with_origin(vocab_files.bpe(*pair, side), "vocab.json", f"{main}, {merges[0]}")
        else:
            spec = _with_origin(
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

    # These formats state their own added tokens and template.
    complete = spec.stored["format"] in ("tokenizer.json", "gguf", "tokenry")
    spec = side.add_settings(side.add_tokens(spec, complete=complete))
    return spec if complete else rebuild.with_template(spec, side, by_class=by_class)
