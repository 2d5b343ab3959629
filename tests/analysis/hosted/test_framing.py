"""Which tokenizers get OpenAI's framing, and for which models it is the published one."""

import pytest

import tokenry
from tokenry.analysis.hosted.openai import Framing
from tokenry.engine import engine_of


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("cl100k_base", True),
        ("gpt-4o-mini", True),
        ("ft:gpt-4o:acme:embedding-helper:1", True),
        ("gpt-3.5-turbo-0301", False),
        ("gpt-5", False),
        ("text-embedding-3-small", None),
        ("bytes", None),
    ],
)
def test_the_table_of_models(name, published):
    framing = Framing.of(engine_of(tokenry.load(name)))
    assert (framing and framing.is_published) is published


def test_a_folder_is_not_framed_for_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tokenry.load("bytes").save("gpt-4o")
    assert Framing.of(engine_of(tokenry.load("gpt-4o"))) is None
