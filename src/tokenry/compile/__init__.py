"""Lowers a Spec to a Plan, and proves which shortcuts are exact for it.

A failed proof gives a slower plan, never other IDs.
"""

from tokenry.compile.compiler import compile_spec
from tokenry.compile.plan import Plan, Switches

__all__ = ["Plan", "Switches", "compile_spec"]
