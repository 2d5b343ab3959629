"""Finds the commands, builds each on first use, and turns what goes wrong into exit codes."""

import dataclasses
import importlib
import inspect
import io
import os
import pkgutil
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from tokenry.cli import commands, output
from tokenry.errors import TokenryError

_SECTIONS = ("Use", "Judge", "Make")
_CLOSED_PIPE = 141  # As if ended by SIGPIPE.
_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}


class _Commands(Mapping[str, Any]):
    """The modules of `commands`, each imported when it is first looked up."""

    def __init__(self) -> None:
        self._names = sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, name: str) -> Any:
        if name not in self._names:
            raise KeyError(name)
        module = importlib.import_module(f"{commands.__name__}.{name}")
        app = typer.Typer(add_completion=False, rich_markup_mode=None)
        # \b keeps the help from joining the lines.
        epilog = "\n  ".join(["\b\nExamples:", *module.EXAMPLES])
        register = app.command(name, cls=_Command, epilog=epilog, rich_help_panel=module.SECTION)
        register(_flatten(module.command))
        return typer.main.get_command(app)


def _flatten(command: Callable[..., None]) -> Callable[..., None]:
    """`command`, with the fields of each dataclass parameter as parameters of their own."""
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command, eval_str=True).parameters.items():
        if isinstance(kind := parameter.annotation, type) and dataclasses.is_dataclass(kind):
            groups[name] = kind
            flat += inspect.signature(kind, eval_str=True).parameters.values()
        else:
            flat.append(parameter)

    def call(**values: Any) -> None:
        grouped = {
            name: kind(**{each.name: values.pop(each.name) for each in dataclasses.fields(kind)})
            for name, kind in groups.items()
        }
        command(**values, **grouped)

    signature = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in flat])
    call.__signature__ = signature  # type: ignore[attr-defined]
    call.__annotations__ = {each.name: each.annotation for each in flat}
    call.__doc__ = command.__doc__
    return call


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuses two values for an option that takes one, of which Typer would keep the last."""
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            takes_one = not (option.multiple or getattr(option, "is_flag", True))
            if takes_one and given.count(option) > 1 and not ctx.resilient_parsing:
                raise typer.BadParameter("it takes one value, so give it once.", ctx, option)
        return super().parse_args(ctx, args)


class _Group(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**{**settings, "commands": _Commands()})

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        built: dict[str, Any] = dict(self.commands)
        for section in _SECTIONS:
            rows = [
                (name.ljust(max(map(len, built))), command.get_short_help_str(80))
                for name, command in built.items()
                if command.rich_help_panel == section
            ]
            if rows:
                with formatter.section(section):
                    formatter.write_dl(rows)

    def invoke(self, ctx: Any) -> None:
        try:
            try:
                super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except BrokenPipeError:
            _drop_output()
            raise typer.Exit(_CLOSED_PIPE) from None
        except (TokenryError, OSError, MemoryError) as error:
            output.error(str(error) or "There is not enough memory.")
            if not isinstance(error, TokenryError):  # Such as a full disk under `> file`.
                _drop_output()
            raise typer.Exit(1) from None
        except typer.TyperException as error:  # Bad usage, which may quote an argument.
            error.message = output.printable(error.message, keep="\n")
            raise


def _drop_output() -> None:
    """Python flushes standard output again when it ends, and would complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("tokenry", version("tokenry"))
        raise typer.Exit


app = typer.Typer(
    cls=_Group,
    no_args_is_help=True,
    rich_markup_mode=None,
    context_settings=_SETTINGS,
    epilog="\b\nExample:\n  tokenry show -t openai-community/gpt2 --text 'Hello world'",
)


@app.callback()
def _tokenry(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Load, run, train, edit and check language-model tokenizers."""


def run(arguments: list[str] | None = None) -> None:
    """Run one command line. It ends by raising SystemExit."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # Results are UTF-8 with their own line ends.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: output.warn(str(message))
        typer.main.get_command(app).main(arguments, prog_name="tokenry")
