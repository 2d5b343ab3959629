"""Turns a document of a corpus into a prompt that `prefix` takes."""

from typing import Any

from tokenry.corpus import Document


def prompt_of(document: Document) -> Any:
    """The document's text, or its request. Only a whole row has the template's variables."""
    if (conversation := document.conversation) is None:
        return document.text
    row = document.row or {}
    # A row of a batch file has its request under "body".
    body = row["body"] if isinstance(row.get("body"), dict) else row
    return {**conversation._asdict(), "chat_template_kwargs": body.get("chat_template_kwargs")}
