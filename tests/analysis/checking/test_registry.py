"""No lint can be written and then never run."""

import pkgutil

from tokenry.analysis.checking import lints
from tokenry.analysis.checking.findings import Lint
from tokenry.analysis.checking.registry import LINTS, MODULES


def test_every_module_of_lints_is_listed():
    present = [each.name for each in pkgutil.iter_modules(lints.__path__, f"{lints.__name__}.")]
    assert sorted(module.__name__ for module in MODULES) == sorted(present)


def test_no_two_lints_share_a_code():
    written = [each for m in MODULES for each in vars(m).values() if isinstance(each, Lint)]
    assert written == list(LINTS.values())
