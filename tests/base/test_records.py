"""A Record behaves as the frozen dataclass with the same fields does."""

import dataclasses
import pickle

import pytest

from tokenry.base.meanwhile import meanwhile
from tokenry.base.records import Record


def fields():
    return {
        "__annotations__": {"a": int, "b": str, "c": tuple},
        "__module__": __name__,
        "b": dataclasses.field(default="b", repr=False),
        "c": dataclasses.field(default_factory=tuple, compare=False),
    }


Ours = type("Ours", (Record,), fields())
Theirs = dataclasses.dataclass(frozen=True)(type("Ours", (), fields()))


@pytest.mark.parametrize(
    "use",
    [
        lambda kind: (repr(kind(1)), vars(kind(b="x", a=2)), hash(kind(1, "x"))),
        lambda kind: (kind(1) == kind(1, c=(2,)), kind(1) == kind(1, "x"), kind(1) == (1, "b")),
        lambda kind: dataclasses.astuple(dataclasses.replace(kind(1), c=(3,))),
        lambda kind: kind(),
        lambda kind: kind(1, a=1),
        lambda kind: kind(1, d=1),
        lambda kind: kind(1, "b", (), 4),
        lambda kind: setattr(kind(1), "a", 2),
        lambda kind: delattr(kind(1), "a"),
    ],
)
def test_each_use(use):
    def outcome(kind):
        try:
            return use(kind)
        except (TypeError, AttributeError) as error:
            return type(error)

    assert outcome(Ours) == outcome(Theirs)


def test_it_pickles():
    assert pickle.loads(pickle.dumps(Ours(1, "x"))) == Ours(1, "x")


def test_work_done_meanwhile_gives_its_result_or_raises_here(monkeypatch):
    with meanwhile(lambda: 7) as result:
        assert result() == 7
    with meanwhile(lambda: 1 / 0) as result, pytest.raises(ZeroDivisionError):
        result()

    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr("threading.Thread.start", refuse)
    with meanwhile(lambda: 7) as result:
        assert result() == 7
