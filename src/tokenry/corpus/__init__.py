"""The one streaming reader of documents, from files, folders, streams and iterables."""

from tokenry.corpus.documents import BadRow as BadRow
from tokenry.corpus.documents import Batch as Batch
from tokenry.corpus.documents import Conversation as Conversation
from tokenry.corpus.documents import Document as Document
from tokenry.corpus.parts import map_parts as map_parts
from tokenry.corpus.reader import Corpus as Corpus
from tokenry.corpus.reader import CorpusSource as CorpusSource
from tokenry.corpus.readers.streams import File as File
from tokenry.corpus.readers.streams import Format as Format
