import json
from functools import cache
from pathlib import Path

from tests.support import texts, zoo

TEMPLATE = "{% for m in messages %}<{{ m.role }}>{{ m.content }}</>{% endfor %}"


load = zoo.load


@cache
def documents(count=200):
    """Real text of many lengths, with some documents that are blank or quote a marker."""
    sample = [text for kind in ("prose", "code", "world") for text in texts.sample(kind)]
    cut = [
        sample[index % len(sample)][index:][: index * 37 % 400] or "." for index in range(count - 3)
    ]
    return (*cut, " ", "a <|endoftext|> b", "line\r\nend")


def jsonl(rows, bad=()):
    """Each row that is a string goes under "text". The lines in `bad` are broken."""
    lines = [json.dumps({"text": row} if isinstance(row, str) else row) for row in rows]
    for number in sorted(bad):
        lines.insert(number - 1, '{"text": "cut')
    return "\n".join(lines) + "\n"


def contents(folder):
    """Every file below the folder but the lock."""
    files = (file for file in Path(folder).rglob("*") if file.is_file() and file.name != ".lock")
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def conversations(count):
    return [
        {
            "messages": [
                {"role": "user", "content": text},
                {"role": "assistant", "content": f"Reply {index}."},
            ]
        }
        for index, text in enumerate(documents()[:count])
    ]
