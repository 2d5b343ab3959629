"""Finds a tokenizer's files and reads them into a Spec. It also holds each format's writer.

Loading has two halves, so that a tokenizer whose plan is stored need never be parsed:

    "openai-community/gpt2"  --locate-->  Source (bytes and options)  --read-->  Spec

`locate` runs on every load and parses nothing. Its files are imported by `import tokenry`, so they
import neither `tokenry.spec` nor anything heavy until a function needs it:

    locating      tells a path from an encoding's name or a hub ID, and gathers the bytes
    folder        which of a folder's files count
    source        the result
    limits        how much a file may hold

`hub` downloads a repository, `snapshot` says what the hub's cache holds of one, `suggestions`
corrects a name that was not found, and `subfolders` says where else a tokenizer lies.

`read` runs only when no plan is stored. `detect` tells the format from the content, and `dispatch`
calls its reader:

    hf/              tokenizer.json, vocab.txt, vocab.json, and the side files of any folder
    ranks/           tiktoken's rank files, and tekken.json
    sentencepiece/   .model files
    gguf/            the tokenizer in a GGUF model file
    native           tokenry's own format

`families/` is the table of what is known of each family of models, beyond what its files say.
`templates/` has the chat templates of publishers' files that hold none.

Readers share `fields` (JSON, with errors that name the place) and `vocabulary` (tables of tokens
and merges). Writers share `dialects` (regexes). A writer gives the nearest thing that its format
can hold, and `saving` then checks that it tokenizes alike.
"""

from typing import TYPE_CHECKING

from tokenry.formats.locating import locate as locate
from tokenry.formats.source import Source

if TYPE_CHECKING:
    from tokenry.spec import Spec


def read(source: Source, *, for_plan: bool = False) -> "Spec":
    """The Spec that a source describes. Only its files and options decide the result."""
    from tokenry.formats import dispatch

    return dispatch.read(source, for_plan=for_plan)
