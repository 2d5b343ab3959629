"""What a lint is, and what a check returns.

A lint yields a `Found` for each fault. `check` adds the lint's code and severity to make a
`Finding`, and returns them all in a `Check`.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from tokenry.analysis.checking.subject import Subject

Severity = Literal["error", "warning", "note"]
# The fields of a Subject that the caller may leave out.
Need = Literal["corpus", "weights", "prompts", "against"]

SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


@dataclass(frozen=True)
class Finding:
    """One fault or quirk. `details` holds its facts in full, as JSON data."""

    code: str
    severity: Severity
    message: str
    example: str
    remedy: str
    details: Mapping[str, Any] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Check:
    """The findings, gravest first, and the code of every lint that ran."""

    tokenizer: str
    findings: tuple[Finding, ...]
    ran: tuple[str, ...] = field(repr=False)

    @property
    def ok(self) -> bool:
        """Whether no finding is an error."""
        return all(finding.severity != "error" for finding in self.findings)


class Found(NamedTuple):
    """A finding, before it has its lint's code and severity."""

    message: str
    example: str
    remedy: str
    details: Mapping[str, Any] = {}


Finder = Callable[["Subject"], Iterable[Found]]


class Lint(NamedTuple):
    """A function that looks for one kind of fault, with the code that users know it by."""

    code: str
    severity: Severity
    needs: Need | None
    find: Finder


def lint(code: str, severity: Severity, *, needs: Need | None = None) -> Callable[[Finder], Lint]:
    """A decorator that makes a Lint. It runs only if the check was given what it `needs`."""
    return partial(Lint, code, severity, needs)
