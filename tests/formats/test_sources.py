import json
import os
import pickle
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
from huggingface_hub import constants

import tokenry
from tests.formats.support import document, encoded, folder, spec_of
from tests.support import zoo
from tokenry import formats
from tokenry.base.errors import FormatError, InputError, InputTypeError, NotFoundError, StorageError
from tokenry.engine import engine_of, store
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
    "source",
    [
        "",
        "./x",
        "here/too/c",
        "x/tokenizer.json",
        "a/b/c/d.model",
        "gpt-4-old.json",
        "a\0b",
        Path("gpt2"),
    ],
)
def test_what_can_only_be_a_path_is_looked_for_nowhere_else(source, monkeypatch, tmp_path):
    (tmp_path / "here/too").mkdir(parents=True)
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


def test_a_subfolder_of_a_local_folder(tmp_path):
    folder(tmp_path, {"tokenizer/tokenizer.json": document(), "vae/config.json": {}})
    folder(tmp_path / "vae", {"deep/vocab.txt": "a"})
    assert formats.locate(tmp_path, subfolder="tokenizer") == formats.locate(tmp_path / "tokenizer")
    for subfolder in (None, "", "vae", "absent", "vae/config.json"):
        with pytest.raises(NotFoundError, match=r"'tokenizer', 'vae/deep'\. Name one"):
            formats.locate(tmp_path, subfolder=subfolder)
    with pytest.raises(InputError, match="must lie inside"):
        formats.locate(tmp_path / "vae", subfolder="../tokenizer")
    with pytest.raises(InputTypeError, match="subfolder must be a string"):
        formats.locate(tmp_path, subfolder=2)
    for source in ("bytes", "gpt-4o", tmp_path / "tokenizer/tokenizer.json"):
        with pytest.raises(InputError, match="Leave subfolder out"):
            formats.locate(source, subfolder="tokenizer")


JINJA = "{% for m in messages %}é {{ m.content }}\n{% endfor %}"


def test_a_template_as_text_or_as_a_file(tmp_path):
    windows = "\ufeff" + JINJA.replace("\n", "\r\n")
    config = "\ufeff" + json.dumps({"chat_template": JINJA})
    files = {"a.jinja": JINJA, "b.txt": windows, "chat_template.json": config, "C.JSON": config}
    paths = [folder(tmp_path, files) / name for name in files]
    for given in (JINJA, windows, *paths, *map(str, paths)):
        assert formats.locate("bytes", template=given).options["template"] == JINJA
    # The file is an input, which no output may replace.
    assert formats.locate("bytes", template=paths[0]).paths == (str(paths[0].resolve()),)


@pytest.mark.parametrize(
    ("name", "content", "kind", "message"),
    [
        ("chatml", None, NotFoundError, "neither a file nor Jinja text"),
        ("", None, NotFoundError, "neither a file nor Jinja text"),
        (".", None, NotFoundError, "neither a file nor Jinja text"),
        (7, None, InputTypeError, "not int"),
        ("a.jinja", "", FormatError, "holds no chat template"),
        ("a.jinja", b"{{ '\xe9' }}", FormatError, "line 1 is not UTF-8"),
        ("a.json", {"eos_token": "a"}, FormatError, "holds no chat template"),
        ("a.json", {"chat_template": [{"name": "a"}]}, FormatError, "Give the text of one"),
    ],
)
def test_what_is_no_template(name, content, kind, message, tmp_path, monkeypatch):
    monkeypatch.chdir(folder(tmp_path, {} if content is None else {name: content}))
    with pytest.raises(kind, match=message):
        formats.locate("bytes", template=name)


def test_plans_and_pickles_keep_the_template_and_not_its_path(tmp_path):
    path = folder(tmp_path, {"a.jinja": JINJA}) / "a.jinja"
    keys = [store.key(formats.locate("bytes", template=t)) for t in (path, JINJA, "{{ 1 }}", None)]
    assert keys[0] == keys[1] and len(set(keys)) == 3
    pickled = pickle.dumps(tokenry.load("bytes", template=path))
    path.unlink()
    assert engine_of(pickle.loads(pickled)).source.options["template"] == JINJA


@pytest.mark.parametrize("source", ["bytes", "cl100k_base", "smollm2"])
def test_a_given_template_is_the_one_that_chats(source):
    source = zoo.path(source) if source == "smollm2" else source
    compiled, stored = (tokenry.load(source, template=JINJA) for _ in range(2))
    for tok in (compiled, stored, pickle.loads(pickle.dumps(stored))):
        assert tok.chat([{"role": "user", "content": "Hi"}]).text == "é Hi\n"
