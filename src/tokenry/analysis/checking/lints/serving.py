"""Lints of what other libraries make of a folder, where that is not what the model was trained on.

The tokenizers library reads tokenizer.json as it is, faults and all. transformers builds a pipeline
of its own for many models. A finding has a text on which the IDs really differ.
"""

from collections.abc import Iterator
from dataclasses import replace

from tokenry.analysis.checking import samples
from tokenry.analysis.checking.findings import Found, lint
from tokenry.analysis.checking.lints.mismatch import shown_difference
from tokenry.analysis.checking.serving import GENERIC, served
from tokenry.analysis.checking.subject import Subject
from tokenry.engine import Engine
from tokenry.formats import dispatch
from tokenry.formats.hf import weighing
from tokenry.formats.source import Source
from tokenry.saving.difference import Difference, find_difference
from tokenry.saving.probes import probes
from tokenry.spec import Spec
from tokenry.spec.fingerprint import fingerprint

_CONVERT = "Write a sound copy with `tokenry convert -t MODEL -o FOLDER`, and serve with that"
_PARTS = {"pre_tokenizers": "split", "normalizers": "normalizer", "template": "template"}


def _folder(subject: Subject) -> Source | None:
    source = subject.engine.source
    return source if source and source.options.get("folder") else None


def _difference(engine: Engine, other: Spec) -> Difference | None:
    """A text to which `other` gives other IDs. Ordinary text is tried before the probes."""
    if fingerprint(other) == engine.fingerprint:
        return None
    rival = Engine.from_spec(other)
    # Chats are made of such texts, so a difference there matters most.
    last = [token.content for token in engine.added_tokens if token.special][-1:]
    return (
        find_difference(engine, rival, [f"{token}The" for token in last] + samples.ALL)
        or find_difference(engine, rival, ["a"], add_special_tokens=True)
        or find_difference(engine, rival, probes(engine.spec, other))
    )


@lint("file-overruled", "warning")
def _file_overruled(subject: Subject) -> Iterator[Found]:
    if not (source := _folder(subject)) or not (records := weighing.overruled(subject.spec)):
        return
    tok, written = subject.tok, dispatch.as_written(source)
    for record in records:
        field = record["field"]
        difference = _difference(
            subject.engine, replace(subject.spec, **{field: getattr(written, field)})
        )
        yield Found(
            f"The {_PARTS[field]} from {record['origin']} was overruled: it has {record['was']}, "
            f"where the model has {record['now']}. {record['reason']} A library that follows the "
            "files gives other IDs.",
            shown_difference(difference, (tok, "by tokenry"), (tok, "by the files"))
            if difference
            else f"See {record['source']}.",
            f"{_CONVERT}. If your model was trained on the files as they are, load tokenizer.json "
            "itself" + (f', or set "{record["flag"]}" to false.' if record["flag"] else "."),
            record,
        )


@lint("class-disagrees", "warning")
def _class_disagrees(subject: Subject) -> Iterator[Found]:
    if not (source := _folder(subject)):
        return
    engine, tok = subject.engine, subject.tok
    if "language" in source.options:  # transformers is told that apart from the folder.
        options = {key: value for key, value in source.options.items() if key != "language"}
        engine = Engine.from_source(source := replace(source, options=options))
    if not (theirs := served(source, engine.spec, subject.side_files)):
        return
    opening = f"transformers 5 loads this folder with {theirs.class_name}"
    remedy = f"{_CONVERT}."
    is_whole = "tokenizer.json" in source.files and not weighing.overruled(engine.spec)
    if is_whole and not theirs.is_forced and theirs.class_name != GENERIC:
        remedy = (
            'If the file is right, set "tokenizer_class" to "PreTrainedTokenizerFast" in '
            "tokenizer_config.json."
        )
    if theirs.spec is None:
        yield Found(
            f"{opening}, which cannot read its vocabulary. It will fail, or give other IDs.",
            f"It is a {type(engine.spec.model).__name__} in {engine.spec.origins['model']}.",
            remedy,
        )
    elif difference := _difference(engine, theirs.spec):
        how = "follows the files" if theirs.class_name == GENERIC else "builds its own pipeline"
        yield Found(
            f"{opening}, which {how} and gives other IDs. So do servers that use it, such as vLLM.",
            shown_difference(difference, (tok, "by tokenry"), (tok, "by the class")),
            remedy,
            {
                "text": difference.text,
                "file": difference.a,
                "class": difference.b,
                "class_name": theirs.class_name,
                "special": difference.special,
                "add_special_tokens": difference.add_special_tokens,
            },
        )
