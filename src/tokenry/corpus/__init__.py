"""The one streaming reader of documents, from files, folders, streams and iterables."""

from tokenry.corpus.documents import BadRow, Batch, Conversation, Document
from tokenry.corpus.parts import map_parts
from tokenry.corpus.reader import Corpus, CorpusSource
from tokenry.corpus.streams import File, Format

# Not public yet: the names below serve the other parts of the package.
__all__ = [
    "BadRow",
    "Batch",
    "Conversation",
    "Corpus",
    "CorpusSource",
    "Document",
    "File",
    "Format",
    "map_parts",
]
