import gzip
import io
import json
import random
import tracemalloc
import zlib
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
import tokenizers

import tokenry
from tests.shards.support import TEMPLATE, contents, conversations, documents, jsonl, load
from tests.support import zoo
from tests.support.command import tokenry as run
from tokenry import InputError, StorageError
from tokenry.corpus import ranges
from tokenry.corpus.readers import streams
from tokenry.spec import AddedToken


def arrays(folder, kind):
    return [np.load(file) for file in sorted(folder.glob(f"{kind}-*.npy"))]


def lists(shards):
    return [ids.tolist() for ids in shards]


def test_flat_shards_hold_the_reference_ids(write, tmp_path):
    reference = tokenizers.Tokenizer.from_file(str(zoo.path("gpt2") / "tokenizer.json"))
    reference.encode_special_tokens = True
    wanted = [[*reference.encode(text).ids, 50256] for text in documents()]
    file, folder = write("a.jsonl", jsonl(documents())), tmp_path / "out"
    shards = tokenry.pack(load("gpt2"), file, folder, shard_tokens=3000)

    flat, bounds = arrays(folder, "shard"), arrays(folder, "bounds")
    cut = [np.split(ids, ends[1:-1]) for ids, ends in zip(flat, bounds, strict=True)]
    assert lists(chain(*cut)) == lists(shards) == wanted
    assert len(flat) > 3 and all(ends[-2] < 3000 <= ends[-1] for ends in bounds[:-1])
    assert {ids.dtype for ids in flat} == {np.dtype("uint16")}
    assert np.count_nonzero(np.concatenate(flat) == 50256) == len(wanted)

    manifest = json.loads((folder / "manifest.json").read_text())
    assert manifest["tokenizer"]["fingerprint"] == load("gpt2").fingerprint
    assert (manifest["rows"], manifest["tokens"]) == (len(wanted), sum(map(len, wanted)))
    recorded = {file: manifest["inputs"][0]}
    recorded |= {folder / n: r for shard in manifest["shards"] for n, r in shard["files"].items()}
    assert len(recorded) == len(contents(folder))
    for path, record in recorded.items():
        data = path.read_bytes()
        assert (record["bytes"], record["crc32"]) == (len(data), f"{zlib.crc32(data):08x}")


def naive_shards(rows, size, length):
    """The tokens and bounds of each shard."""
    shards = [([], [0])]
    for row in rows:
        for at, token in enumerate(row):
            if len(shards[-1][0]) >= size and (length or at == 0):
                shards.append(([], [0]))
            shards[-1][0].append(token)
        shards[-1][1].append(len(shards[-1][0]))
    return shards


def test_shards_equal_a_naive_cutter_however_the_input_is_divided(write, tmp_path, monkeypatch):
    rng = random.Random(0)
    for trial in range(60):
        monkeypatch.setattr(streams, "BLOCK_BYTES", rng.randint(10, 200))
        monkeypatch.setattr(ranges, "RANGE_BYTES", rng.randint(30, 600))
        rows = ["".join(rng.choices("abc", k=rng.choice([0, 0, 1, 4, 30]))) for _ in range(25)]
        bad = sorted(rng.sample(range(1, 26), 3))
        end, length = rng.choice([None, 9]), rng.choice([None, 1, 4])
        size, folder = 4 * rng.randint(3, 15), tmp_path / str(trial)
        shards = tokenry.pack(
            load("bytes"),
            write("a.jsonl", jsonl(rows, bad)),
            folder,
            shard_tokens=size,
            row_length=length,
            end_token=end,
            on_error="skip",
            threads=rng.randint(1, 3),
        )
        wanted = [[*row.encode(), *[9] * bool(end)] for row in rows if row]
        naive = naive_shards(wanted, size, length)
        naive[-1][0].extend([end or 0] * (-len(naive[-1][0]) % (length or 1)))
        assert [ids.ravel().tolist() for ids in arrays(folder, "shard")] == [n[0] for n in naive]
        assert lists(arrays(folder, "bounds")) == [bounds for _, bounds in naive]
        assert all(ids.shape[1:] == (length,) * bool(length) for ids in arrays(folder, "shard"))
        assert lists(shards) == wanted
        skipped = (folder / "skipped.jsonl").read_text().splitlines()
        assert [json.loads(row)["line"] for row in skipped] == bad
        crc = zlib.crc32((tmp_path / "a.jsonl").read_bytes())
        assert shards.manifest["inputs"][0]["crc32"] == f"{crc:08x}"


def test_every_format_gives_the_same_shards(write, tmp_path, monkeypatch):
    monkeypatch.setattr(ranges, "RANGE_BYTES", 500)
    rows = [f"Row {index}, é" for index in range(90)]
    pyarrow.parquet.write_table(pyarrow.table({"text": rows}), tmp_path / "a.parquet", 9)
    for index, row in enumerate(rows):
        write(f"texts/{index:02}.txt", row)
    sources = [
        write("a.jsonl.gz", gzip.compress(jsonl(rows).encode())),
        write("a.json", json.dumps(rows)),
        write("a.csv", "Title\nn;Text\n" + "".join(f"1;{row}\n" for row in rows)),
        tmp_path / "a.parquet",
        tmp_path / "texts",
        iter(rows),
        [*rows[:89], tmp_path / "texts" / "89.txt"],
    ]
    for index, source in enumerate(sources):
        shards = tokenry.pack(load("bytes"), source, tmp_path / f"out{index}", end_token=None)
        assert lists(shards) == [list(row.encode()) for row in rows]
        if index < 4:
            crc = f"{zlib.crc32(source.read_bytes()):08x}"
            assert shards.manifest["inputs"][0]["crc32"] == crc


@pytest.mark.parametrize(
    ("highest", "layout", "dtype"),
    [
        (255, "flat", "uint8"),
        (256, "flat", "uint16"),
        (65535, "flat", "uint16"),
        (65536, "flat", "uint32"),
        (65536, "megatron", "int32"),
    ],
)
def test_no_id_wraps(tmp_path, highest, layout, dtype):
    tok = load("bytes")
    if highest > 255:
        tok = tokenry.Tokenizer(replace(tok.spec, added_tokens=(AddedToken(highest, "<end>"),)))
    shards = tokenry.pack(tok, ["a"], tmp_path, layout=layout, end_token=highest)
    assert (shards.manifest["options"]["dtype"], lists(shards)) == (dtype, [[97, highest]])


@pytest.mark.parametrize(
    ("name", "options", "tokens"),
    [
        ("gpt2", {"end_token": "Ċ"}, ["a", "Ċ"]),
        ("gpt2", {"end_token": 0}, ["a", "!"]),
        ("gpt2", {"end_token": None}, ["a"]),
        ("roberta-base", {}, ["<s>", "a", "</s>"]),
        ("roberta-base", {"add_special_tokens": False}, ["a", "</s>"]),
        ("bert-base-uncased", {}, ["[CLS]", "a", "[SEP]"]),
    ],
)
def test_a_document_ends_once(tmp_path, name, options, tokens):
    [ids] = tokenry.pack(load(name), ["a"], tmp_path, **options)
    assert list(map(load(name).id_to_token, ids)) == tokens


def test_conversations_have_their_own_tools_and_masks(write, tmp_path):
    tok, rows = load("smollm2"), conversations(12)
    rows[3]["tools"] = [{"type": "function", "function": {"name": "look"}}]
    template = "{% for t in tools or [] %}{{ t.function.name }}{% endfor %}"
    template += tok._engine.chat_templates["default"]
    chats = [tok.chat(r["messages"], tools=r.get("tools"), template=template) for r in rows]
    file = write("a.jsonl", jsonl([*rows, "plain", {"messages": rows[0]["messages"][:1]}]))
    for length in (None, 512):
        folder = tmp_path / str(length)
        options = {"template": template, "shard_tokens": 300, "row_length": length}
        shards = tokenry.pack(tok, file, folder, layout="chat", on_error="skip", **options)
        order = [shards.source(document).conversation for document in range(len(shards))]
        assert sorted(order) == list(range(12)) and (length or order == sorted(order))
        assert lists(shards) == [chats[number].ids for number in order]
        assert [tok.decode(ids).startswith("look") for ids in shards] == [n == 3 for n in order]
        masks = [chats[number].assistant_mask for number in order]
        assert lists(map(shards.assistant_mask, range(12))) == masks
        ids, masks = (np.concatenate(arrays(folder, kind)) for kind in ("shard", "mask"))
        replies = tok.decode(ids[masks], skip_special_tokens=True)
        assert replies.replace("\n", "") == "".join(f"Reply {index}." for index in order)
        reasons = (folder / "skipped.jsonl").read_text()
        assert "is plain text" in reasons and "no reply" in reasons
    labels = np.stack([window["labels"] for window in shards.windows()])
    assert np.array_equal(labels, np.where(masks, ids.astype(int), -100))


def test_a_bad_row_stops_the_job_or_is_recorded(write, tmp_path):
    file = write("a.jsonl", jsonl([*documents(), *conversations(1)], bad=[11]))
    command = ["pack", "-t", zoo.path("gpt2"), file, "-o", tmp_path / "out", "--special", "error"]
    stopped = run(*command)
    assert stopped.code == 1 and "a.jsonl, line 11: " in stopped.err
    assert "--on-error skip" in stopped.err
    assert not [name for name in contents(tmp_path / "out") if not name.startswith(".progress")]

    done = run(*command, "--on-error", "skip", "--json")
    summary = json.loads(done.out)
    assert (summary["rows"], summary["documents"], summary["skipped"]) == (202, 199, 3)
    rows = list(map(json.loads, (tmp_path / "out" / "skipped.jsonl").read_text().splitlines()))
    assert [(row["file"], row["line"]) for row in rows] == [(str(file), n) for n in (11, 200, 202)]
    assert "<|endoftext|>" in rows[1]["reason"] and "--layout chat" in rows[2]["reason"]
    assert "line 200" in done.err and "skipped.jsonl" in done.err


def test_a_row_over_the_limit_is_placed_truly(write, tmp_path, monkeypatch):
    monkeypatch.setattr(ranges, "RANGE_BYTES", 100)
    monkeypatch.setattr(streams, "MAX_ROW_BYTES", 500)
    file = write("a.jsonl", '"1234567"\n' * 12 + f'"{"x" * 2000}"\n')
    with pytest.raises(InputError, match=r"line 3 is longer .* at or after byte 100\."):
        tokenry.pack(load("gpt2"), file, tmp_path / "out", on_error="skip")


def test_nothing_to_pack(write, tmp_path):
    for corpus in ([], ["", ""]):
        with pytest.raises(InputError, match="nothing to pack"):
            tokenry.pack(load("gpt2"), corpus, tmp_path / "a")
    with pytest.raises(InputError, match="All 2 rows are bad"):
        tokenry.pack(load("gpt2"), [None, 5], tmp_path / "c", on_error="skip")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layout": "rows"}, "needs --row-length"),
        ({"layout": "megatron", "row_length": 8}, "has no rows"),
        ({"layout": "square"}, "layout='square' is not known"),
        ({"layout": "chat"}, "no chat template"),
        ({"template": TEMPLATE}, "--layout chat"),
        ({"shard_tokens": 0}, "shard_tokens.* must be from 1 to"),
        ({"row_length": 10**12}, "row_length.* must be from 1 to"),
        ({"end_token": "<none>"}, "no token '<none>'"),
        ({"end_token": 256}, "no token 256"),
        ({"end_token": True}, "has no EOS"),
        ({"special": "some"}, "special=.* is not known"),
        ({"threads": 0}, "threads must be"),
        ({"on_error": "ignore"}, "on_error=.* is not known"),
        ({"ray": "auto"}, "reads files and URLs"),
    ],
)
def test_bad_options_are_refused_before_any_work(tmp_path, options, message):
    options = {"end_token": None, "on_error": "skip"} | options
    with pytest.raises(InputError, match=message):
        tokenry.pack(load("bytes"), ["a"], tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_broken_template_is_not_blamed_on_the_rows(tmp_path):
    options = {"layout": "chat", "template": "{% for %}", "on_error": "skip"}
    with pytest.raises(tokenry.FormatError, match="cannot be compiled"):
        tokenry.pack(load("bytes"), conversations(2), tmp_path, **options)


def test_the_command(write, tmp_path):
    command = ["pack", "-t", "bytes", "--end-token", "10", "-o", tmp_path / "out"]
    result = run(*command, "--lines", "--shard-tokens", "0.004K", stdin="abc\nde\nf\n")
    assert result.out.split()[8:] == ["3", "0", "3", "9", "2", "uint8", "0%"]
    assert lists(arrays(tmp_path / "out", "shard")) == [list(b"abc\n"), list(b"de\nf\n")]
    for wrong in (["--shard-tokens", "1,5M"], ["--shard-tokens", "0"], ["--no-end-token"]):
        assert run(*command, *wrong).code == 2
    assert "is a file" in run(*command[:-1], write("file", "")).err


def test_other_files_are_left_alone(write, tmp_path):
    write("data/a.txt", "a")
    mine = write("data/out/shard-00007.npy", "mine")
    write("data/out/.notes", "notes")
    arguments = load("gpt2"), tmp_path / "data", mine.parent
    with pytest.raises(StorageError, match=r"shard-00007\.npy has a name that pack needs"):
        tokenry.pack(*arguments)
    assert mine.read_text() == "mine"
    mine.unlink()
    assert len(tokenry.pack(*arguments, force=True)) == len(tokenry.pack(*arguments)) == 1
    names = [".notes", "bounds-00000.npy", "manifest.json", "shard-00000.npy"]
    assert sorted(contents(mine.parent)) == names


def test_memory_follows_neither_the_input_nor_the_shard(tmp_path):
    stream = io.BytesIO(jsonl(["word " * 2000]).encode() * 6000)
    tracemalloc.start()
    shards = tokenry.pack(load("bytes"), stream, tmp_path, format="jsonl", end_token=0, threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert shards.manifest["tokens"] > 60e6 and len(shards.manifest["shards"]) == 1
    assert peak < 30e6
