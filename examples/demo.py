"""A first look at tokenry: how two tokenizers split a text, how fast real code is encoded, and
how a tokenizer that is trained on that code compares."""

import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import tokenry

GPT2 = "openai-community/gpt2"
BERT = "google-bert/bert-base-uncased"
TEXT = "Tokenizers differ. नमस्ते दुनिया! if (n >= 10) { return get_total(); } 1234567"


def show_splits() -> None:
    print("One text, split by GPT-2 and by BERT\n", flush=True)
    command = ["show", "-t", GPT2, "-t", BERT, "--text", TEXT]
    if subprocess.run([sys.executable, "-m", "tokenry", *command]).returncode:
        sys.exit(1)


def read_standard_library() -> list[str]:
    root = Path(sysconfig.get_path("stdlib"))
    files = [file for file in root.rglob("*.py") if "site-packages" not in file.parts]
    return [file.read_bytes().decode(errors="replace") for file in sorted(files)]


def show_speed(tok: tokenry.Tokenizer, sources: list[str]) -> None:
    megabytes = sum(len(source.encode()) for source in sources) / 1e6
    start = time.perf_counter()
    batch = tok.encode_batch(sources)
    seconds = time.perf_counter() - start
    print(f"\nPython's standard library: {len(sources):,} files, {megabytes:.1f} MB\n")
    print(f"GPT-2: {len(batch.ids):,} tokens in {seconds:.2f} s, {megabytes / seconds:,.0f} MB/s")


def show_training(gpt2: tokenry.Tokenizer, sources: list[str]) -> None:
    held_out, seen = sources[::10], [source for at, source in enumerate(sources) if at % 10]
    start = time.perf_counter()
    own = tokenry.train(seen, vocab_size=8000)
    seconds = time.perf_counter() - start
    print(f"\nTrained a tokenizer on nine tenths of those files in {seconds:.2f} s. On the rest:\n")
    size = sum(len(source.encode()) for source in held_out)
    print(f"{'':8}{'Vocabulary':>12}{'Tokens':>12}{'Bytes a token':>16}")
    for name, tok in {"GPT-2": gpt2, "Trained": own}.items():
        tokens = len(tok.encode_batch(held_out).ids)
        print(f"{name:8}{tok.vocab_size:12,}{tokens:12,}{size / tokens:16.2f}")


def main() -> None:
    show_splits()
    gpt2, sources = tokenry.load(GPT2), read_standard_library()
    show_speed(gpt2, sources)
    show_training(gpt2, sources)


if __name__ == "__main__":
    main()
