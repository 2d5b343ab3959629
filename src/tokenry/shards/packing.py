"""`pack`: takes a folder, finds out what is left to do in it, and does that."""

from collections.abc import Sequence
from contextlib import ExitStack
from itertools import accumulate
from typing import Literal

from tokenry.corpus import BadRow, Corpus, CorpusSource, Format
from tokenry.corpus.cluster import connect
from tokenry.corpus.parts import shared_files
from tokenry.corpus.pieces import Piece, divide
from tokenry.engine import Special
from tokenry.errors import InputError, InputTypeError
from tokenry.files import StrPath
from tokenry.shards import manifest
from tokenry.shards.checksums import Checksum
from tokenry.shards.cutting import Cutter, changed_meanwhile
from tokenry.shards.encoding import Encoder, Task
from tokenry.shards.folders import Folder, folder_at
from tokenry.shards.journal import Journal, check_same_job, identity, other_job
from tokenry.shards.locks import locked
from tokenry.shards.manifest import COUNTS, MANIFEST, OWN_NAME, Record
from tokenry.shards.options import Layout, Options, resolve
from tokenry.shards.reading import Shards
from tokenry.shards.runners import LocalRunner, RayRunner, Runner
from tokenry.tokenizer import Tokenizer

_READING = ("field", "lines", "format", "encoding", "sheet")

Pieces = Sequence[Piece | Corpus]


def pack(
    tokenizer: Tokenizer,
    corpus: CorpusSource,
    folder: StrPath,
    *,
    layout: Layout | None = None,
    shard_tokens: int = 100_000_000,
    row_length: int | None = None,
    end_token: str | int | bool | None = True,
    add_special_tokens: bool = True,
    special: Special = "text",
    template: str | None = None,
    field: str | None = None,
    lines: bool = False,
    format: Format | None = None,
    encoding: str = "utf-8",
    include: Sequence[str] = (),
    sheet: str | None = None,
    on_error: Literal["stop", "skip"] = "stop",
    threads: int | None = None,
    ray: str | None = None,
    force: bool = False,
) -> Shards:
    """Encode a corpus into shards in `folder`, and open them.

    `layout` is "flat", "rows" (which `row_length` implies), "chat" or "megatron". Each document is
    followed by EOS, or by `end_token`: a token, an ID or None. After a failure the same call
    resumes, and `force` starts again. `ray` is the address of a cluster to run on.

    >>> tok = tokenry.load("openai-community/gpt2")
    >>> tokenry.pack(tok, ["Hello world", "Bye"], "packed")[0].tolist()
    [15496, 995, 50256]
    """
    if not isinstance(tokenizer, Tokenizer):
        raise InputTypeError(f"pack takes a Tokenizer first, not {type(tokenizer).__name__}.")
    if on_error not in ("stop", "skip"):
        raise InputError(f'on_error must be "stop" or "skip", not {on_error!r}.')
    tokenizer.encode_batch([], threads=threads)  # Or else every row would be blamed for it.
    options = resolve(
        tokenizer,
        layout=layout,
        shard_tokens=shard_tokens,
        row_length=row_length,
        end_token=end_token,
        add_special_tokens=add_special_tokens,
        special=special,
        template=template,
    )
    source = Corpus.of(
        corpus,
        field=field,
        lines=lines,
        format=format,
        encoding=encoding,
        include=include,
        sheet=sheet,
        conversations=True,
        on_bad_row=_stop if on_error == "stop" else lambda _: None,
    )
    target = folder_at(folder)
    if ray is not None:
        shared_files(source)
    pieces = _pieces(source, target)
    job = {
        "tokenizer": {
            "name": tokenizer._engine.name,
            "fingerprint": tokenizer.fingerprint,
            "vocab_size": tokenizer.vocab_size,
        },
        "options": options.described(tokenizer)
        | {key: source.options[key] for key in _READING}
        | {"on_error": on_error},
    }
    encoder = Encoder(tokenizer, options, source.options, threads if ray is None else 1)
    with ExitStack() as stack:
        cluster = None if ray is None else stack.enter_context(connect(ray))
        journal = Journal(target, job, stack.enter_context(locked(target)))
        runner = RayRunner(encoder, target, cluster) if cluster else LocalRunner(encoder, target)
        stack.enter_context(runner)
        if not force and target.size(MANIFEST) is not None:
            _check_finished(target, job, pieces, runner)
            journal.clear()
        else:
            if not force:
                _resume(target, journal, pieces, runner)
            _run(source, pieces, options, journal, runner)
    return Shards(folder)


def _stop(bad: BadRow) -> None:
    raise InputError(f'{bad} To go on past bad rows, use on_error="skip".')


def _pieces(source: Corpus, target: Folder) -> Pieces:
    if source.files is None:
        return [source]
    # The output may lie inside an input folder, where a second run would find it.
    files = [
        file
        for file in source.files
        if not (
            file.path
            and OWN_NAME.fullmatch(file.path.replace("\\", "/").rpartition("/")[2])
            and target.contains(file.path)
        )
    ]
    if source.files and not files:
        raise InputError(f"{source.files[0].name} is a file of the output. Name another folder.")
    return divide(source, files)


def _resume(target: Folder, journal: Journal, pieces: Pieces, runner: Runner) -> None:
    if journal.load():
        journal.check_inputs(pieces, runner.map)
    elif taken := sorted(filter(OWN_NAME.fullmatch, target.sizes())):
        raise other_job(target, f"{taken[0]} is there, with no record of its job")


def _run(
    source: Corpus, pieces: Pieces, options: Options, journal: Journal, runner: Runner
) -> None:
    journal.begin()
    first, done_rows = journal.place.get("piece", 0), journal.place.get("rows", 0)
    tasks = [Task(index, pieces[index]) for index in range(first, len(pieces))]
    tasks[:1] = [task._replace(done_rows=done_rows) for task in tasks[:1]]
    before = list(accumulate((p.size if isinstance(p, Piece) else 0 for p in pieces), initial=0))
    cutter = Cutter(options, pieces, journal, runner, source.reject)
    for chunk, tokens in runner.chunks(tasks):
        cutter.add(chunk, tokens)
        if source.on_progress:
            source.on_progress(before[chunk.piece] + chunk.bytes_read, source.total_bytes)
    cutter.finish()
    inputs = manifest.inputs_of(journal.pieces)
    files = (piece.file for piece in pieces if isinstance(piece, Piece) and not piece.start)
    for file, record in zip(files, inputs, strict=False):
        if file.size not in (None, record["bytes"]):
            raise changed_meanwhile(file.name)
    if journal.skipped and not any(record["documents"] for record in inputs):
        raise InputError(
            f"All {journal.skipped:,} rows are bad, so there is nothing to pack. "
            "Run again without skipping to see why."
        )
    journal.finish(inputs)


def _check_finished(target: Folder, job: Record, pieces: Pieces, runner: Runner) -> None:
    """Passes if the folder holds what this job would write."""
    old = manifest.read(target)
    check_same_job(target, old, job, old["skipped"])
    records = [identity(piece) | dict.fromkeys(COUNTS, 0) for piece in pieces]
    if not all(record["again"] for record in records):
        raise other_job(target, "it is finished, and a stream cannot be compared with its input")
    if [each["name"] for each in records if not each["start"]] != [
        each["name"] for each in old["inputs"]
    ]:
        raise other_job(target, "it read other files")
    sizes = target.sizes()
    for name, record in manifest.files_of(old).items():
        if sizes.get(name) != record["bytes"]:
            raise other_job(target, f"it is finished, but {name} is missing or cut short")
    for record, checksum in zip(records, runner.map(Checksum.of_piece, pieces), strict=True):
        record.update(checksum.record)
    for before, now in zip(old["inputs"], manifest.inputs_of(records), strict=True):
        if (before["bytes"], before["crc32"]) != (now["bytes"], now["crc32"]):
            raise other_job(target, f"{now['name']} has changed")
