"""Compiles a Spec for an Engine, and puts the tokenizer's name on whatever goes wrong."""

from __future__ import annotations

import contextlib
import gc
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tokenry import _kernel
from tokenry.base.errors import FormatError, InputError
from tokenry.compile import Plan, Switches
from tokenry.engine import failures

if TYPE_CHECKING:
    from tokenry.spec import Spec


@contextlib.contextmanager
def loading(name: str) -> Iterator[None]:
    """Name the tokenizer in errors, and pause the garbage collector.

    Loading makes many objects and no garbage, so collecting would only cost time.
    """
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    except _kernel.Failure as failure:
        raise failures.of_loading(failure, name) from None
    except UnicodeEncodeError as error:
        raise FormatError(f"{name}: {error.object[:60]!r} has a lone surrogate.") from None
    finally:
        if collecting:
            gc.enable()


def compiled(name: str, spec: Spec, switches: Switches) -> Plan:
    """The plan of a Spec. The compiler is imported only now, since a stored plan needs none."""
    from tokenry.compile.compiler import compile_spec

    try:
        with failures.of_merges(spec.model):
            return compile_spec(spec, switches)
    except FormatError as error:
        raise FormatError(f"{name}: {error}") from None


def simd_level(switches: Switches) -> str | None:
    """The instruction set that was asked for. None leaves the choice to the kernel."""
    simd = (os.environ.get("TOKENRY_SIMD") or None) if switches.simd is None else switches.simd
    if simd not in (None, "off", *_kernel.SIMD_LEVELS):
        levels = ", ".join(_kernel.SIMD_LEVELS)
        raise InputError(f"This processor cannot run {simd!r}. Set TOKENRY_SIMD to {levels}.")
    return None if simd == "off" else simd
