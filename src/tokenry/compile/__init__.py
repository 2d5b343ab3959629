"""Lowers a Spec to a Plan, and proves which shortcuts are exact for it.

A failed proof gives a slower plan, never other IDs. The work starts in `compiler`, which a stored
plan does not need, so nothing here imports it.
"""

from tokenry.compile.plan import Plan, Switches

__all__ = ["Plan", "Switches"]
