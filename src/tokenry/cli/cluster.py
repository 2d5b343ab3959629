"""The option of the commands that can run on a cluster."""

from typing import Annotated

from typer import Option

Ray = Annotated[
    str | None,
    Option(
        "--ray",
        metavar="ADDRESS",
        help='Run on the Ray cluster at HOST:PORT, or "auto" for the one that runs here.',
    ),
]
