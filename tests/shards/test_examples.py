"""Packs of conversations: whole examples in full rows, their sources, and their windows."""

import random
from collections import Counter
from datetime import datetime

import numpy as np
import pytest

import tokenry
from tests.chat.support import reply, templates, user
from tests.shards.support import TEMPLATE, contents, jsonl, load
from tests.support.command import tokenry as run
from tokenry import InputError, StorageError
from tokenry.corpus.readers import streams
from tokenry.shards import arranging

QWEN3 = templates()["Qwen-Qwen3-0.6B"]


def rows(count, longest=90):
    rng = random.Random(count)

    def turn(number):
        return [
            user(f"{number} " + "q" * rng.randrange(longest)),
            reply("a" * rng.randrange(1, 30)),
        ]

    return [{"messages": turn(number) * rng.choice([1, 1, 2])} for number in range(count)]


def pack(source, folder, **options):
    options = {"layout": "chat", "template": TEMPLATE, **options}
    return tokenry.pack(load("bytes"), source, folder, **options)


def examples_in(windows):
    """The IDs and labels of each sequence that is not padding."""
    for window in windows:
        lengths = window["seq_lengths"][window["seq_lengths"] > 0]
        assert window["position_ids"].tolist() == [at for length in lengths for at in range(length)]
        parts = (np.split(window[key], lengths.cumsum()[:-1]) for key in ("input_ids", "labels"))
        for ids, labels in zip(*parts, strict=True):
            if (labels != -100).any():
                yield tuple(ids.tolist()), tuple(labels.tolist())


def expected_of(data, **options):
    chats = (chat for row in data for chat in load("bytes").examples(row, **options))
    return Counter((tuple(chat.ids), tuple(chat.labels)) for chat in chats)


SHAPES = {
    "any": lambda rng: rng.uniform(0.01, 0.5),
    "long": lambda rng: rng.uniform(0.1, 0.5),
    "thirds": lambda rng: rng.gauss(0.3, 0.07),
    "skewed": lambda rng: rng.lognormvariate(-2, 0.7),
    "tiny": lambda rng: rng.uniform(0.0001, 0.002),
}


@pytest.mark.parametrize("width", [512, 100_000])
@pytest.mark.parametrize("shape", SHAPES)
def test_rows_are_nearly_full(shape, width):
    rng = random.Random(0)
    lengths = [max(int(SHAPES[shape](rng) * width), 1) for _ in range(3000)]
    lengths = [length for length in lengths if length < width / 2]
    found = arranging.arrange(lengths, width)
    assert sorted(index for row in found for index in row) == list(range(len(lengths)))
    sums = [sum(lengths[index] for index in row) for row in found]
    assert max(sums) <= width and sums[-1] == min(sums)
    assert sum(sums[:-1]) >= 0.98 * width * (len(sums) - 1)


@pytest.mark.parametrize("shard_tokens", [6000, 10**8])
@pytest.mark.parametrize("pool", [16, 1024])
def test_rows_hold_each_example_once_and_whole(write, tmp_path, monkeypatch, shard_tokens, pool):
    monkeypatch.setattr(arranging, "_POOL_ROWS", pool)
    data = rows(500)
    files = [write("a.jsonl", jsonl(data[:200], bad=[3])), write("b.jsonl", jsonl(data[200:]))]
    shards = pack(
        files, tmp_path / "out", row_length=640, shard_tokens=shard_tokens, on_error="skip"
    )
    shards.verify()
    windows = shards.windows()
    assert Counter(examples_in(windows)) == expected_of(data, template=TEMPLATE)
    assert shards.manifest["tokens"] >= 0.97 * 640 * len(windows)
    assert (shards.manifest["version"], len(shards.manifest["shards"]) > 5) == (
        2,
        shard_tokens < 10**8,
    )
    for document, ids in enumerate(shards):
        number = int(bytes(ids.tolist()).split()[0].removeprefix(b"<user>"))
        place = (files[0], number + 1 + (number > 1)) if number < 200 else (files[1], number - 199)
        assert shards.source(document) == (number + (number > 1), str(place[0]), place[1])


def test_windows_of_another_length_are_filled_with_whole_examples_too(tmp_path):
    data = rows(300)
    shards = pack(data, tmp_path)
    windows = shards.windows(700)
    assert Counter(examples_in(windows)) == expected_of(data, template=TEMPLATE)
    assert shards.manifest["tokens"] >= 0.97 * 700 * len(windows)
    with pytest.raises(InputError, match="longer than a window of 100 tokens"):
        shards.windows(100)
    short = sum(len(ids) <= 100 for ids in shards)
    assert len(list(examples_in(shards.windows(100, allow_loss=True)))) == short > 0
    for window in shards.windows(100, stride=50):
        assert set(window["labels"][window["position_ids"] == 0]) == {-100}


def test_a_conversation_that_splits_gives_several_examples(tmp_path):
    data = [
        {"messages": [user("Q"), reply("A", reasoning_content="Hm")] * turns} for turns in (2, 1)
    ]
    shards = pack(data, tmp_path / "all", template=QWEN3, row_length=512)
    assert Counter(examples_in(shards.windows())) == expected_of(data, template=QWEN3)
    assert sorted(shards.source(at).conversation for at in range(3)) == [0, 0, 1]
    assert [shards.manifest[key] for key in ("rows", "documents")] == [2, 3]
    assert len(pack(data, tmp_path / "last", template=QWEN3, learn="last")) == 2


def test_an_example_that_is_too_long_is_a_bad_row_unless_old_turns_may_go(write, tmp_path):
    turns = [message for word in ("One", "Two", "Six") for message in (user("Q"), reply(word))]
    file, template = write("a.jsonl", jsonl([{"messages": turns}])), write("t.jinja", TEMPLATE)
    arguments = ["pack", "-t", "bytes", file, "--layout", "chat", "--template", template]
    arguments += ["--row-length", 60, "-o", tmp_path / "out"]
    assert "a.jsonl, line 1: an example has 81 tokens, and a row only 60" in run(*arguments).err
    assert "fill 2 rows to 67.5%" in run(*arguments, "--drop-old-turns").out
    shards = tokenry.Shards(tmp_path / "out")
    replies = b"".join(
        bytes(ids[shards.assistant_mask(at) == 1].tolist()) for at, ids in enumerate(shards)
    )
    assert sorted(replies.split(b"</>")) == [
        b"",
        b"<assistant>One",
        b"<assistant>Six",
        b"<assistant>Two",
    ]


def test_processes_give_the_bytes_of_one_core(write, tmp_path, monkeypatch):
    import loky

    started, start = [], loky.ProcessPoolExecutor
    monkeypatch.setattr(
        loky, "ProcessPoolExecutor", lambda *a, **k: started.append(a) or start(*a, **k)
    )
    monkeypatch.setattr(streams, "BLOCK_BYTES", 5000)
    file, options = (
        write("a.jsonl", jsonl(rows(400), bad=[300])),
        {"row_length": 640, "on_error": "skip"},
    )
    pack(file, tmp_path / "one", threads=1, **options)
    pack(file, tmp_path / "two", threads=2, **options)
    assert started == [(2,)] and contents(tmp_path / "one") == contents(tmp_path / "two")


def test_a_job_that_resumes_on_another_day_keeps_its_date(write, tmp_path, monkeypatch):
    def on(day):
        class Then(datetime):
            @classmethod
            def now(cls):
                return cls(2030, 1, day)

        for module in ("shards.options", "chat.copying"):
            monkeypatch.setattr(f"tokenry.{module}.datetime", Then)

    file = write("a.jsonl", jsonl(rows(200), bad=[150]))
    options = {"template": "{{ strftime_now('%d %b') }}" + TEMPLATE, "shard_tokens": 3000}
    options |= {"row_length": 400}
    on(1)
    pack(file, tmp_path / "whole", on_error="skip", **options)
    with pytest.raises(InputError, match="line 150"):
        pack(file, tmp_path / "out", **options)
    assert (tmp_path / "out/.progress/00002.json").exists()
    on(2)
    for _ in range(2):
        shards = pack(file, tmp_path / "out", on_error="skip", **options)
        assert contents(tmp_path / "out") == contents(tmp_path / "whole")
    assert shards.manifest["options"]["date"] == "2030-01-01T00:00:00"
    assert {bytes(ids[:6].tolist()) for ids in shards} == {b"01 Jan"}
    assert (
        bytes(pack(file, tmp_path / "out", on_error="skip", force=True, **options)[0][:2].tolist())
        == b"02"
    )
    with pytest.raises(StorageError, match="learn was 'all'"):
        pack(file, tmp_path / "out", on_error="skip", learn="last", **options)


def test_completions_are_packed_with_no_template(tmp_path):
    tok = load("gpt2")
    shards = tokenry.pack(
        tok, [{"prompt": "One and", "completion": " two"}], tmp_path, layout="chat"
    )
    assert tok.decode(shards[0][shards.assistant_mask(0) == 1]) == " two<|endoftext|>"


def test_options_of_conversations_need_their_layout(tmp_path):
    with pytest.raises(InputError, match="--layout chat"):
        tokenry.pack(load("gpt2"), ["a"], tmp_path, learn="last")
    with pytest.raises(InputError, match="needs --row-length"):
        pack(rows(1), tmp_path, drop_old_turns=True)
