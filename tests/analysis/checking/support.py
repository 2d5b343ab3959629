"""Tokenizers with and without faults, and short ways to ask what a check finds."""

import json
from dataclasses import replace
from functools import cache

import tokenry
from tests.chat.support import CHATML, tiny
from tests.support import zoo
from tokenry.analysis import check
from tokenry.analysis.checking.registry import LINTS
from tokenry.spec import Slot, Template

BOS, EOS, PAD, START, END = range(256, 261)
WITH_BOS = Template(single=(Slot((BOS,)), Slot("A")))
WITH_BOTH = Template(single=(Slot((BOS,)), Slot("A"), Slot((EOS,))))


@cache
def real(name):
    return tokenry.load(zoo.hub(name, weights=False) if "/" in name else zoo.path(name))


def sound(*added, **fields):
    """A chat tokenizer of single bytes in which there is nothing to find, but for `fields`."""
    own = {
        "roles": {"bos": BOS, "eos": EOS, "pad": PAD},
        "stop_ids": (EOS, END),
        "chat_templates": {"default": CHATML},
    }
    return tiny("<P>", "<|im_start|>", "<|im_end|>", *added, **{**own, **fields})


def changed(tok, **fields):
    return tokenry.Tokenizer(replace(tok.spec, **fields))


def codes(tok, *corpus, **options):
    return [finding.code for finding in check(tok, *corpus, **options).findings]


def finding(code, tok, *corpus, **options):
    """The one finding of one lint, or None."""
    found = check(tok, *corpus, ignore=LINTS.keys() - {code}, **options).findings
    assert len(found) <= 1, found
    return found[0] if found else None


def folder(path, edit=None, **files):
    """A folder's tokenizer, after `edit` has changed its tokenizer.json and `files` the rest."""
    if edit:
        data = json.loads((path / "tokenizer.json").read_text("utf-8"))
        edit(data)
        (path / "tokenizer.json").write_text(json.dumps(data), "utf-8")
    for name, values in files.items():
        file = path / f"{name}.json"
        before = json.loads(file.read_text("utf-8")) if file.exists() else {}
        file.write_text(json.dumps({**before, **values}), "utf-8")
    return tokenry.load(path)
