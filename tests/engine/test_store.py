"""Stored plans: whatever happens to one, no ID changes."""

import contextlib
import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tokenry
from tests.support import texts, zoo
from tokenry import _kernel, formats
from tokenry.engine import store

TEXTS = texts.awkward(2, 30)


@pytest.fixture
def plans(monkeypatch, tmp_path):
    monkeypatch.setenv("TOKENRY_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "plans"


def ids(source):
    return tokenry.load(source).encode_batch(TEXTS).tolist()


def test_a_second_load_parses_nothing(plans, monkeypatch):
    first = tokenry.load(zoo.path("bert-base-cased"))
    expected = first.fingerprint, first.encode_batch(TEXTS).tolist()
    monkeypatch.delattr(formats, "read")
    again = tokenry.load(zoo.path("bert-base-cased"))
    assert (again.fingerprint, again.encode_batch(TEXTS).tolist()) == expected


def test_a_damaged_plan_is_rebuilt(plans):
    expected, rng = ids(zoo.path("bert-base-cased")), random.Random(0)
    (file,) = plans.iterdir()
    whole = file.read_bytes()
    places = [0, 20, 35, 50, len(whole) - 9, *rng.sample(range(len(whole)), 2)]
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places]
    for damaged in [b"", whole[:40], whole[:-1], whole + b"\0", *flipped]:
        file.unlink()
        file.write_bytes(damaged)
        assert ids(zoo.path("bert-base-cased")) == expected
        assert file.read_bytes() == whole


def test_a_plan_follows_the_content_and_not_the_name(plans, write):
    file = write("vocab.txt", "[UNK]\n[CLS]\n[SEP]\na\nb\n")
    assert tokenry.load(file).encode("a") == [1, 3, 2]
    write("vocab.txt", "[UNK]\n[CLS]\n[SEP]\nb\na\n")
    assert tokenry.load(file).encode("a") == [1, 4, 2]
    first, second = plans.iterdir()
    first.write_bytes(second.read_bytes())
    assert (store.fetch(first.stem), bool(store.fetch(second.stem))) == (None, True)


def test_a_folder_that_cannot_be_written_is_done_without(monkeypatch, write):
    monkeypatch.setenv("TOKENRY_CACHE_DIR", str(write("a file", "")))
    assert tokenry.load("bytes").encode("hi") == [104, 105]


def test_the_folder_keeps_to_its_limit(plans, monkeypatch, write):
    for size in range(5):
        tokenry.load(write("vocab.txt", "[UNK]\n[CLS]\n[SEP]\n" + "a" * (size + 1)))
        one = next(plans.iterdir()).stat().st_size
        monkeypatch.setattr(store, "FOLDER_LIMIT", one * 5 // 2)
    assert len(list(plans.iterdir())) == 2


def damage(node, rng):
    if isinstance(node, np.ndarray) and node.size and rng.random() < 0.3:
        data = node.ravel().view(np.uint8).copy()
        places = rng.integers(len(data), size=rng.choice([1, 100, len(data) // 4]))
        data[places] = rng.integers(256, size=len(places))
        return data[: rng.choice([len(data), len(data), len(data) // 128 * 64])]
    if isinstance(node, dict):
        return {key: damage(value, rng) for key, value in node.items()}
    return [damage(item, rng) for item in node] if isinstance(node, list) else node


@pytest.mark.parametrize("name", ["gpt2", "bert-base-cased", "t5-small", "mistral-v1"])
def test_the_kernel_stays_in_bounds_on_tables_that_evade_the_seal(name):
    """It may refuse them, but never panic. `make memcheck` runs this under valgrind."""
    pipeline, finished = zoo.load(name)._engine._plan.meta["pipeline"], 0
    for seed in range(12):
        with contextlib.suppress(_kernel.Failure):
            kernel = _kernel.Encoder(damage(pipeline, np.random.default_rng(seed)), None, 1 << 20)
            finished += all(isinstance(kernel.encode(text, True, 1), list) for text in TEXTS)
    assert finished


@pytest.mark.parametrize("change", ["truncated", "overwritten"])
def test_a_plan_that_changes_while_in_use_changes_no_id(change, plans):
    expected = ids(zoo.path("gpt2"))
    tok, (file,) = tokenry.load(zoo.path("gpt2")), plans.iterdir()
    with open(file, "r+b") as plan:
        plan.truncate(0) if change == "truncated" else plan.write(bytes(file.stat().st_size))
    assert tok.encode_batch(TEXTS).tolist() == expected
    assert tok.decode_batch(expected) == TEXTS


def test_a_plan_follows_the_code_and_not_its_sizes_or_times(plans, tmp_path):
    package = shutil.copytree(Path(tokenry.__file__).parent, tmp_path / "code" / "tokenry")
    deep, shallow = package / "formats" / "new" / "rules.py", package / "compile" / "plan.py"
    deep.parent.mkdir()
    deep.write_text("a = 1")

    def plans_after(code=""):
        script = f"import tokenry; {code}\ntokenry.load('bytes')"
        subprocess.run([sys.executable, "-B", "-c", script], cwd=package.parent, check=True)
        return len(list(plans.iterdir()))

    assert plans_after() == plans_after() == 1
    for count, (file, old, new) in enumerate([(deep, "1", "2"), (shallow, "The", "the")], 2):
        status = file.stat()
        file.write_text(file.read_text().replace(old, new, 1))
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
        assert plans_after() == count
    # Code that changes under a running process stores nothing, under either version's key.
    deep.write_text("a = 3")
    assert plans_after(f"open({str(deep)!r}, 'w').write('a = 4')") == 3


def test_all_the_code_that_the_engine_can_reach_is_hashed():
    package = Path(tokenry.__file__).parent
    code = "".join(
        file.read_text("utf-8")
        for name in store._DECIDING
        for file in (package / name).rglob("*.py")
    )
    imports = re.findall(r"^ *(?:from|import) tokenry(?:\.(\w+)| import (.+))", code, re.MULTILINE)
    reached = {name.split()[0] for one, names in imports for name in (one or names).split(",")}
    assert reached - {"_kernel"} == set(store._DECIDING)


def test_only_plans_are_deleted_from_the_folder(plans, monkeypatch, write):
    mine = [write(f"cache/plans/{name}", "mine") for name in ("summer.plan", "notes.tmp")]
    monkeypatch.setattr(store, "FOLDER_LIMIT", 1)
    tokenry.load("bytes")
    assert sorted(plans.iterdir()) == sorted(mine)


def test_the_default_simd_level_has_passed_the_whole_suite():
    assert _kernel.SIMD_LEVELS[0] in ("avx2", "portable")
