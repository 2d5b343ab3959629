"""The tokens of a GGUF file and their standing: added, special, in a role, or ending a reply.

The file leaves much of this out, and llama.cpp infers it from the names of tokens and models.

So the names in the tables here are llama.cpp's rules, which must be followed to get its IDs. A
string with spaces in them is a list of names.
"""

from typing import Literal

import numpy as np

from tokenry.formats.gguf.header import Header, damaged
from tokenry.formats.limits import check_tokens
from tokenry.formats.sentencepiece.proto import Kind
from tokenry.spec import MAX_ID, AddedToken

# Each role's word in `tokenizer.ggml.*_token_id`. "seperator" is the format's own spelling.
ROLE_KEYS = {
    "bos": "bos",
    "eos": "eos",
    "unk": "unknown",
    "sep": "seperator",
    "pad": "padding",
    "mask": "mask",
}
# The IDs that each type of model assumes where the file states none.
_DEFAULT_ROLES = {
    "llama": {"unk": 0, "bos": 1, "eos": 2},
    "t5": {"pad": 0, "eos": 1, "unk": 2},
    "bert": {"pad": 0, "unk": 100, "bos": 101, "sep": 102, "mask": 103},
}
# A token with one of these names is special and ends a reply, whatever its type in the file.
ENDINGS = (
    "<|eot_id|> <|eot|> <|eom_id|> <|im_end|> <|ifm|im_end|> <|end|> <|return|> <|call|> <|calls|> "
    "<|flush|> <|endoftext|> <|end_of_text|> <end_of_turn> <end_of_utterance> <turn|> "
    "<|tool_response> </s> <eos> <EOT> _<EOT> [EOT] [EOS] [e~[ <｜end▁of▁sentence｜>"
)
# The tokens for filling in the middle: the keys that give each one's ID, and else its usual names.
FILLING = {
    "fim_pre prefix": "<|fim_prefix|> <fim-prefix> <fim_prefix> <｜fim▁begin｜> <PRE> ▁<PRE> "
    "<|code_prefix|> <|prefix|> <|plamo:fim_prefix|>",
    "fim_suf suffix": "<|fim_suffix|> <fim-suffix> <fim_suffix> <｜fim▁hole｜> <SUF> ▁<SUF> "
    "<|code_suffix|> <|suffix|> <|plamo:fim_suffix|>",
    "fim_mid middle": "<|fim_middle|> <fim-middle> <fim_middle> <｜fim▁end｜> <MID> ▁<MID> "
    "<|code_middle|> <|middle|> <|plamo:fim_middle|>",
    "fim_pad": "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]",
    "fim_rep": "<|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame>",
    "fim_sep": "<|file_sep|> <|plamo:file_separator|>",
}
_FILLING_ENDS = ("fim_pad", "fim_rep", "fim_sep")
_ENDINGS_BY_PRESET = {"flint": "<|user|> <|observation|>"}

# Which added tokens strip white space. A rule names the token that strips it on its left, and says
# whether all tokens but `_NEVER_STRIP` strip it on their right. The first rule that fits counts.
_STRIP_BY_KIND = dict.fromkeys(  # By `tokenizer.ggml.pre`, or by `general.architecture`.
    ("jina-v2-de", "jina-v2-es", "jina-v2-code", "mmbert", "jina-bert-v3", "nomic-bert-moe"),
    ("<mask>", False),
)
_STRIP_BY_NAME = {  # By a part of `general.name`.
    "phi-3": ("", True),
    "phi3": ("", True),
    "modern-bert": ("[MASK]", False),
}
_NEVER_STRIP = ("<unk>", "<s>", "<|endoftext|>")

# Looking for overlaps takes time in the square of a token's length.
_LONGEST_COMPARED = 256


class Tokens:
    """The vocabulary of a GGUF file, checked.

    `special` and `user_defined` hold the IDs of the two kinds of added token. They start from the
    file's types, and are corrected by the tokens' names.
    """

    def __init__(self, header: Header, model: str) -> None:
        self._header = header
        self.texts = self._texts()
        self.ids = {text: id for id, text in enumerate(self.texts)}
        if len(self.ids) < len(self.texts):
            id, text = next(pair for pair in enumerate(self.texts) if self.ids[pair[1]] != pair[0])
            raise damaged(header.name, f"tokens {id} and {self.ids[text]} are both {text!r}")
        self._kinds = self._column(".token_type", Kind.NORMAL, "int32")
        self.scores = self._column(".scores", 0, "float32", "int32").astype(np.float32)
        if not np.isfinite(self.scores).all():
            id = int(np.isfinite(self.scores).argmin())
            raise damaged(header.name, f"the score of token {id} is {self.scores[id]}")

        defaults = _DEFAULT_ROLES.get(model, {})
        self.roles = {role: id for role, id in defaults.items() if id < len(self.texts)}
        for role, key in ROLE_KEYS.items():
            if stated := self._stated(key):
                self.roles[role] = stated[0]
        self.special = self.of(Kind.CONTROL, Kind.UNKNOWN)
        self.user_defined = self.of(Kind.USER_DEFINED)
        self.stop_ids = self._infer_from_names()

    def of(self, *kinds: Kind) -> set[int]:
        """The IDs that the file gives one of these types."""
        return set(np.flatnonzero(np.isin(self._kinds, kinds)).tolist())

    def added(self) -> tuple[AddedToken, ...]:
        """The special and user-defined tokens, in the order of their IDs."""
        header = self._header
        model_name = header.get("general.name", "").lower()
        kinds = header.get(".pre", ""), header.get("general.architecture", "")
        rules = [_STRIP_BY_KIND[kind] for kind in kinds if kind in _STRIP_BY_KIND]
        rules += [rule for part, rule in _STRIP_BY_NAME.items() if part in model_name]
        before, after = rules[0] if rules else ("", False)
        return tuple(
            AddedToken(
                id,
                text,
                id in self.special,
                lstrip=text == before,
                rstrip=after and text not in _NEVER_STRIP,
            )
            for id in sorted(self.special | self.user_defined)
            for text in [self.texts[id]]
        )

    def _texts(self) -> list[str]:
        """The text of each token. An empty one gets the name that llama.cpp gives it."""
        texts = self._header.strings(".tokens")
        if not texts:
            raise damaged(self._header.name, "tokenizer.ggml.tokens is missing or empty")
        if len(texts) > MAX_ID + 1:
            cause = f"it has {len(texts):,} tokens, and the limit is {MAX_ID + 1:,}"
            raise damaged(self._header.name, cause)
        check_tokens(texts, self._header.name)
        return [text or f"[EMPTY_{id}]" for id, text in enumerate(texts)]

    def _column(self, key: str, default: int, *types: str) -> np.ndarray:
        """An array with an entry for each token, which is all `default` if the file lacks it."""
        values = self._header.numbers(key, *types)
        if values is None:
            return np.full(len(self.texts), default)
        if len(values) < len(self.texts):
            raise damaged(
                self._header.name,
                f"tokenizer.ggml{key} has {len(values):,} entries for {len(self.texts):,} tokens",
            )
        return values[: len(self.texts)]

    def _stated(self, keys: str) -> list[int]:
        """The IDs that the file states. Converters write one out of range to mean "none"."""
        ids = (self._header.get(f".{key}_token_id", -1) for key in keys.split())
        return [id for id in ids if 0 <= id < len(self.texts)]

    def _named(self, names: str) -> list[int]:
        """The IDs of those of these tokens that the vocabulary has."""
        return [self.ids[name] for name in names.split() if name in self.ids]

    def _infer_from_names(self) -> tuple[int, ...]:
        """Makes special the tokens that are so by their names, and gives those that end a reply."""
        more = _ENDINGS_BY_PRESET.get(self._header.get(".pre", ""), "")
        endings = set(self._named(f"{ENDINGS} {more}"))
        self.special |= endings
        for keys, names in FILLING.items():
            if not (ids := self._stated(keys)):
                ids = self._named(names)[:1]
                self.special.update(ids)
            if keys in _FILLING_ENDS:
                endings.update(ids)
        eos = [self.roles["eos"]] if "eos" in self.roles else []
        endings.update(eos, self._stated("eot eom"))

        # Where a reply has several messages, <|end|> ends only one of them.
        if self._named("<|call|> <|calls|>") and self._named("<|return|> <|flush|>"):
            endings.difference_update(self._named("<|end|>"))
        # In these vocabularies </s> is the HTML tag.
        if self._named("<|tool_response> <|plamo:eos|>") or '<rfl:parameter name="' in self.ids:
            for ids_of_a_kind in (endings, self.special, self.user_defined):
                ids_of_a_kind.difference_update(self._named("</s>"))
        # The eos token comes first.
        return tuple(sorted(endings, key=lambda id: (id not in eos, id)))


def names_for_stripping(added: tuple[AddedToken, ...]) -> dict[str, str]:
    """The keys of a file that make llama.cpp strip white space as these tokens do, if any do."""
    texts = {token.content for token in added}
    left = {token.content for token in added if token.lstrip}
    # llama.cpp does not open a file of this name that lacks one of these tokens.
    if any(token.rstrip for token in added) and texts >= {"</s>", *_NEVER_STRIP}:
        return {"general.name": "phi-3"}
    if "<mask>" in left:
        return {"general.architecture": "nomic-bert-moe"}
    return {"general.name": "modern-bert"} if "[MASK]" in left else {}


def matching_order(added: tuple[AddedToken, ...]) -> Literal["leftmost", "longest_first"]:
    """The order in which added tokens must be cut out to get llama.cpp's result.

    llama.cpp cuts out the longest token first. The usual order, from the left, gives the same
    result unless a token strips white space, or ends as one begins.
    """
    if any(t.lstrip or t.rstrip or len(t.content) > _LONGEST_COMPARED for t in added):
        return "longest_first"
    texts = [token.content for token in added]
    beginnings = {text[:cut] for text in texts for cut in range(1, len(text))}
    ends = (text[cut:] for text in texts for cut in range(1, len(text)))
    return "leftmost" if beginnings.isdisjoint(ends) else "longest_first"
