"""Inputs and outputs on moto's S3 server, on loopback."""

import gzip
import socket
import zlib
from functools import partial
from pathlib import Path
from unittest import mock

import fsspec
import pyarrow
import pyarrow.parquet
import pytest

import tokenry
from tests.shards.support import contents, documents, jsonl, load
from tests.support.command import tokenry as run
from tokenry import InputError, NotFoundError, StorageError, TokenryWarning
from tokenry.corpus import ranges
from tokenry.shards import locks

pack = partial(tokenry.pack, shard_tokens=12000, end_token=0)


@pytest.fixture(scope="module")
def s3():
    from moto.server import ThreadedMotoServer

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("no_proxy", "127.0.0.1")
        # Moto would look the machine's name up, and the server needs none.
        with mock.patch.object(socket, "getfqdn", return_value="localhost"):
            server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
            server.start()
        address = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        settings = {"key": "test", "secret": "test", "endpoint_url": address}
        patch.setitem(fsspec.config.conf, "s3", settings)
        try:
            system = fsspec.filesystem("s3")
            system.mkdir("bucket")
            yield system
        finally:
            server.stop()


def stored(s3, folder):
    s3.invalidate_cache()
    return {name.removeprefix(f"{folder}/"): s3.cat_file(name) for name in s3.find(folder)}


def test_from_s3_to_s3(s3, tmp_path, monkeypatch):
    monkeypatch.setattr(ranges, "RANGE_BYTES", 15000)
    pyarrow.parquet.write_table(pyarrow.table({"text": documents()}), tmp_path / "c", 50)
    inputs = {
        "a.jsonl": jsonl(documents(), bad=[150]).encode(),
        "b.jsonl.gz": gzip.compress(jsonl(documents()[:20]).encode()),
        "c.parquet": (tmp_path / "c").read_bytes(),
    }
    for name, content in inputs.items():
        s3.pipe_file(f"bucket/in/{name}", content)
    job = partial(pack, load("bytes"), "s3://bucket/in", shard_tokens=25000)
    with pytest.raises(InputError, match=r"s3://bucket/in/a\.jsonl, line 150"):
        job("s3://bucket/out")
    assert "shard-00000.npy" in stored(s3, "bucket/out")

    shards = job("s3://bucket/out", on_error="skip")
    local = job(tmp_path / "out", on_error="skip")
    assert stored(s3, "bucket/out") == contents(tmp_path / "out")
    assert [each["crc32"] for each in shards.manifest["inputs"]] == [
        f"{zlib.crc32(content):08x}" for content in inputs.values()
    ]
    shards.verify()
    assert shards[len(shards) - 1].tolist() == [*documents()[-1].encode(), 0]
    assert (shards.windows(9000)[2]["input_ids"] == local.windows(9000)[2]["input_ids"]).all()
    counted = run("count", "-t", "bytes", "s3://bucket/in/*.parquet")
    assert int(counted.out) == len("".join(documents()).encode())


def test_a_replaced_object_is_noticed(s3):
    s3.pipe_file("bucket/one.jsonl", jsonl(documents(), bad=[190]).encode())
    job = partial(pack, load("bytes"), [Path("s3://bucket/one.jsonl")], "s3://bucket/mended")
    with pytest.raises(InputError):
        job()
    s3.pipe_file("bucket/one.jsonl", jsonl(["other"]).encode())
    with pytest.warns(TokenryWarning, match="back to shard 0"):
        assert len(job()) == 1
    assert len(stored(s3, "bucket/mended")) == 3


def test_a_pack_is_replaced_only_by_a_whole_one(s3):
    def job(texts):
        return pack(load("bytes"), texts, "s3://bucket/twice", shard_tokens=3, force=True)

    old = job(["one", "two", "three"])
    s3.pipe_file("bucket/twice/notes.txt", b"mine")
    before = stored(s3, "bucket/twice")
    with pytest.raises(InputError):
        job(["four", "five", {"text": None}])
    assert before.items() <= stored(s3, "bucket/twice").items()
    assert bytes(job(["six"])[0].tolist()[:3]) == b"six"
    names = ["bounds-00000.npy", "manifest.json", "notes.txt", "shard-00000.npy"]
    assert sorted(stored(s3, "bucket/twice")) == names
    with pytest.raises(StorageError, match="replaced or removed"):
        old[0]


def test_a_lease_keeps_out_a_second_job_until_its_holder_is_gone(s3, monkeypatch):
    monkeypatch.setattr(locks, "RENEW_SECONDS", 0.02)

    def texts():
        yield "first"
        monkeypatch.setattr(locks, "_MISSED_RENEWALS", 3000)  # However slow the server is.
        with pytest.raises(StorageError, match="Another job is writing"):
            pack(load("bytes"), ["other"], "s3://bucket/leased", force=True)
        yield "second"

    s3.pipe_file("bucket/leased/.lease-0", b"0" * 32)
    assert len(pack(load("bytes"), texts(), "s3://bucket/leased")) == 2
    assert not [name for name in stored(s3, "bucket/leased") if name.startswith(".")]


def test_of_two_jobs_that_start_together_one_gets_the_lease(s3):
    s3.pipe_file("bucket/raced/.lease-0", b"made just after the listing")
    with (
        mock.patch("tokenry.shards.folders.Folder.sizes", return_value={}),
        pytest.raises(StorageError, match="Another job is writing"),
    ):
        pack(load("bytes"), ["a"], "s3://bucket/raced")


def test_a_job_that_lost_its_lease_stops(s3):
    def texts():
        s3.pipe_file("bucket/lost/.lease-1", b"of the job that took over")
        yield "text"

    with pytest.raises(StorageError, match="Another job is writing"):
        pack(load("bytes"), texts(), "s3://bucket/lost")
    assert "manifest.json" not in stored(s3, "bucket/lost")


def test_what_is_missing_is_named(s3, tmp_path):
    with pytest.raises(NotFoundError, match=r"s3://bucket/none\.jsonl"):
        pack(load("bytes"), "s3://bucket/none.jsonl", tmp_path)
    with pytest.raises(NotFoundError, match="s3://no-bucket/out"):
        pack(load("bytes"), ["a"], "s3://no-bucket/out")
    assert not s3.exists("no-bucket")
