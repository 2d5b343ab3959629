"""The search for a difference compares every text that it is given, exactly as it is."""

import pytest

import tokenry
from tokenry.engine import engine_of
from tokenry.saving import difference


@pytest.mark.parametrize("container", [list, tuple, iter])
def test_no_text_is_lost_or_taken_for_a_file(container, monkeypatch):
    odd = ["", " ", "\n", "\0", "\ufeffa", "\ud800", "a\r\nb", ".", "~", __file__, "s3://a/b", "{}"]
    texts = [*odd, *map(str, range(40_000)), "x" * (2 << 20), *odd]
    seen = []
    monkeypatch.setattr(difference._Pair, "differing", lambda _, batch: seen.extend(batch) or [])
    engine = engine_of(tokenry.load("bytes"))
    assert difference.find_difference(engine, engine, container(texts)) is None
    assert seen == texts
