"""Conversations laid out by a model's chat template: text, IDs, masks and budgets."""

from tokenry.chat.collator import ChatCollator
from tokenry.chat.result import Chat

__all__ = ["Chat", "ChatCollator"]
