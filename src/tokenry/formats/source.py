"""A Source: the content that a tokenizer is read from, before anything is parsed."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Source:
    """Everything that decides a Spec, so that equal content can share one compiled plan."""

    name: str  # What the user called it. It appears in messages and decides nothing.
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)  # By file name.
    options: Mapping[str, object] = field(default_factory=dict)  # JSON values.
    paths: tuple[str, ...] = field(default=(), compare=False)  # Where the files lie, in full.
