"""What the distributions promise. `make test-package` builds and installs them."""

import ast
import re
import tomllib
from pathlib import Path

from tokenry import _kernel

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


def test_the_stub_names_what_the_kernel_has():
    def is_alias(node):
        return isinstance(node, ast.AnnAssign) and ast.unparse(node.annotation) == "TypeAlias"

    def named(body):
        found = {getattr(node, "target", node) for node in body if not is_alias(node)}
        return {getattr(node, "name", None) or getattr(node, "id", None) for node in found}

    def public(names):
        return {name for name in names if name and not name.startswith("_")}

    stub = ast.parse((ROOT / "src/tokenry/_kernel.pyi").read_text("utf-8")).body
    assert public(named(stub)) == public(vars(_kernel))
    for node in stub:
        if isinstance(node, ast.ClassDef):
            assert public(named(node.body)) == public(vars(getattr(_kernel, node.name))), node.name


def test_each_extra_that_an_error_names_exists_and_is_in_the_manual():
    source = "".join(file.read_text("utf-8") for file in (ROOT / "src").rglob("*.py"))
    declared = set(PROJECT["optional-dependencies"])
    assert {"torch"} <= set(re.findall(r'extra="([\w-]+)"', source)) <= declared
    manual = (ROOT / "docs/installing.md").read_text("utf-8").partition("## Extras")[2]
    assert set(re.findall(r"^\| `([\w-]+)` \|", manual.partition("\n## ")[0], re.M)) == declared


def test_the_kernel_has_the_packages_version():
    kernel = tomllib.loads((ROOT / "kernel/Cargo.toml").read_text("utf-8"))
    assert kernel["package"]["version"] == PROJECT["version"]
