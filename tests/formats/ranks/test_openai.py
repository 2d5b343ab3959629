"""OpenAI's names, and their download from a local server that stands in for the publisher."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import tiktoken.model
from tiktoken_ext import openai_public

from tests.formats.support import spec_of
from tests.support import zoo
from tokenry import formats
from tokenry.base.errors import InputError, StorageError, TokenryWarning
from tokenry.formats.ranks import openai, published
from tokenry.spec.patterns import PATTERNS

P50K = "/encodings/p50k_base.tiktoken"


@pytest.fixture
def publisher(monkeypatch, tmp_path):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            self.send_response(200 if self.path in server.files else 404)
            self.end_headers()
            self.wfile.write(server.files.get(self.path, b""))

        def log_message(self, *args):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    p50k = (zoo.path("tiktoken_cache") / "ec7223a39ce59f226a68acc30dc1af2788490e15").read_bytes()
    server.requests = []
    server.files = {
        P50K: p50k,
        "/encodings/r50k_base.tiktoken": b"".join(p50k.splitlines(True)[:50256]),
        "/gpt-2/encodings/main/encoder.json": (zoo.path("gpt2") / "vocab.json").read_bytes(),
    }
    address = f"http://127.0.0.1:{server.server_port}"
    server.cached = tmp_path / "cache" / hashlib.sha1((address + P50K).encode()).hexdigest()
    monkeypatch.setattr(openai, "PUBLISHER", f"{address}/")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "cache"))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_a_file_is_downloaded_once_into_tiktokens_cache(publisher):
    assert formats.locate("p50k_base").files == formats.locate("p50k_edit").files
    assert publisher.requests == [P50K]
    assert list(publisher.cached.parent.iterdir()) == [publisher.cached]
    assert publisher.cached.read_bytes() == publisher.files[P50K]


def test_a_damaged_copy_in_the_cache_is_replaced(publisher):
    publisher.cached.parent.mkdir()
    publisher.cached.write_bytes(publisher.files[P50K][:-9])
    formats.locate("p50k_base")
    assert publisher.cached.read_bytes() == publisher.files[P50K]


def test_a_wrong_download_is_neither_used_nor_kept(publisher):
    publisher.files[P50K] += b"YWJjZGVm 50281\n"
    with pytest.raises(StorageError, match=r"p50k_base.*SHA-256"):
        formats.locate("p50k_base")
    assert not publisher.cached.exists()


def test_a_failed_download_says_where_to_put_the_file(publisher):
    del publisher.files[P50K]
    with pytest.raises(StorageError, match="404") as caught:
        formats.locate("text-davinci-003")
    assert str(publisher.cached) in str(caught.value)


def test_the_cache_can_be_off_unwritable_or_our_own(publisher, monkeypatch, tmp_path):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    formats.locate("p50k_base")
    assert not list(tmp_path.iterdir())
    (tmp_path / "file").touch()
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "file" / "cache"))
    with pytest.warns(TokenryWarning, match="every load will download"):
        formats.locate("p50k_base")
    monkeypatch.delenv("TIKTOKEN_CACHE_DIR")
    monkeypatch.delenv("DATA_GYM_CACHE_DIR", raising=False)
    monkeypatch.setenv("TOKENRY_CACHE_DIR", str(tmp_path))
    formats.locate("p50k_base")
    assert (tmp_path / "encodings" / publisher.cached.name).exists()


def test_gpt2_is_r50k_in_another_file(publisher):
    assert spec_of("gpt2") == spec_of("r50k_base")
    assert len(publisher.requests) == 2


@pytest.mark.parametrize("name", openai_public.ENCODING_CONSTRUCTORS)
def test_each_encoding_is_defined_as_in_tiktoken(name, monkeypatch):
    def ranks(url, expected_hash):
        return url, expected_hash

    def old_ranks(encoder_json_file, encoder_json_hash, **_):
        return encoder_json_file, encoder_json_hash

    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", ranks)
    monkeypatch.setattr(openai_public, "data_gym_to_mergeable_bpe_ranks", old_ranks)
    theirs, ours = openai_public.ENCODING_CONSTRUCTORS[name](), published.encodings()[name]
    path, digest = openai.FILES[name]
    assert (openai.PUBLISHER + path, digest) == theirs["mergeable_ranks"]
    assert PATTERNS[ours.pattern] == theirs["pat_str"]
    assert ours.specials == theirs["special_tokens"]


def test_model_names():
    names = [*tiktoken.model.MODEL_TO_ENCODING, "gpt-5.2-codex", "ft:gpt-4o-mini:acme::7p4l"]
    for prefix in tiktoken.model.MODEL_PREFIX_TO_ENCODING:
        names.append(f"{prefix}2025-01-31" if prefix.endswith("-") else prefix)
    for name in names:
        assert openai.encoding_name(name) == tiktoken.model.encoding_name_for_model(name), name
    assert openai.encoding_name("ft:gpt-4.1-mini-2025-04-14:acme::7p4l") == "o200k_base"
    for name in ["gpt-4-fans/model", "gpt2-medium", "ada-lovelace", "gpt-50"]:
        assert openai.encoding_name(name) is None


@pytest.mark.parametrize("name", ["gpt-6", "GPT-6", "gpt-6.1-mini", "ft:gpt-6:acme::7p4l"])
def test_an_unpublished_encoding_is_asked_of_no_one(name, publisher, monkeypatch):
    monkeypatch.setattr("tokenry.formats.hub.download", lambda *a, **k: pytest.fail("it asked"))
    with pytest.raises(InputError, match=r"(?i)not published the encoding of gpt-6.*o200k_base"):
        formats.locate(name)
    assert publisher.requests == []
    assert openai.encoding_name("someone/gpt-6") is None
