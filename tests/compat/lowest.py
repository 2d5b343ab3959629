"""Runs the drop-in's tests on the lowest version of transformers that pyproject.toml allows.

    python -m tests.compat.lowest [VERSION]

That version goes into a temporary folder, ahead of the environment's own, which stays as it is.
"""

import os
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
UV = [sys.executable, "-m", "uv", "--quiet", "pip"]
# transformers refuses to start beside a version of the last two that is newer than it knows.
REPLACED = ("transformers==", "huggingface-hub==", "tokenizers==")


def lowest():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    return re.search(r"transformers>=([\d.]+)", " ".join(extras["transformers"]))[1]


def main(version):
    wanted = f"transformers=={version}"
    resolved = subprocess.check_output([*UV, "compile", "-"], input=wanted, text=True)
    pins = [line for line in resolved.splitlines() if line.startswith(REPLACED)]
    print(*pins, flush=True)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.check_call([*UV, "install", "--no-deps", "--target", folder, *pins])
        settings = {
            "PYTHONPATH": os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")])),
            # The environment's huggingface_hub has a plugin, which the older one hides.
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        tests = ["tests/compat", "--ignore", "tests/compat/test_tiktoken.py"]
        command = [sys.executable, "-m", "pytest", "-q", *tests]
        return subprocess.call(command, cwd=ROOT, env=os.environ | settings)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1] if sys.argv[1:] else lowest()))
