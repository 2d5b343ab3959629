"""The one streaming reader of documents, from files, folders, streams and iterables."""

from tokenry.corpus.documents import BadRow as BadRow
from tokenry.corpus.documents import Batch as Batch
from tokenry.corpus.documents import Conversation as Conversation
from tokenry.corpus.documents import Document as Document
from tokenry.corpus.parts import map_parts as map_parts
from tokenry.corpus.public import Corpus as Corpus
from tokenry.corpus.public import reader_of as reader_of
from tokenry.corpus.reader import Reader as Reader
from tokenry.corpus.readers.streams import File as File
from tokenry.corpus.readers.streams import Format as Format
from tokenry.corpus.sources import CorpusSource as CorpusSource
