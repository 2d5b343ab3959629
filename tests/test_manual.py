"""Runs the Python blocks of README.md and of every page in docs/.

A page's blocks run in order, in one namespace, in an empty folder. A block with `>>>` prompts is a
doctest, so the output that it shows is checked; `...` there matches anything. To leave a block out,
put the line `<!-- not run: REASON -->` above its fence.
"""

import doctest
import re
import sys
from pathlib import Path
from types import ModuleType

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parent.parent
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def blocks(page):
    """The number of lines before each block that should run, and its code."""
    left_out = False
    for token in MarkdownIt().parse(page.read_text("utf-8")):
        if token.type == "fence" and token.info in ("python", "py", "pycon") and not left_out:
            yield token.map[0] + 1, token.content
        left_out = token.type == "html_block" and re.match(r"\s*<!-- not run: \S", token.content)


def run(page, namespace):
    for line, code in blocks(page):
        test = doctest.DocTestParser().get_doctest(code, {}, page.name, str(page), line)
        if not test.examples:
            exec(compile("\n" * line + code, str(page), "exec"), namespace)
            continue
        test.globs, report = namespace, []
        runner = doctest.DocTestRunner(verbose=False, optionflags=FLAGS)
        if runner.run(test, out=report.append, clear_globs=False).failed:
            pytest.fail("".join(report), pytrace=False)


PAGES = [page for page in [*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")] if any(blocks(page))]


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    # A real module, so that what a page defines can be pickled.
    module = ModuleType("manual_page")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.chdir(tmp_path)
    run(page, vars(module))


def test_the_runner_checks_what_it_should(tmp_path):
    page = tmp_path / "page.md"
    start = "```python\nx = 1\n```\n<!-- not run: it fails -->\n```python\nx = y\n```\n"
    page.write_text(start + "```python\n>>> x\n1\n```\n")
    run(page, {})
    page.write_text(start + "```python\n>>> x\n2\n```\n")
    with pytest.raises(pytest.fail.Exception, match="line 9"):
        run(page, {})
    page.write_text(start + "```python\nx / 0\n```\n")
    with pytest.raises(ZeroDivisionError):
        run(page, {})
