"""`pack` deletes only what it wrote, and replaces a pack only with a complete one."""

import itertools
import os
import pickle
import shutil
from functools import partial

import pytest

import tokenry
from tests.shards.support import contents, jsonl, load
from tests.shards.test_resume import killed_at
from tokenry import InputError, NotFoundError, StorageError, TokenryWarning

OLD, NEW = ["one", "two", "three", "four"], ["ONE", "TWO", "THREE"]


@pytest.fixture
def pack(write, tmp_path):
    def pack(rows, folder=tmp_path / "o", bad=(), **options):
        file = tmp_path / f"{rows[0]}{len(bad)}.jsonl"
        file.exists() or write(file.name, jsonl(rows, bad))
        return tokenry.pack(load("bytes"), file, folder, shard_tokens=3, end_token=None, **options)

    return pack


def read(shards):
    return [bytes(list(ids)).decode() for ids in shards]


@pytest.mark.parametrize(
    "name", [".progress/notes.txt", ".progress/a/b", ".tokenry-new/x", "x.npy"]
)
def test_a_users_file_stays(name, pack, write):
    file = write(f"o/{name}", "mine")
    for rows, force in ((OLD, False), (OLD, False), (NEW, True)):
        assert read(pack(rows, force=force)) == rows
        assert file.read_text() == "mine"


@pytest.mark.parametrize(
    "name",
    [
        *("manifest.json", "skipped.jsonl", "shard-00077.npy", ".lock"),
        *(".progress/job.json", ".progress/00000.json", ".tokenry-new/shard-00000.npy"),
    ],
)
@pytest.mark.parametrize("beside_a_pack", [False, True])
def test_so_does_one_with_a_name_of_ours(name, beside_a_pack, pack, write, tmp_path):
    if beside_a_pack or name.startswith(".tokenry-new"):
        pack(OLD)
    write(f"o/{name}", '{"mine": 1}')
    before = contents(tmp_path / "o")
    with pytest.raises(StorageError, match="no record that tokenry wrote it"):
        pack(NEW, force=True)
    assert contents(tmp_path / "o") == before
    assert (tmp_path / "o" / name).read_text() == '{"mine": 1}'


def test_a_failure_leaves_the_old_pack(pack, tmp_path):
    opened, before = pack(OLD), contents(tmp_path / "o")
    with pytest.raises(InputError, match="no column 'typo'"):
        pack(NEW, field="typo", force=True)
    assert contents(tmp_path / "o") == before and not (tmp_path / "o/.tokenry-new").exists()
    with pytest.raises(InputError, match="line 4"):
        pack(NEW, bad=[4], force=True)
    assert read(opened) == read(pack(OLD)) == OLD
    # The replacement goes on where it stopped, and needs no second --force.
    assert read(pack(NEW, bad=[4], on_error="skip")) == NEW
    pack(NEW, tmp_path / "fresh", bad=[4], on_error="skip")
    assert contents(tmp_path / "o") == contents(tmp_path / "fresh")


def test_a_failure_at_the_start_leaves_nothing(pack, tmp_path):
    with pytest.raises(InputError):
        pack(NEW, field="typo")
    assert contents(tmp_path / "o") == {}


def test_a_damaged_pack_can_be_replaced(pack, tmp_path):
    pack(OLD)
    manifest = tmp_path / "o/manifest.json"
    manifest.write_bytes(manifest.read_bytes()[:-9])
    assert read(pack(NEW, force=True)) == NEW


def test_a_kill_at_every_step_of_a_replacement(pack, tmp_path):
    pack(NEW, tmp_path / "fresh")
    seen = set()
    for step in itertools.count():
        pack(OLD, folder := tmp_path / str(step))
        if not killed_at(step, partial(pack, NEW, folder, force=True)):
            break
        try:
            seen.add(tuple(read(tokenry.Shards(folder))))
        except NotFoundError as error:  # The files are changing places, which any run finishes.
            assert "has not finished" in str(error)
            assert read(pack(NEW, folder)) == NEW
        pack(NEW, folder, force=True)
        assert contents(folder) == contents(tmp_path / "fresh")
    assert seen == {tuple(OLD), tuple(NEW)}


@pytest.mark.parametrize("how", ["packed", "copied over"])
def test_an_open_pack_never_mixes_two(how, pack, tmp_path):
    shards, other = pack(OLD), [text.upper() for text in OLD]
    assert bytes(list(shards[0])) == b"one"
    sent = pickle.dumps(shards)
    if how == "packed":
        pack(other, force=True)
    else:
        pack(other, tmp_path / "other")
        shutil.copytree(tmp_path / "other", tmp_path / "o", dirs_exist_ok=True)
    for each, index in itertools.product((shards, pickle.loads(sent)), range(4)):
        with pytest.raises(StorageError, match="replaced or removed after it was opened"):
            each[index]


def test_an_open_pack_survives_what_changes_no_byte(pack, tmp_path):
    shards = pack(OLD)
    assert read(shards) == OLD
    os.utime(tmp_path / "o/shard-00001.npy", (1, 1))
    pack(OLD, force=True)
    assert read(shards) == OLD
    os.truncate(tmp_path / "o/shard-00001.npy", 0)
    with pytest.raises(tokenry.FormatError, match=r"shard-00001\.npy"):
        read(shards)


def test_a_job_that_the_first_release_began_starts_again(pack, tmp_path):
    with pytest.raises(InputError):
        pack(OLD, bad=[4])
    job = tmp_path / "o/.progress/job.json"
    job.write_text(job.read_text().replace('"version": 2', '"version": 1'))
    with pytest.warns(TokenryWarning, match="earlier release"):
        assert read(pack(OLD, bad=[4], on_error="skip")) == OLD


def test_a_local_folder_may_have_any_name_and_hold_links(pack, tmp_path):
    folder, links = tmp_path / "a::b [*]", tmp_path / "links"
    pack(OLD, folder)
    assert read(pack(NEW, f"file://{folder}", force=True)) == NEW
    links.mkdir()
    for file in folder.glob("[!.]*"):
        (links / file.name).symlink_to(file)
    assert read(pack(NEW, links)) == NEW
