import json
import pickle
import shutil
import sys
from pathlib import Path
from types import ModuleType
from unittest import mock

import numpy as np
import pytest

import tokenry
from tests.shards.support import contents, documents, load
from tests.support import zoo
from tokenry import FormatError, InputError, NotFoundError

VERSION_1 = Path(__file__).with_name("version_1")


@pytest.fixture
def shards(tmp_path):
    return tokenry.pack(load("gpt2"), documents(), tmp_path, shard_tokens=1000)


def test_windows_cross_documents_and_shards(shards):
    tokens = np.concatenate(list(shards))
    for length, stride in [(64, None), (65, 64), (2500, 700), (len(tokens), 1), (10**6, 1)]:
        starts = range(0, len(tokens) - length + 1, stride or length)
        windows = shards.windows(length, stride=stride, allow_loss=True)
        assert len(windows) == len(starts)
        for start, window in zip(starts, windows, strict=True):
            assert np.array_equal(window["input_ids"], tokens[start : start + length])
            assert np.array_equal(window["labels"], window["input_ids"])
    assert np.array_equal(pickle.loads(pickle.dumps(shards))[-1], shards[len(shards) - 1])


def test_windows_hold_every_token(shards):
    tokens = np.concatenate(list(shards)).tolist()
    for length in (64, len(tokens), len(tokens) - 1, 10**5):
        windows = shards.windows(length)
        labels = np.concatenate([window["labels"] for window in windows])
        assert labels.tolist() == tokens + [-100] * (-len(tokens) % length)
        assert {window["input_ids"].shape for window in windows} == {(length,)}
    last = shards.windows(100, stride=30)[-1]["labels"]
    assert last[last >= 0][-40:].tolist() == tokens[-40:] and len(last[last >= 0]) > 70


def test_mistakes_are_explained(shards, tmp_path):
    with pytest.raises(IndexError, match="no document 200, of 200"):
        shards[200]
    with pytest.raises(TypeError, match="is an integer"):
        shards[1:2]
    for call in (shards.windows, lambda: shards.windows(0), lambda: shards.assistant_mask(0)):
        with pytest.raises(InputError):
            call()
    with pytest.raises(NotFoundError, match="that `tokenry pack` wrote"):
        tokenry.Shards(tmp_path / "none")
    assert len(tokenry.Shards(tmp_path, load("gpt2"))) == 200
    with pytest.raises(FormatError, match=r"packed with .*gpt2.* may give other IDs"):
        tokenry.Shards(tmp_path, load("roberta-base"))


def test_damage_is_found(shards, tmp_path):
    shards.verify()
    flipped = bytearray((tmp_path / "shard-00001.npy").read_bytes())
    flipped[500] ^= 1
    (tmp_path / "shard-00001.npy").write_bytes(flipped)
    (tmp_path / "bounds-00002.npy").unlink()
    (tmp_path / "shard-00000.npy").write_bytes(flipped[:200])
    with pytest.raises(FormatError, match=r"shard-00000.npy, shard-00001.npy, bounds-00002.npy\."):
        shards.verify()
    with pytest.raises(FormatError, match=r"shard-00000\.npy"):
        shards[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "Upgrade tokenry"),
        ({"format": "other"}, "damaged"),
        ({"tokens": 5}, "do not add up"),
        ({"shards": None}, "damaged"),
        ({"files": {"../secret": {"bytes": 1, "crc32": "0"}}}, "no pack has"),
    ],
)
def test_a_wrong_manifest_is_refused(tmp_path, change, message):
    file = shutil.copytree(VERSION_1 / "flat", tmp_path / "copy") / "manifest.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(FormatError, match=message):
        tokenry.Shards(file.parent)


@pytest.mark.parametrize("layout", ["flat", "rows", "megatron", "chat"])
def test_version_1_opens_for_ever(layout):
    """The folders are never written again."""
    shards = tokenry.Shards(VERSION_1 / layout, load("bytes"))
    shards.verify()
    found = [bytes(ids.tolist()).decode() for ids in shards]
    if layout == "chat":
        assert found == ["<user>Hi</><assistant>Yes</>"] * 2
        assert bytes(shards[1][shards.assistant_mask(1) == 1].tolist()) == b"Yes</>"
    else:
        assert found == ["one\n", "twó\n", "\n", "three\n"]
    if layout == "rows":
        assert shards.windows()[-1]["labels"].tolist() == [10, -100, -100, -100, -100]


def test_a_data_loader_with_workers(shards):
    import torch
    from torch.utils.data import DataLoader

    windows = shards.windows(128, allow_loss=True)
    batches = list(DataLoader(windows, batch_size=16, num_workers=1))
    ids = torch.cat([batch["input_ids"] for batch in batches])
    assert (ids.dtype, ids.shape) == (torch.int64, (len(windows), 128))
    assert ids.ravel().tolist() == np.concatenate(list(shards))[: ids.numel()].tolist()
    assert [ids.tolist() for ids in DataLoader(shards, None)] == [ids.tolist() for ids in shards]


@pytest.fixture(scope="module")
def megatron():
    """Megatron's own module for these files. The rest of its package, which wants a GPU, is not."""
    import torch  # noqa: F401 (so that it stays imported)

    [(name, code)] = zoo.members("megatron-core==0.16.1", ["*/core/datasets/indexed_dataset.py"])
    rest = mock.Mock()
    rest.is_object_storage_path.return_value = False
    rest.MultiStorageClientFeature.is_enabled.return_value = False
    names = ["datasets.object_storage_utils", "msc_utils", "utils"]
    module = ModuleType("indexed_dataset")
    with mock.patch.dict(
        sys.modules, {f"megatron.core.{name}": rest for name in names}, boto3=rest
    ):
        exec(compile(code, name, "exec"), vars(module))
    return module


@pytest.mark.filterwarnings("ignore:__array__:DeprecationWarning")
@pytest.mark.parametrize("name", ["gpt2", "deepseek"])
def test_megatron_reads_and_would_write_the_same(megatron, tmp_path, name):
    import torch

    tok, folder = load(name), tmp_path / "ours"
    shards = tokenry.pack(
        tok, documents(), folder, layout="megatron", shard_tokens=6000, end_token=1
    )
    wanted, read = [[*tok.encode(text), 1] for text in documents()], []
    (theirs := tmp_path / "theirs").mkdir()
    for index in range(len(shards.manifest["shards"])):
        prefix = f"shard-{index:05}"
        dataset = megatron.IndexedDataset(str(folder / prefix))
        dtype = megatron.DType.optimal_dtype(tok.vocab_size)
        builder = megatron.IndexedDatasetBuilder(f"{theirs / prefix}.bin", dtype)
        for at in range(len(dataset)):
            builder.add_document(torch.tensor(ids := wanted[len(read)]), [len(ids)])
            read.append(dataset[at].tolist())
        builder.finalize(f"{theirs / prefix}.idx")
    assert read == wanted == [ids.tolist() for ids in shards]
    assert contents(theirs) | {"manifest.json": mock.ANY} == contents(folder)
