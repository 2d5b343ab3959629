"""Loading by hub ID, through huggingface_hub, from a hub on this machine that works or fails."""

import os
import pickle
import shutil
import subprocess
import sys
import threading

import huggingface_hub
import pytest
import transformers
from huggingface_hub import constants, hf_api

import tokenry
from tests.formats.support import document, encoded, spec_of
from tests.support import hub as mock_hub, zoo
from tests.support.command import tokenry as run
from tokenry import NotFoundError, StorageError, TokenryWarning, formats
from tokenry.compat.transformers import from_pretrained
from tokenry.formats import hub, snapshot

pytestmark = pytest.mark.filterwarnings("error::tokenry.TokenryWarning")

REPO = "org/name"
CONFIG = {"eos_token": "c", "tokenizer_class": "PreTrainedTokenizerFast"}
MERGED = document(added_tokens=[])
FILES = {"tokenizer.json": MERGED, "tokenizer_config.json": CONFIG, "config.json": {}}
OTHERS = {"model.safetensors": "weights", "model.gguf": "GGUF", "vocab.txt": "a", "README.md": "."}
UNMERGED = MERGED | {"model": MERGED["model"] | {"merges": []}}
FAULTS = [
    "silent",
    "trickle",
    "hang up",
    (429, {"Retry-After": "600"}),
    *((status, {}) for status in (200, 401, 403, 500, 503)),
]


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A hub with one repository, and settings that lead to it here and in new processes."""
    with mock_hub.serving() as server:
        settings = {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_ETAG_TIMEOUT": 10**9}
        for name, value in (settings | {"HF_HUB_OFFLINE": False}).items():
            monkeypatch.setattr(constants, name, value)
            monkeypatch.setenv(name, str(value))
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_TOKEN", raising=False)
        url = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "token"))
        # Both libraries keep a client, which remembers the hub that it was made for.
        monkeypatch.setattr(hf_api.api, "endpoint", server.url)
        monkeypatch.setattr("transformers.utils.hub._hf_api", None)
        huggingface_hub.close_session()  # A session keeps the proxies that it started with.
        server.push(REPO, FILES | OTHERS)
        yield server
    # A request that was left behind must end before the settings lead to the real hub again.
    for thread in threading.enumerate():
        if thread.name == "tokenry-hub":
            thread.join()
    huggingface_hub.close_session()


@pytest.fixture
def offline(monkeypatch):
    return lambda: monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)


def ids(name=REPO, **options):
    return tokenry.load(name, **options).encode("ab")


def in_a_new_process(code):
    command = [sys.executable, "-c", f"import sys, tokenry; {code}"]
    # The limit only keeps a hang from stopping the tests.
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_only_the_tokenizer_is_fetched_and_every_request_has_the_token(server):
    templates = {"additional_chat_templates/tool_use.jinja": "{{ 1 }}"}
    server.push(REPO, FILES | OTHERS | templates | {"onnx/tokenizer.json": UNMERGED})
    assert ids(token="given") == ids(token="given") == [3]
    assert server.downloads == {*FILES, *templates}
    assert {token for _, token in server.seen} == {"Bearer given"}


def test_a_repository_without_tokenizer_json_gives_its_other_files(server, monkeypatch):
    monkeypatch.setitem(snapshot._WEIGHTS_FROM, ".model", 10**6)
    words = (zoo.path("bert-base-cased") / "vocab.txt").read_bytes()
    first = server.push(REPO, {"vocab.txt": words, "a.gguf": "GGUF"})
    pieces = (zoo.path("mistral-v1") / "tokenizer.model").read_bytes()
    server.push(REPO, {"spm.model": pieces, "vectors.model": bytes(10**6)})
    assert spec_of(REPO, revision=first).stored["format"] == "vocab.txt"
    assert spec_of(REPO).stored["format"] == "sentencepiece"
    assert server.downloads == {"vocab.txt", "spm.model"}
    server.push(REPO, {"a.gguf": "GGUF"})
    with pytest.raises(NotFoundError, match="only in GGUF files"):
        ids()


def test_a_cached_branch_costs_one_request_and_follows_the_hub(server, offline):
    ids()
    server.seen.clear()
    assert ids() == [3] and len(server.seen) == 1
    server.push(REPO, {"tokenizer.json": UNMERGED})
    assert ids() == [1, 2]
    offline()
    assert ids() == [1, 2]


def test_a_pinned_commit_asks_nothing_and_a_cached_load_imports_little(server):
    commit = server.heads[REPO]
    assert ids(revision=commit) == ids() == [3]
    server.seen.clear()
    code = f"tokenry.load({REPO!r}, revision={commit!r}); print(*sys.modules); "
    code += f"tokenry.load({REPO!r}); print(*sys.modules)"
    pinned, by_branch = map(str.split, in_a_new_process(code).splitlines())
    assert [line for line, _ in server.seen] == [f"HEAD /{REPO}/resolve/main/tokenizer.json"]
    assert "huggingface_hub.utils" not in pinned and "huggingface_hub.hf_api" not in by_branch


@pytest.mark.parametrize("fault", FAULTS, ids=str)
@pytest.mark.parametrize("by_tokenry", [True, False])
def test_a_cached_copy_loads_whatever_the_hub_does(server, fault, by_tokenry, monkeypatch):
    ids() if by_tokenry else by_transformers()
    monkeypatch.setattr(hub, "_ANSWER_SECONDS", 0.2)
    server.fault = fault
    assert ids() == [3]


def test_a_cached_copy_loads_when_the_connection_is_refused(server):
    ids()
    server.shutdown()
    server.server_close()
    assert ids() == [3]
    with pytest.raises(StorageError, match=r"org/other.*refused.*Check the connection"):
        ids("org/other")


@pytest.mark.parametrize(
    ("fault", "where"), [("trickle", ""), ("silent", "GET .*/resolve/"), (FAULTS[3], "[0-9]/tok")]
)
def test_a_program_ends_although_its_request_does_not(server, fault, where):
    ids()
    server.commits[REPO, "0" * 40] = {"tokenizer.json": encoded(UNMERGED)}
    server.heads[REPO], server.fault, server.where = "0" * 40, fault, where
    assert in_a_new_process(f"print(tokenry.load({REPO!r}).encode('ab'))") == "[3]\n"


def test_an_update_that_fails_is_named_and_spoils_nothing(server, offline):
    ids()
    server.push(REPO, FILES | {"tokenizer.json": UNMERGED, "config.json": {"a": 1}})
    server.fault, server.where = (403, {}), "/config.json"
    with pytest.warns(TokenryWarning, match="has changed on the hub.*hf download org/name tok"):
        assert ids() == [3]
    offline()
    assert ids() == [3]


@pytest.mark.parametrize(
    ("fault", "token", "kind", "cause"),
    [
        ((429, {}), None, StorageError, "rate limit.*HTTP 429"),
        ((503, {}), None, StorageError, "out of service.*HTTP 503"),
        ((403, {"X-Error-Message": "No scope"}), "t", StorageError, "forbidden.*403: No scope"),
        ((401, {}), "old", StorageError, "does not accept the access token.*401"),
        ((401, {"X-Error-Code": "GatedRepo"}), None, StorageError, "gated"),
        ((403, {"X-Error-Code": "GatedRepo"}), "t", StorageError, "gated"),
        ((401, {}), None, NotFoundError, "Check the spelling; for a private repository"),
        ((404, {"X-Error-Code": "RepoNotFound"}), "t", NotFoundError, "Check the spelling"),
        ((404, {"X-Error-Code": "RevisionNotFound"}), None, NotFoundError, "no revision 'main'"),
    ],
)
@pytest.mark.parametrize("where", ["", "/tree/", "/resolve/"])
def test_each_failure_gets_its_true_cause(server, fault, where, token, kind, cause, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # Between the client's retries.
    server.push(near := "Qwen/Qwen3-4B", FILES)
    server.fault, server.where = fault, where
    with pytest.raises(kind, match=f"{near}.*{cause}") as raised:
        ids(near, token=token)
    if kind is StorageError:
        assert "spelling" not in str(raised.value) and "Did you mean" not in str(raised.value)


@pytest.mark.parametrize("fault", ["silent", "trickle"])
def test_a_hub_that_never_answers_is_an_error_when_nothing_is_cached(server, fault, monkeypatch):
    monkeypatch.setattr(hub, "_FIRST_ANSWER_SECONDS", 0.2)
    server.fault = fault
    with pytest.raises(StorageError, match=r"no answer within|timed out"):
        ids()


# Caches that other programs made.


def by_transformers():
    assert transformers.AutoTokenizer.from_pretrained(REPO).encode("ab") == [3]


def by_patterns(*patterns):
    return huggingface_hub.snapshot_download(REPO, allow_patterns=list(patterns))


@pytest.mark.parametrize(
    "make", [by_transformers, lambda: by_patterns("tokenizer*", "config.json")]
)
def test_a_partial_cache_loads_offline(server, offline, make):
    config = CONFIG | {"added_tokens_decoder": {}}
    older = {"tokenizer_config.json": config, "special_tokens_map.json": {"eos_token": "c"}}
    server.push(REPO, FILES | OTHERS | older)
    make()
    server.seen.clear()
    assert from_pretrained(REPO, local_files_only=True).encode("ab") == [3]
    offline()
    assert tokenry.load(REPO).eos_id == 4 and not server.seen
    with pytest.raises(NotFoundError, match=r"'org/other'.*not in the hub's cache.*HF_HUB_OFFLINE"):
        ids("org/other")


def test_a_missing_side_file_is_named_until_it_is_fetched(server):
    server.push(REPO, FILES | {"generation_config.json": {"eos_token_id": 2}})
    by_patterns("tokenizer*", "config.json")
    server.fault = (503, {})
    with pytest.warns(TokenryWarning, match=r"lacks generation_config\.json, and.*HTTP 503"):
        assert ids() == [3]
    server.fault = None
    assert spec_of(REPO).stop_ids == (2,)


@pytest.mark.parametrize(
    ("patterns", "lacks"),
    [
        (["tokenizer.json"], "tokenizer_config.json"),
        (["vocab.txt", "*config*"], "tokenizer.json"),
        (["tokenizer*"], "config.json"),
    ],
)
def test_a_cache_that_would_give_other_ids_is_refused(server, offline, patterns, lacks):
    by_patterns(*patterns)
    server.fault = (503, {})
    with pytest.raises(StorageError, match=f"lacks {lacks}.*IDs depend.*HTTP 503"):
        ids()
    offline()
    with pytest.raises(NotFoundError, match=f"lacks {lacks}.*IDs depend.*HF_HUB_OFFLINE"):
        ids()


def test_a_second_vocabulary_is_as_essential_as_the_first(server):
    server.push(REPO, {"source.spm": {}, "target.spm": {}, "vocab.json": {}, "config.json": {}})
    by_patterns("*.spm", "config.json")
    server.fault = (503, {})
    with pytest.raises(StorageError, match=r"lacks vocab\.json.*IDs depend"):
        ids()
    server.fault = None
    assert "vocab.json" in formats.locate(REPO).files


def test_a_cache_without_a_witness_loads_until_that_can_be_fetched(server):
    server.push(REPO, FILES | {"tekken.json": {}})
    by_patterns("tokenizer*", "config.json")
    server.fault = (503, {})
    with pytest.warns(TokenryWarning, match=r"lacks tekken\.json"):
        assert ids() == [3]
    server.fault = None
    assert "tekken.json" in formats.locate(REPO).files


def test_a_model_with_no_vocabulary_file(server, offline):
    server.push(REPO, {"tokenizer_config.json": {"tokenizer_class": "ByT5Tokenizer"}})
    assert ids() == [100, 101, 1]
    offline()
    assert ids() == [100, 101, 1]


def test_a_file_that_nobody_asked_for_is_doubted(server):
    huggingface_hub.hf_hub_download(REPO, "tokenizer.json")
    server.fault = (503, {})
    with pytest.warns(TokenryWarning, match=r"lacks tokenizer_config\.json.*repository may have"):
        assert ids() == [3]
    # Once the list has come, it is no doubt any more.
    server.fault, server.where = (403, {}), "/resolve/"
    with pytest.raises(StorageError, match=r"lacks tokenizer_config\.json.*IDs depend"):
        ids()


def test_a_damaged_cache_is_mended(server, tmp_path):
    root, commit = tmp_path / "hub/models--org--name", server.heads[REPO]
    damages = [
        lambda: (root / f".tokenry/{commit}.json").write_text('{"files": [1'),
        lambda: (root / "refs/main").write_text(""),
        lambda: (root / f"snapshots/{commit}/tokenizer_config.json").unlink(),
        lambda: shutil.rmtree(root / "blobs"),
    ]
    ids()
    for damage in damages:
        damage()
        assert tokenry.load(REPO).eos_id == 4
        assert snapshot.Snapshot.find(root, "main", "").is_whole


def test_the_drop_in_passes_on_the_hubs_options(server, tmp_path):
    options = {"cache_dir": tmp_path / "other", "token": "given"}
    assert from_pretrained(REPO, **options).encode("ab") == [3]
    assert not os.path.exists(constants.HF_HUB_CACHE)
    server.seen.clear()
    from_pretrained(REPO, force_download=True, **options)
    assert server.downloads == set(FILES)


# Subfolders.

FLUX = {
    "model_index.json": {},
    "text_encoder/config.json": {},
    "tokenizer/tokenizer.json": MERGED,
    "tokenizer_2/tokenizer.json": UNMERGED,
    "tokenizer_2/tokenizer_config.json": CONFIG,
}


def test_a_subfolder_by_option_or_by_name(server, offline):
    server.push(REPO, FLUX)
    assert ids(subfolder="tokenizer") == [3]
    assert server.downloads == {"tokenizer/tokenizer.json"}
    assert run("count", "-t", f"{REPO}/tokenizer_2", "--text", "ab").out == "2\n"
    offline()
    assert ids(f"{REPO}/tokenizer/") == from_pretrained(f"{REPO}/tokenizer").encode("ab") == [3]
    source = formats.locate(REPO, subfolder="./tokenizer_2/")
    assert source == formats.locate(source.name) and source.name == f"{REPO}/tokenizer_2"
    copy = pickle.loads(pickle.dumps(tokenry.load(REPO, subfolder="tokenizer_2")))
    assert (copy.encode("ab"), copy.eos_id) == ([1, 2], 4)


def test_the_original_folder_of_llama(server):
    ranks = zoo.path("llama3") / "tokenizer.model"
    original = {"tokenizer.model": ranks.read_bytes(), "consolidated.00.pth": "weights"}
    server.push(REPO, FILES | {f"original/{name}": data for name, data in original.items()})
    assert ids(f"{REPO}/original") == ids(ranks)
    assert server.downloads == {"original/tokenizer.model"}
    with pytest.raises(NotFoundError, match=r"org/name itself has one.*'original'"):
        ids(f"{REPO}/orignal")


@pytest.mark.parametrize("subfolder", [None, "text_encoder", "tokeniser"])
def test_the_error_names_the_subfolders_that_have_a_tokenizer(server, offline, subfolder):
    server.push(REPO, FLUX)
    named = "'tokenizer', 'tokenizer_2'. Name one, as in 'org/name/tokenizer'"
    with pytest.raises(NotFoundError, match=named):
        ids(subfolder=subfolder)
    assert not server.downloads
    ids(subfolder="tokenizer")
    offline()
    with pytest.raises(NotFoundError, match=named):
        ids(subfolder=subfolder)
