"""Runs a command line in this process, which is much quicker than starting another."""

import io
import sys
from typing import NamedTuple
from unittest import mock

import pytest

from tokenry.cli.frame import run


class Result(NamedTuple):
    code: int
    data: bytes
    err: str

    @property
    def out(self):
        return self.data.decode()


class _Terminal(io.BytesIO):
    def isatty(self):
        return True


def tokenry(*arguments, stdin=b"", terminal=False):
    """`terminal` makes standard output look like one."""
    out, err = _Terminal() if terminal else io.BytesIO(), io.StringIO()
    given = io.BytesIO(stdin.encode() if isinstance(stdin, str) else stdin)
    streams = {"stdin": io.TextIOWrapper(given), "stdout": io.TextIOWrapper(out), "stderr": err}
    with mock.patch.multiple(sys, **streams), pytest.raises(SystemExit) as ended:
        run([str(argument) for argument in arguments])
    streams["stdout"].flush()
    return Result(ended.value.code, out.getvalue(), err.getvalue())
