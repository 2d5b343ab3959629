"""Add one turn to a long history with `Chat.extend`, with renderers, and by `tok.chat` on it all.

The template is Qwen 3's, over GPT-2's vocabulary with Qwen's markers added. A turn is a sampled
tool call and its result, of about 400 characters that differ each time. Figures are microseconds a
turn, for a list of IDs. Those are checked against renderers', and the ratio is 0 if one differs.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import corpora, harness
from benchmarks.harness import OURS, Measurement

PEER, WHOLE = "renderers", f"{OURS}-whole"
_MARKERS = (
    "<|im_start|> <|im_end|> <think> </think> <tool_call> </tool_call> <tool_response> "
    "</tool_response>"
)
_FUNCTION = {"name": "look", "description": "Looks up", "parameters": {"type": "object"}}
_TOOLS = [{"type": "function", "function": _FUNCTION}]
_CALL = {
    "role": "assistant",
    "content": "",
    "reasoning_content": "I should look.",
    "tool_calls": [{"type": "function", "function": {"name": "look", "arguments": {"page": 1}}}],
}
_WORDS, _WARMING = 64, 4


def run(library: str, folder: str, corpus: str, length: int, count: int) -> Measurement:
    import tokenry

    # The text of a marker, such as "<think>", stays text only in tokenry.
    words = [word for word in " ".join(corpora.read(corpus)).split() if "<" not in word]
    starts = range(0, (length + _WARMING + count) * _WORDS, _WORDS)
    results = [{"role": "tool", "content": " ".join(words[at : at + _WORDS])} for at in starts]
    history: list[Any] = [
        {"role": "system", "content": "Help."},
        {"role": "user", "content": "Go."},
    ]
    while len(history) < length:
        history += [_CALL, results.pop()]
    tok = tokenry.load(folder)
    prompt = tok.chat(history, tools=_TOOLS, add_generation_prompt=True)
    [row] = tok.examples([*history, _CALL], tools=_TOOLS, learn="last")
    before, sampled = prompt.ids, [id for id in row.labels if id != -100]
    if library == PEER:
        from renderers.qwen3 import Qwen3Renderer
        from transformers import PreTrainedTokenizerFast

        renderer = Qwen3Renderer(PreTrainedTokenizerFast.from_pretrained(folder))

    def turn(new: Any) -> Any:
        if library == PEER:
            return renderer.bridge_to_next_turn(before, sampled, [new], tools=_TOOLS).token_ids
        if library == WHOLE:
            return tok.chat([*history, _CALL, new], tools=_TOOLS, add_generation_prompt=True).ids
        return prompt.extend(sampled, [new]).ids

    for _ in range(_WARMING):
        turn(results.pop())
    rows, measured = harness.timed(lambda: [turn(new) for new in results[:count]])
    return measured.of(checksum=harness.checksum(rows))


def _save_tokenizer(folder: str) -> None:
    from transformers import PreTrainedTokenizerFast

    from tests.support import zoo

    tok = PreTrainedTokenizerFast.from_pretrained(zoo.path("gpt2"))
    tok.add_tokens(_MARKERS.split(), special_tokens=True)
    tok.chat_template = (zoo.path("chat-templates") / "Qwen-Qwen3-0.6B.jinja").read_text("utf-8")
    tok.save_pretrained(folder)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", default="prose", help="prose, code, world or a JSON Lines file")
    parser.add_argument("--lengths", nargs="+", type=int, default=[16, 256], help="messages")
    parser.add_argument("--count", type=int, default=50, help="turns to time")
    harness.add_options(parser)
    options = parser.parse_args(arguments)

    rows, ratios = [], []
    with TemporaryDirectory() as scratch:
        _save_tokenizer(folder := f"{scratch}/tokenizer")
        options.env = {"TOKENRY_CACHE_DIR": scratch}
        options.peers = Path(scratch, "none")  # renderers is a test dependency, so it is here.
        for length in options.lengths:
            call = [folder, corpora.path(options.corpus), length, options.count]
            results = harness.compete(run, [OURS, WHOLE, PEER], call, options)
            if PEER not in results:
                return 1
            ratios.append(harness.ratio(results, results[PEER].checksum) or 0)
            times = [f"{1e6 * each.seconds / options.count:,.0f}" for each in results.values()]
            rows.append([str(length), *times, f"**{ratios[-1]:.1f}**"])
    print(harness.markdown(["Messages", "`extend`", "`tok.chat`", PEER, f"Ratio to {PEER}"], rows))
    return 0 if all(ratios) else 1


if __name__ == "__main__":
    sys.exit(main())
