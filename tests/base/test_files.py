import os
import stat

import pytest

from tokenry.base.errors import StorageError
from tokenry.base.files import new_file, new_folder, write_file


def contents(folder):
    return {
        str(path.relative_to(folder)): path.read_text() if path.is_file() else None
        for path in folder.rglob("*")
    }


def test_a_file_is_replaced_only_by_force(tmp_path):
    path = tmp_path / "new" / "a"
    write_file(path, b"first")
    path.chmod(0o600)
    with pytest.raises(StorageError, match="--force"):
        write_file(path, b"second")
    assert contents(path.parent) == {"a": "first"}
    write_file(path, b"second", force=True)
    assert contents(path.parent) == {"a": "second"}
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_failure_leaves_the_old_file(write, tmp_path):
    path = write("a", "old")
    full = pytest.raises(StorageError, match=r"Cannot write .*a: No space left")
    with full, new_file(path, force=True) as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    assert contents(tmp_path) == {"a": "old"}


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    with pytest.raises(StorageError, match="already exists"), new_file(tmp_path / "a"):
        (tmp_path / "a").write_text("theirs")
    assert contents(tmp_path) == {"a": "theirs"}


def test_a_pipe_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write_file(pipe, b"through")
    assert os.read(reader, 99) == b"through"
    os.close(reader)
    assert pipe.is_fifo()


def test_a_link_is_replaced_and_its_target_kept(write, tmp_path):
    """The hub's cache shares one file between revisions through links."""
    (tmp_path / "link").symlink_to(write("shared", "old"))
    write_file(tmp_path / "link", b"new", force=True)
    assert contents(tmp_path) == {"shared": "old", "link": "new"}


def test_a_folder_appears_whole_or_not_at_all(tmp_path):
    with pytest.raises(KeyboardInterrupt), new_folder(tmp_path / "out") as draft:
        (draft / "a").write_text("half")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {}
    with new_folder(tmp_path / "out") as draft:
        (draft / "a").write_text("whole")
    assert contents(tmp_path) == {"out": None, "out/a": "whole"}


def test_an_existing_folder_keeps_its_other_files(write, tmp_path):
    write("weights", "dear")
    write("b", "old")

    def save(force):
        with new_folder(tmp_path, force=force) as draft:
            (draft / "a").write_text("new")
            (draft / "b").write_text("new")

    with pytest.raises(StorageError, match="b already exists"):
        save(force=False)
    assert contents(tmp_path) == {"weights": "dear", "b": "old"}
    save(force=True)
    assert contents(tmp_path) == {"weights": "dear", "a": "new", "b": "new"}


def test_files_and_folders_are_not_mistaken(write, tmp_path):
    with pytest.raises(StorageError, match="is a folder"):
        write_file(tmp_path, b"", force=True)
    with pytest.raises(StorageError, match="is a file"), new_folder(write("a", ""), force=True):
        pass


def test_a_url_does_not_become_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for new in (new_file, new_folder):
        with pytest.raises(StorageError, match="s3://bucket/out is a URL"), new("s3:/bucket/out"):
            pass
    assert not list(tmp_path.iterdir())
