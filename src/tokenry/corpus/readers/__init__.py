"""The parsers of the input formats. Each turns one file into Blocks of rows.

`dispatch` opens a file and chooses among them: `plain` for text, `json_rows`, `tables` for CSV and
TSV, `workbooks` and `parquet`. Before that, `streams` undoes compression and the text encoding, and
`sniffing` refuses rows that are about to be read as plain text. Afterwards, `columns` takes the
document out of each row.

A parser raises only if it cannot go on. In place of a single bad row it gives an `Unreadable`, and
the Reader decides whether that stops the work.
"""
