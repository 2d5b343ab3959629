"""Jobs are killed, run out of room and meet changes. The same command then ends the same way."""

import errno
import gzip
import io
import itertools
import os
import random
import signal
import sys
from functools import partial
from unittest import mock

import pytest

import tokenry
from tests.shards.support import TEMPLATE, contents, conversations, documents, jsonl, load
from tokenry import InputError, NotFoundError, StorageError, TokenryWarning
from tokenry.base import files
from tokenry.corpus import Reader, ranges
from tokenry.corpus.readers import streams
from tokenry.shards.encoding import InputEncoder

LAYOUTS = {
    "flat": {},
    "rows": {"row_length": 100},
    "megatron": {"layout": "megatron"},
    "chat": {"layout": "chat", "template": TEMPLATE},
    "chat in rows": {"layout": "chat", "template": TEMPLATE, "row_length": 500},
}


@pytest.fixture(autouse=True)
def small_ranges(monkeypatch):
    monkeypatch.setattr(ranges, "RANGE_BYTES", 6000)
    monkeypatch.setattr(streams, "BLOCK_BYTES", 1500)


@pytest.fixture(params=LAYOUTS)
def job(request, write):
    rows = conversations(90) if request.param.startswith("chat") else documents()[:100]
    half = len(rows) // 2
    inputs = [
        write("a.jsonl", jsonl(rows[:half], bad=[2, half - 3])),
        write("b.jsonl.gz", gzip.compress(jsonl(rows[half:], bad=[5]).encode())),
    ]
    options = {"shard_tokens": 2000, "end_token": 0, "on_error": "skip", **LAYOUTS[request.param]}
    return partial(tokenry.pack, load("bytes"), inputs, **options)


def killed_at(step, work):
    """Runs `work` in a process that is killed before that step on a file. Whether it got there."""
    if not (child := os.fork()):
        steps = itertools.count()

        def hook(event, _):
            if event in ("open", "os.rename", "os.remove", "os.rmdir") and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            sys.addaudithook(hook)
            work()
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return code != 0


def test_kills(job, tmp_path):
    shards, rng = job(tmp_path / "whole"), random.Random(0)
    assert len(shards.manifest["shards"]) > 3
    kills = 0
    for trial in range(6):
        folder = tmp_path / str(trial)
        for _ in range(3):
            kills += killed_at(rng.randrange(90), partial(job, folder))
        job(folder)
        assert contents(folder) == contents(tmp_path / "whole")
    assert kills > 5


def test_a_kill_at_every_step(write, tmp_path):
    file = write("a.jsonl", jsonl(["one", "two", "three"], bad=[1, 5]))
    job = partial(tokenry.pack, load("bytes"), file, shard_tokens=5, end_token=0, on_error="skip")
    job(tmp_path / "whole")
    for step in itertools.count():
        if not killed_at(step, partial(job, folder := tmp_path / str(step))):
            break
        job(folder)
        assert contents(folder) == contents(tmp_path / "whole")
    assert step > 20


def disk_with(room):
    """Takes `room` bytes in all, a part of the last write included, and is then full."""

    class File(io.FileIO):
        def write(self, data):
            nonlocal room
            if not room:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            written = super().write(bytes(data)[:room])
            room -= written
            return written

    return mock.patch.object(files, "open", lambda *a: io.BufferedWriter(File(*a)), create=True)


def test_a_full_disk(job, tmp_path):
    job(tmp_path / "whole")
    whole, rng = contents(tmp_path / "whole"), random.Random(1)
    size = sum(map(len, whole.values()))
    for room in (0, size, *rng.sample(range(size), 6)):
        folder = tmp_path / str(room)
        with disk_with(room), pytest.raises(StorageError, match=f"{folder}.*No space left"):
            job(folder)
        with pytest.raises(NotFoundError):
            tokenry.Shards(folder)
        job(folder)
        assert contents(folder) == whole


@pytest.fixture
def stopped(write, tmp_path):
    """A job that a bad row near the end of its second file has stopped."""
    inputs = [write("a.jsonl", jsonl(documents())), write("b.jsonl", jsonl(documents(), [190]))]
    job = partial(tokenry.pack, corpus=inputs, shard_tokens=2000, end_token=0)
    job = partial(job, tokenizer=load("bytes"), folder=tmp_path / "out")
    with pytest.raises(InputError, match=r"b\.jsonl, line 190: "):
        job()
    return job


def finish(job, tmp_path, **options):
    """Resumes, compares with an unbroken run, and gives the share of rows that it encoded."""
    with mock.patch.object(
        InputEncoder, "_texts", autospec=True, side_effect=InputEncoder._texts
    ) as spy:
        shards = job(**options)
    job(folder=tmp_path / "whole", **options)
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")
    return sum(len(call.args[1]) for call in spy.call_args_list) / len(shards)


def test_finished_work_is_not_done_again(stopped, tmp_path):
    os.utime(tmp_path / "a.jsonl", (1, 1))
    assert finish(stopped, tmp_path, on_error="skip") < 0.1
    assert finish(stopped, tmp_path, on_error="skip") == 0


def test_a_bad_row_can_be_mended(stopped, write, tmp_path):
    write("b.jsonl", jsonl(documents()))
    with pytest.warns(TokenryWarning, match=r"b\.jsonl may have changed"):
        assert finish(stopped, tmp_path) < 0.2


@pytest.mark.parametrize("name", ["shard-00003.npy", "bounds-00009.npy", ".progress/00005.json"])
@pytest.mark.parametrize("damage", ["zeros", "missing"])
def test_what_a_power_cut_lost_is_written_again(stopped, tmp_path, name, damage):
    file = tmp_path / "out" / name
    file.write_bytes(bytes(file.stat().st_size)) if damage == "zeros" else file.unlink()
    assert 0.5 < finish(stopped, tmp_path, on_error="skip") < 1


@pytest.mark.parametrize("finished", [False, True])
def test_changes_are_noticed(stopped, tmp_path, finished):
    job, first = partial(stopped, on_error="skip"), tmp_path / "a.jsonl"
    if finished:
        job()
    before = contents(tmp_path / "out")
    for change, message in [
        ({"shard_tokens": 3000}, "shard_tokens was 2000, and is now 3000"),
        ({"end_token": 1}, "end_id was 0"),
        ({"field": "TEXT"}, "field was None"),
        ({"tokenizer": load("gpt2")}, "the tokenizer was bytes"),
        ({"corpus": [tmp_path / "b.jsonl", first]}, "it read"),
        ({"corpus": [first]}, "it read"),
    ]:
        with pytest.raises(StorageError, match=f"{message}.*--force"):
            job(**change)
    status = first.stat()
    first.write_bytes(first.read_bytes().replace(b"the", b"THE", 1))
    os.utime(first, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(StorageError, match=r"a\.jsonl has changed"):
        job()
    assert contents(tmp_path / "out") == before
    assert finish(job, tmp_path, force=True, shard_tokens=9000) == 1


def test_a_stream_starts_again(tmp_path):
    job = partial(tokenry.pack, load("bytes"), folder=tmp_path, shard_tokens=2, end_token=None)
    with pytest.raises(InputError, match="item 4"):
        job(iter(["aa", "bb", "cc", None]))
    with pytest.warns(TokenryWarning, match="back to shard 0"):
        assert [bytes(list(ids)) for ids in job(iter(["xx"]))] == [b"xx"]
    with pytest.raises(StorageError, match="stream cannot be compared"):
        job(iter(["xx"]))


def test_a_file_that_grows_meanwhile_is_noticed(write, tmp_path):
    corpus = Reader(write("a.jsonl", '"a"\n'))
    write("a.jsonl", '"a"\n"b"\n')
    with pytest.raises(InputError, match="changed while it was read"):
        tokenry.pack(load("gpt2"), corpus, tmp_path / "out")


def test_two_jobs_cannot_write_one_folder(tmp_path):
    def texts():
        yield "first"
        with pytest.raises(StorageError, match="Another job is writing"):
            tokenry.pack(load("gpt2"), ["other"], tmp_path, force=True)
        yield "second"

    assert len(tokenry.pack(load("gpt2"), texts(), tmp_path)) == 2
