"""Lowers a Spec to a Plan, and proves which shortcuts are exact for it.

A failed proof gives a slower plan, never other IDs. The work starts in `compiler`, which a stored
plan does not need, so nothing here imports it.
"""

from tokenry.compile.plan import Plan as Plan
from tokenry.compile.plan import Switches as Switches
