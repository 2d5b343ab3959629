"""Reads plain text: a file as one document, as one document a line, or in parts.

The text is not altered. Line endings stay as they are, except that a line loses its own. Bytes that
are not UTF-8 are never replaced: they make a bad row, which names their line.
"""

import codecs
import io
from collections.abc import Iterator

from tokenry.corpus.documents import Block, Origin, Undecodable, Unreadable
from tokenry.corpus.passages import last_cut
from tokenry.corpus.readers import streams
from tokenry.corpus.readers.streams import File


def read_whole(stream: io.BufferedReader, file: File) -> Iterator[Block]:
    """The file as one document, whose line is 0."""
    content = bytearray()
    while more := stream.read(streams.BLOCK_BYTES):
        content += more
        if len(content) > streams.MAX_ROW_BYTES:
            raise streams.too_long(file.name, "Read it as one document a line, with --lines.")
    text: str | Unreadable
    try:
        line, text = 0, content.decode()
    except UnicodeDecodeError as error:
        line, text = file.first_line + content.count(b"\n", 0, error.start), Undecodable.of(error)
    del content  # Otherwise the file would stay in memory twice while it is encoded.
    yield Block(Origin(file.name), [line], [text])


def read_lines(stream: io.BufferedReader, file: File) -> Iterator[Block]:
    """Each line that is not empty, without its end."""
    for first, lines in streams.line_blocks(stream, file):
        texts: list[str | Unreadable]
        try:
            texts = [line.decode().rstrip("\r\n") for line in lines]
        except UnicodeDecodeError:  # Only such a block pays for a call on each line.
            texts = [_decode(line.rstrip(b"\r\n")) for line in lines]
        numbers = [number for number, text in enumerate(texts, first) if text]
        yield Block(Origin(file.name), numbers, list(filter(None, texts)), first + len(lines) - 1)


def read_parts(stream: io.BufferedReader, file: File) -> Iterator[Block]:
    """Parts of about a block each, cut at the start of a word, that join to the file's text."""
    origin, line = Origin(file.name), file.first_line
    decoder = codecs.getincrementaldecoder("utf-8")()
    # The text since the last cut, and in `size` the bytes of the blocks that had no place to cut.
    held: list[str] = []
    size = 0
    while True:
        data = stream.read(streams.BLOCK_BYTES)
        last = not stream.peek(1)
        try:
            text = decoder.decode(data, last)
        except UnicodeDecodeError as error:
            line += "".join(held).count("\n") + error.object.count(b"\n", 0, error.start)
            yield Block(origin, [line], [Undecodable.of(error)])
            return
        if last:
            yield Block(origin, [line], ["".join([*held, text])])
            return
        if cut := last_cut(text):
            part = "".join([*held, text[:cut]])
            yield Block(origin, [line], [part])
            line += part.count("\n")
            held, size = [text[cut:]], 0
        elif (size := size + len(data)) > streams.MAX_ROW_BYTES:
            raise streams.too_long(
                f"{origin.at(line)}: a run with no space between words",
                "Read the file as one document a line, with --lines.",
            )
        else:
            held.append(text)


def _decode(line: bytes) -> str | Unreadable:
    try:
        return line.decode()
    except UnicodeDecodeError as error:
        return Undecodable.of(error)
