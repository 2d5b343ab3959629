"""Runs one call on the real library and on the drop-in, and compares what comes of it."""

from collections.abc import Mapping


def plain(value):
    """Arrays and tensors as lists beside their kind, so that `==` compares all of them."""
    if hasattr(value, "tolist") and getattr(value, "ndim", 0):
        return type(value).__name__, str(value.dtype), plain(value.tolist())
    if isinstance(value, Mapping) and len(value) < 100:
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list) and value and not isinstance(value[0], int | str | bytes):
        return list(map(plain, value))
    return value


def check_equal(found, expected, path="result"):
    """Names the first place that differs."""
    if found == expected:
        return
    if type(found) is type(expected) and isinstance(found, list | tuple | dict):
        keys = expected if isinstance(found, dict) else range(len(expected))
        for key in keys if len(found) == len(expected) else ():
            check_equal(found[key], expected[key], f"{path}[{key!r}]")
    raise AssertionError(f"{path} is {found!r:.500}, not {expected!r:.500}")


def same(call, ours, theirs):
    """Ours gives an equal result, or raises the built-in type of error that theirs does."""
    try:
        expected = plain(call(theirs))
    except Exception as error:
        kind = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
        try:
            found = call(ours)
        except kind:
            return error
        raise AssertionError(f"expected {error!r}, got {found!r}") from None
    check_equal(plain(call(ours)), expected)
    return None


def same_result(call, ours, theirs):
    """Like `same`, where neither may fail."""
    check_equal(plain(call(ours)), plain(call(theirs)))
