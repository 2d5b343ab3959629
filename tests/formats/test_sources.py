import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from unittest.mock import Mock

import pytest
from huggingface_hub import constants, errors

import tokenry
from tests.formats.support import document, encoded, folder, spec_of
from tests.support import zoo
from tokenry import formats
from tokenry.base.errors import FormatError, InputError, InputTypeError, NotFoundError, StorageError
from tokenry.formats import hub, limits


def test_bytes():
    tok = tokenry.load("bytes")
    assert tok.vocab_size == 256
    assert tok.encode("é\0 a") == [195, 169, 0, 32, 97]
    assert tok.decode_bytes(tok.encode(bytes(range(256)))) == bytes(range(256))


def test_a_file_is_read_alone_and_by_its_content(tmp_path):
    folder(tmp_path, {"x.model": document(), "tokenizer_config.json": {"pad_token": "c"}})
    assert list(formats.locate(tmp_path / "x.model").files) == ["x.model"]
    assert spec_of(tmp_path / "x.model").roles == {"unk": 0}
    assert spec_of(tmp_path).roles == {"unk": 0, "pad": 4}


def test_a_path_wins_over_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(folder(tmp_path, {"bytes": document()}))
    assert len(spec_of("bytes").model.tokens) == 5


def test_only_the_files_that_decide_are_gathered():
    files = formats.locate(zoo.path("gpt2")).files
    assert {"tokenizer.json", "config.json"} <= set(files)
    assert not {"vocab.json", "merges.txt"} & set(files)


def test_locating_imports_no_reader():
    code = "import sys, tokenry.formats as f; f.locate(sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", code, str(zoo.path("gpt2"))]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert not {"huggingface_hub", "tokenry.formats.dispatch", "urllib.request"} & set(modules)


def test_a_pipe():
    reader, writer = os.pipe()
    os.write(writer, encoded(document()))
    os.close(writer)
    with open(reader):
        assert len(spec_of(f"/dev/fd/{reader}").model.tokens) == 5


@pytest.mark.parametrize(
    "source", ["", "./x", "a/b/c", "x/tokenizer.json", "gpt-4-old.json", "a\0b", Path("gpt2")]
)
def test_what_can_only_be_a_path_is_looked_for_nowhere_else(source, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(hub, "download", Mock(side_effect=AssertionError))
    with pytest.raises(NotFoundError, match="no file or folder"):
        formats.locate(source)


@pytest.mark.parametrize("name", ["anthropic:claude-sonnet-4-5", "claude-opus-4"])
def test_claude_is_refused_by_name(name):
    with pytest.raises(InputError, match="not published"):
        formats.locate(name)


def test_refusals(tmp_path):
    with pytest.raises(InputTypeError, match="not by int"):
        formats.locate(3)
    with pytest.raises(InputError, match="only a hub ID has revisions"):
        formats.locate(tmp_path, revision="main")
    with pytest.raises(NotFoundError, match="holds no tokenizer"):
        formats.locate(tmp_path)
    with pytest.raises(NotFoundError, match=r"has vocab\.json but no merges\.txt"):
        formats.locate(folder(tmp_path, {"vocab.json": {}}))
    with pytest.raises(FormatError, match=r"several tokenizers: 'a\.model', 'b\.model'"):
        formats.locate(folder(tmp_path, {"a.model": "", "b.model": ""}))
    os.truncate(tmp_path / "a.model", limits.MAX_FILE_BYTES + 1)
    with pytest.raises(FormatError, match="too large for a tokenizer"):
        formats.locate(tmp_path / "a.model")
    (tmp_path / "tokenizer.json").symlink_to("gone")
    with pytest.raises(StorageError, match=r"tokenizer\.json cannot be read"):
        formats.locate(tmp_path)


def test_the_hub_online_and_then_offline(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    found = spec_of("google-bert/bert-base-cased")
    assert found == spec_of(zoo.path("bert-base-cased"))
    assert "Fetching" not in capfd.readouterr().err
    [snapshot] = tmp_path.glob("*/snapshots/*")
    assert {file.suffix for file in snapshot.iterdir()} == {".json"}

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert spec_of("google-bert/bert-base-cased", revision=snapshot.name) == found
    with pytest.raises(NotFoundError, match=r"'openai-community/gpt2'.*HF_HUB_OFFLINE"):
        spec_of("openai-community/gpt2")


def test_the_cached_copy_is_used_when_the_hub_fails(tmp_path):
    class Failing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(503)

    repo, commit = tmp_path / "models--org--name", "a" * 40
    (repo / "snapshots").mkdir(parents=True)
    folder(repo, {"refs/main": commit, f"snapshots/{commit}/tokenizer.json": document()})
    code = "import tokenry; print(tokenry.load('org/name').vocab_size)"
    with HTTPServer(("127.0.0.1", 0), Failing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HUB_CACHE": str(tmp_path),
            "HF_HUB_OFFLINE": "0",
            "no_proxy": "127.0.0.1",
        }
        command = [sys.executable, "-c", code]
        done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
        server.shutdown()
    assert done.stdout == "5\n", done.stderr


def test_a_repository_without_tokenizer_json_gives_its_other_files(tmp_path, monkeypatch):
    def download(repo, allow_patterns, revision, token, **_):
        assert (revision, token) == ("v2", "given")
        assert not {"*.model", "*.gguf"} & set(allow_patterns)
        files = {"vocab.txt", "config.json"} & set(allow_patterns)
        return str(folder(tmp_path, {}, like="bert-base-cased", only=files))

    monkeypatch.setattr(hub, "snapshot_download", download)
    assert spec_of("org/name", revision="v2", token="given").stored["format"] == "vocab.txt"


@pytest.mark.parametrize(
    ("raised", "expected", "cause"),
    [
        (errors.GatedRepoError, StorageError, "gated"),
        (errors.RepositoryNotFoundError, NotFoundError, "Check the spelling"),
        (errors.RevisionNotFoundError, NotFoundError, "no revision 'v2'"),
        (errors.HfHubHTTPError, StorageError, "could not be downloaded"),
    ],
)
def test_the_hubs_errors(raised, expected, cause, monkeypatch):
    error = raised("refused", response=Mock(headers={}))
    monkeypatch.setattr(hub, "snapshot_download", Mock(side_effect=error))
    with pytest.raises(expected, match=f"org/name.*{cause}"):
        formats.locate("org/name", revision="v2")
