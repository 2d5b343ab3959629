"""Cuts a failing tokenizer.json and text down to a case that a person can read."""

import json

_LISTS = {"normalizers", "pretokenizers", "processors", "decoders", "added_tokens", "merges"}


def shrink(file, text, fails):
    """The smallest file and text found on which `fails(file, text)` still holds."""
    while True:
        before = file, text
        while (less := next((t for t in _shorter(text) if fails(file, t)), None)) is not None:
            text = less
        while less := next((f for f in _simpler(file) if fails(f, text)), None):
            file = less
        if (file, text) == before:
            return file, text


def describe(file):
    def brief(value):
        if isinstance(value, dict):
            if value.get("type") == "Sequence":
                return brief(next(v for v in value.values() if isinstance(v, list)))
            return {key: brief(v) for key, v in value.items() if v is not False and brief(v) != []}
        if isinstance(value, list):
            return list(map(brief, value))
        return value[:200] if isinstance(value, str) else [] if value is None else value

    return json.dumps(brief(file), ensure_ascii=False)


def _shorter(items):
    size = len(items)
    while size:
        yield from (items[:at] + items[at + size :] for at in range(0, len(items), size))
        size //= 2


def _simpler(value, key=None):
    if value is True:
        yield False
    elif key == "vocab" and isinstance(value, dict):
        yield from ({t: id for id, t in enumerate(less)} for less in _shorter(list(value)))
    elif isinstance(value, dict):
        if "unk_id" in value:
            unknown = value["vocab"][value["unk_id"]]
            for less in _shorter([entry for entry in value["vocab"] if entry != unknown]):
                yield {**value, "vocab": [unknown, *less], "unk_id": 0}
        for name in sorted(value, key=lambda name: name in ("model", "vocab")):
            yield from ({**value, name: less} for less in _simpler(value[name], name))
    elif key in _LISTS:
        yield from _shorter(value)
        for at, item in enumerate(value):
            yield from ([*value[:at], less, *value[at + 1 :]] for less in _simpler(item))
