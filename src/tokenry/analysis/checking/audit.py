"""What training on a corpus's conversations would come to, gathered one conversation at a time.

Each kind of outcome keeps a count and its first example, so the corpus may have any size.
"""

import re
from dataclasses import dataclass
from itertools import groupby

from tokenry.analysis.wording import quoted
from tokenry.base.errors import InputError, InputTypeError
from tokenry.chat.draft import ACCEPT
from tokenry.chat.request import NothingToLearnError, Request
from tokenry.chat.result import Chat
from tokenry.corpus import Conversation
from tokenry.tokenizer import Tokenizer

_MOST_CAUSES = 20  # Refusals with yet another cause are counted together.
_PARTICULARS = re.compile(r"""\d+|\((['"]).*?\1(\.\.\.)?\)""")  # Of one row, in an error's message.


@dataclass
class Tally:
    """How many conversations had one outcome, and the first of them."""

    count: int = 0
    where: str = ""
    example: str = ""

    def add(self, where: str, example: str, count: int = 1) -> None:
        if not self.count:
            self.where, self.example = where, example
        self.count += count


class Audit:
    """The outcomes under the options of `request`. An example over `max_tokens` is too long."""

    def __init__(self, tok: Tokenizer, request: Request, max_tokens: int | None) -> None:
        self._tok, self._request, self.max_tokens = tok, request, max_tokens
        self.conversations = self.examples = self.tokens = self.learned_tokens = self.longest = 0
        self.learned, self.split, self.omitting = Tally(), Tally(), Tally()
        self.too_long, self.unlearned = Tally(), Tally()
        self.texts = Tally()  # Rows that are no conversations, which the reader of the corpus adds.
        self.refused: dict[str, Tally] = {}  # By cause.

    def read(self, conversation: Conversation, where: str) -> list[Chat]:
        """Take in one conversation, and give its examples. One that is refused has none."""
        self.conversations += 1
        try:
            chats = self._request.examples(conversation)
        except NothingToLearnError:
            self.unlearned.add(where, "It has no reply, or only replies of weight 0.")
            return []
        except (InputError, InputTypeError) as error:
            cause = _PARTICULARS.sub("", str(error))
            if cause not in self.refused and len(self.refused) >= _MOST_CAUSES:
                cause = ""
            self.refused.setdefault(cause, Tally()).add(
                where, str(error).removesuffix(f" {ACCEPT}")
            )
            return []
        longest = max(map(len, chats))
        self.longest = max(self.longest, longest)
        if self.max_tokens is not None and longest > self.max_tokens:
            self.too_long.add(where, f"An example has {longest:,} tokens.")
            return chats
        self.examples += len(chats)
        self.tokens += sum(map(len, chats))
        self.learned_tokens += sum(int(chat._learned().sum()) for chat in chats)
        self.learned.add(where, "" if self.learned.count else self._first_reply(chats[0]))
        if len(chats) > 1:
            sizes = ", ".join(f"{len(chat):,}" for chat in chats[:5]) + ", ..." * (len(chats) > 5)
            self.split.add(where, f"It makes {len(chats):,} examples, of {sizes} tokens.")
        if omitted := next((each for chat in chats for each in chat.omitted), None):
            of = "" if omitted.message is None else f" of message {omitted.message}"
            self.omitting.add(
                where, f"A prompt lacks the {omitted.part}{of}, {quoted(omitted.text)}."
            )
        return chats

    def _first_reply(self, chat: Chat) -> str:
        """The end of an example's first prompt, and what is learned after it."""
        pairs = zip(chat.ids, chat.assistant_mask, strict=True)
        runs = ([id for id, _ in run] for _, run in groupby(pairs, key=lambda pair: pair[1]))
        prompt = "" if chat.assistant_mask[0] else self._tok.decode(next(runs))
        reply = self._tok.decode(next(runs))
        if len(reply) > 100:  # The end shows the token that stops it.
            reply = f"{reply[:60]}...{reply[-40:]}"
        return f"After {prompt[-40:]!r} the model learns {reply!r}."
