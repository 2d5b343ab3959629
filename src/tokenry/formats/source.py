"""A Source: the content that a tokenizer is read from, before anything is parsed.

The store of compiled plans is keyed by a Source's files and options. So a reader may depend on
nothing else: not on the disk, the network or the name.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Source:
    """Everything that decides a Spec, so that equal content can share one compiled plan.

    The options are the caller's `pattern`, `special_tokens`, `language` and `template` (as text),
    `encoding` for a tokenizer that was asked for by such a name, and `folder` if the files are
    those of a folder. Of a file that is only a witness, `files` may have just the head.
    """

    name: str  # What the user called it. It appears in messages and decides nothing.
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)  # By file name.
    options: Mapping[str, object] = field(default_factory=dict)  # JSON values.
    paths: tuple[str, ...] = field(default=(), compare=False)  # Where the files lie, in full.
