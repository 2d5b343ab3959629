"""A real cluster of two nodes gives what one machine gives."""

import gzip
import io
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pyarrow
import pyarrow.parquet
import pytest

import tokenry
from tests.shards import cluster as script
from tests.shards.support import TEMPLATE, contents, conversations, documents, jsonl, load
from tests.support import zoo
from tests.support.command import tokenry as run
from tokenry import InputError, NotFoundError, StorageError
from tokenry.corpus import Reader, map_parts, ranges
from tokenry.shards import folders, runners

pack = partial(tokenry.pack, shard_tokens=9000, end_token=0, on_error="skip")


@pytest.fixture(scope="module")
def cluster():
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        for name, value in (script.ENVIRONMENT | {"RAY_TMPDIR": folder}).items():
            patch.setenv(name, value)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-P", script.__file__, folder], **pipes) as process:

            def answer(word):
                return next(line for line in process.stdout if line.startswith(word)).split()[-1]

            def remove_node():
                print(file=process.stdin, flush=True)
                answer("removed")

            address = answer("address")
            assert address.startswith("127.0.0.1:")
            yield SimpleNamespace(address=address, remove_node=remove_node)
            if "ray" in sys.modules:
                sys.modules["ray"].shutdown()


@pytest.fixture
def joined(cluster):
    """Each new connection starts new workers, so most tests share one."""
    import ray

    ray.init(cluster.address, ignore_reinit_error=True, log_to_driver=False)
    assert len(ray.nodes()) == 2
    return cluster.address


@pytest.fixture(autouse=True)
def small_tasks(monkeypatch):
    monkeypatch.setattr(ranges, "RANGE_BYTES", 20_000)
    monkeypatch.setattr(runners, "BUNDLE_BYTES", 5000)


@pytest.fixture
def data(write, tmp_path):
    write("in/a.jsonl", jsonl(documents(), bad=[3, 170]))
    write("in/b.jsonl.gz", gzip.compress(jsonl(documents(), bad=[9]).encode()))
    write("in/c.json", json.dumps([documents()[10]]))
    table = pyarrow.table({"text": [*documents(), None]})
    pyarrow.parquet.write_table(table, tmp_path / "in" / "d.parquet", 30, compression="none")
    return tmp_path / "in"


def test_the_command_joins_and_leaves(cluster, data, tmp_path):
    import ray

    ray.shutdown()
    command = ["pack", "-t", zoo.path("gpt2"), data, "--shard-tokens", "7K", "--on-error", "skip"]
    alone = run(*command, "-o", tmp_path / "alone")
    assert run(*command, "-o", tmp_path / "out", "--ray", cluster.address) == (
        0,
        alone.data,
        alone.err.replace("alone", "out"),
    )
    assert contents(tmp_path / "out") == contents(tmp_path / "alone")
    assert not ray.is_initialized()


def test_an_address_without_a_cluster(cluster, data, tmp_path):
    import ray

    ray.shutdown()
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(StorageError, match=r"No Ray cluster answers.*ray start --head"):
            pack(load("bytes"), data, tmp_path / "out", ray=address)
    with pytest.raises(InputError, match="HOST:PORT"):
        pack(load("bytes"), data, tmp_path / "out", ray="6379")


@pytest.mark.parametrize("layout", ["rows", "megatron", "chat"])
def test_layouts(joined, data, write, tmp_path, layout):
    options = {"layout": layout, "row_length": None if layout == "megatron" else 100}
    if layout == "chat":
        data, options["template"] = write("chats.jsonl", jsonl(conversations(120))), TEMPLATE
        options["row_length"] = 1300
    pack(load("bytes"), data, tmp_path / "alone", **options)
    pack(load("bytes"), data, tmp_path / "out", ray=joined, **options)
    assert contents(tmp_path / "out") == contents(tmp_path / "alone")


def test_a_job_moves_between_a_machine_and_the_cluster(joined, write, tmp_path):
    job = partial(pack, load("bytes"), write("a.jsonl", jsonl(documents(), bad=[170])))
    job(tmp_path / "whole")
    for name, first, second in [("there", None, joined), ("back", joined, None)]:
        with pytest.raises(InputError, match=r"a\.jsonl, line 170: "):
            job(tmp_path / name, on_error="stop", ray=first)
        assert (tmp_path / name / ".progress" / "00001.json").exists()
        job(tmp_path / name, ray=second)
        job(tmp_path / name, ray=joined)
        assert contents(tmp_path / name) == contents(tmp_path / "whole")


def test_parts_know_their_rows(joined, data):
    def work(part):
        return [(each.where, each.text) for each in part]

    bad, seen = [], []
    corpus = Reader(data, on_bad_row=bad.append, on_progress=lambda *pair: seen.append(pair))
    whole, whole_bad = work(corpus), bad.copy()
    for line_numbers in (False, True):
        bad.clear()
        parts = list(map_parts(work, corpus, ray=joined, line_numbers=line_numbers))
        found = [each for part in parts for each in part]
        assert [text for _, text in found] == [text for _, text in whole]
        assert (found == whole) == line_numbers
        assert (bad, corpus.skipped, seen[-1]) == (whole_bad, 4, (corpus.total_bytes,) * 2)
        assert len(parts) > 5
    with pytest.raises(InputError, match=r"a\.jsonl, line 3: "):
        list(map_parts(work, Reader(data), ray=joined))


def test_stats(joined, data):
    command = [
        "stats",
        "-t",
        zoo.path("gpt2"),
        data,
        "--by",
        "file",
        "--on-error",
        "skip",
        "--json",
    ]
    alone = run(*command)
    assert alone.code == 0
    assert run(*command, "--ray", joined) == alone


def test_train(joined, data, tmp_path):
    command = ["train", data, "--vocab-size", "600", "--on-error", "skip"]
    assert run(*command, "-o", tmp_path / "alone").code == 0
    assert run(*command, "-o", tmp_path / "out", "--ray", joined).code == 0
    assert contents(tmp_path / "out") == contents(tmp_path / "alone")


def test_storage_that_workers_do_not_share_is_named(joined, data, tmp_path, monkeypatch):
    corpus = Reader(data / "c.json")
    (data / "c.json").unlink()
    with pytest.raises(NotFoundError, match=r"Cannot read .*c\.json"):
        pack(load("bytes"), corpus, tmp_path / "out", ray=joined)

    def as_seen_elsewhere(folder):
        return {**vars(folder), "root": str(tmp_path / "another machine")}

    monkeypatch.setattr(folders.Folder, "__getstate__", as_seen_elsewhere, raising=False)
    with pytest.raises(StorageError, match="storage that every machine shares"):
        pack(load("bytes"), data, tmp_path / "out", ray=joined)


def test_a_worker_and_then_a_node_are_lost(cluster, joined, write, tmp_path):
    """The last test, since the cluster is smaller afterwards."""
    long = gzip.compress(jsonl(documents()).encode() * 200, 1)
    files = [write("a.jsonl.gz", long), write("b.jsonl", jsonl(documents()) * 6)]
    job = partial(pack, load("bytes"), shard_tokens=900_000)
    job(files, tmp_path / "alone")
    died, received = tmp_path / "died", tmp_path / "received"

    class Fatal(io.FileIO):
        """Kills the first worker that gets most of the way, once some tokens are in use."""

        def readinto(self, buffer):
            if self.tell() > 0.95 * len(long) and not died.exists():
                deadline = time.monotonic() + 60
                while not received.exists():
                    assert time.monotonic() < deadline
                    time.sleep(0.01)
                died.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return super().readinto(buffer)

    removed = []

    def on_progress(done, total):
        received.touch()
        if done > len(long) and not removed:
            removed.append(cluster.remove_node())

    corpus = Reader(files, on_progress=on_progress)
    corpus.files[0] = replace(corpus.files[0], open=partial(Fatal, files[0]))
    job(corpus, tmp_path / "out", ray=joined)
    assert contents(tmp_path / "out") == contents(tmp_path / "alone")
    assert died.exists() and removed
