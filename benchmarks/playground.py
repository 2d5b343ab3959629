"""The playground's delay: from a change of a long text until Chromium has drawn every panel.

Each panel's count must be the tokenizer's own, or the run fails.
"""

import argparse
import statistics
import sys
import threading

import tokenry
from tests.support import browser, texts, zoo
from tokenry.playground.server import Playground

_CHANGE = """async (text) => {
    const frame = () => new Promise(requestAnimationFrame);
    const box = document.getElementById("text");
    box.value = text;
    await frame().then(frame);
    const start = performance.now();
    box.dispatchEvent(new Event("input", { bubbles: true }));
    while (document.querySelector("[aria-busy=true]")) await frame();
    await frame();
    return performance.now() - start;
}"""


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokenizers", nargs="+", default=["gpt2", "llama3", "bert-base-uncased"])
    parser.add_argument("--characters", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=9)
    options = parser.parse_args(arguments)
    loaded = {name: tokenry.load(zoo.path(name)) for name in options.tokenizers}
    prose = "".join(texts.sample("prose")).replace("\r", "")[: options.characters]
    playground = Playground(loaded, 0)
    threading.Thread(target=playground.serve, daemon=True).start()
    delays = []
    with browser.chromium() as chromium, browser.visit(chromium, playground.url) as page:
        page.wait_for_selector(".panel[aria-busy=false]")
        for run in range(options.runs):
            delays.append(page.evaluate(_CHANGE, text := f"{run} {prose}"))
            counts = [f"{tok.count(text):,}" for tok in loaded.values()]
            if page.locator(".count strong").all_inner_texts() != counts:
                sys.exit(f"The page does not show the counts {counts}.")
    playground.stop()
    print(
        f"{len(prose):,} characters, {len(loaded)} tokenizers: {statistics.median(delays):.0f} ms "
        f"(the median of {options.runs}; the first took {delays[0]:.0f} ms)"
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
