"""What is trained and saved gives the same IDs in the reference libraries, and the command."""

import json
import warnings

import pytest
import sentencepiece
import tiktoken
import tiktoken.load
import tokenizers

import tokenry
from benchmarks import training as benchmark
from tests.support import texts
from tests.support.command import tokenry as run

pytestmark = pytest.mark.filterwarnings("ignore::tokenry.TokenryWarning")


def trained(**options):
    corpus = texts.sample("prose")[:30] + texts.sample("world")[:12] + texts.sample("code")[:9]
    return tokenry.train(corpus, vocab_size=1500, **options)


def others():
    return [*texts.sample("prose")[30:50], *texts.sample("world")[12:30], *texts.awkward(5, 150)]


@pytest.mark.parametrize(
    "options",
    [
        {"special_tokens": ["<s>", "</s>"], "add_bos": True, "normalization": "nfc"},
        {"digits": "right", "pattern": "cl100k"},
        {"alphabet": "characters"},
        {"algorithm": "wordpiece", "score": "likelihood"},
        {"algorithm": "unigram"},
        {"algorithm": "unigram", "alphabet": "bytes", "pattern": "o200k"},
        {"algorithm": "superbpe"},
        {"algorithm": "word"},
        {"algorithm": "char"},
    ],
    ids=str,
)
def test_in_tokenizers(options, tmp_path):
    tok = trained(**options)
    tok.save(tmp_path)
    reference = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    ids = tok.encode_batch(others(), special="parse").tolist()
    assert ids == [encoding.ids for encoding in reference.encode_batch(others())]
    assert tok.decode_batch(ids) == reference.decode_batch(ids, skip_special_tokens=False)


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "unigram", "normalization": "sentencepiece_table"},
        {"algorithm": "unigram", "normalization": "sentencepiece_exact"},
        {"algorithm": "unigram", "pattern": "spaces"},
        {"alphabet": "characters", "pattern": "spaces"},
    ],
    ids=str,
)
def test_in_sentencepiece(options, tmp_path):
    tok = trained(**options)
    tok.save(tmp_path / "x.model")
    reference = sentencepiece.SentencePieceProcessor(str(tmp_path / "x.model"))
    documents = [*others(), "".join(texts.sample("prose"))]  # In the last, 32-bit sums grow large.
    assert tok.encode_batch(documents).tolist() == reference.encode(documents)


def test_the_text_of_a_byte_token_stays_text_in_tokenizers(tmp_path):
    tok = tokenry.train(["hello world"] * 3, "unigram", pattern="spaces")
    tok.save(tmp_path)
    reference = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    assert reference.encode("<0x41>").tokens == tok.tokenize("<0x41>").tokens == list("▁<0x41>")


def test_in_tiktoken(tmp_path, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    tok = trained(special_tokens=["<|endoftext|>"])
    tok.save(tmp_path / "x.tiktoken")
    reference = tiktoken.Encoding(
        "x",
        pat_str=tok.spec.pre_tokenizers[0].pattern.source,
        mergeable_ranks=tiktoken.load.load_tiktoken_bpe(str(tmp_path / "x.tiktoken")),
        special_tokens={"<|endoftext|>": 0},
    )
    assert tok.encode_batch(others()).tolist() == reference.encode_ordinary_batch(others())


def test_boundless_saves_in_our_format_alone(tmp_path):
    tok = trained(algorithm="boundless", deletions=0.9)
    tok.save(tmp_path / "x.tokenry")
    copy = tokenry.load(tmp_path / "x.tokenry")
    assert copy.encode_batch(others()).tolist() == tok.encode_batch(others()).tolist()
    with pytest.raises(tokenry.ConversionError, match="merges whole words"):
        trained(algorithm="boundless").save(tmp_path / "folder")


def test_the_command(write, tmp_path):
    first, second = write("a.txt", "hug pug " * 9), write("b.csv", "text\n" + "bun bun\n" * 3)
    options = ["--vocab-size", 260, "--role", "eos=<a=b>", "--weight", f"{second}=10"]
    line = ["train", first, second, "-o", tmp_path / "x.tokenry", *options]
    result = run(*line)
    assert result.code == 0
    assert "Trained bpe with 260 tokens on 79 words" in result.out
    assert "Stopped by vocab_size" in result.out
    tok = tokenry.load(tmp_path / "x.tokenry")
    assert (tok.tokenize("bun bun").tokens, tok.id_to_token(tok.eos_id)) == (
        ["bun", "Ġbun"],
        "<a=b>",
    )
    assert "--force" in run(*line).err

    with warnings.catch_warnings(action="always"):
        result = run("train", "-o", tmp_path / "x.tokenry", "--force", "--json", stdin="ab ab")
    assert "too small for 32,000 tokens" in result.err
    report = json.loads(result.out)
    assert (report["vocab_size"], report["stopped_by"]) == (258, "min_frequency")
    assert report["fingerprint"] == tokenry.load(tmp_path / "x.tokenry").fingerprint


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("-o x -a boundless", 1, "ends in .tokenry"),
        ("-o x.model", 1, "its tokens are bytes"),
        ("-o x --vocab-size 9", 1, "at least 257"),
        ("-o x --weight other.txt=2", 2, "not among the inputs"),
        ("-o x --weight missing.txt=much", 2, "not a number"),
        ("-o x --role eos", 2, "write it as"),
        ("-o x", 1, "no file or folder"),
    ],
)
def test_the_command_refuses_before_it_reads(options, code, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run("train", "missing.txt", *options.split())
    assert (result.code, message in result.err, list(tmp_path.iterdir())) == (code, True, [])


def test_the_work_is_kept_if_it_cannot_be_saved_as_asked(write, tmp_path):
    result = run(
        "train",
        write("a.txt", "ab ab"),
        "-o",
        tmp_path / "x.tiktoken",
        "--normalization",
        "lowercase",
    )
    [kept] = tmp_path.glob("*.tokenry")
    assert (result.code, str(kept) in result.err) == (1, True)
    assert tokenry.load(kept).tokenize("AB").tokens == ["ab"]


def test_the_benchmark_runs(write, capsys):
    rows = "".join(json.dumps({"text": text}) + "\n" for text in texts.sample("prose")[:9])
    options = "--algorithms bpe --libraries tokenizers --vocab-size 400 --runs 1 --corpus"
    assert benchmark.main([*options.split(), str(write("few.jsonl", rows))]) == 0
    table = capsys.readouterr().out
    assert "| bpe | tokenizers |" in table
    assert "short" not in table
