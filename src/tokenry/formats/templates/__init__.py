"""Chat templates for the files whose publishers keep the layout of a conversation in code.

Each gives the IDs of its publisher's library, and refuses what the layout has no place for:

    llama.jinja      Llama 3 and 4, as llama-models
    mistral.jinja    every version of Mistral's files, as mistral-common
    harmony.jinja    gpt-oss, as openai-harmony; typescript.jinja writes its tools
    shared.jinja     reads a message, for all of them

A template is put together from some `set` lines, which say what is particular to the file, and then
these sources. The result stands alone, so that it can be saved and run by transformers.

Two things that the libraries do are beyond Jinja, so tokenry's chat gives every template a name for
each. `token_boundary` writes nothing, and keeps a token from crossing its place. `as_json(text)`
parses a text and writes it again as JSON. Elsewhere both are undefined, which does no harm
to the rest.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from tokenry.spec import Spec


@dataclass(frozen=True)
class ChatFormat:
    """A publisher's layout: its source files, the special tokens it writes, and its settings."""

    name: str
    files: tuple[str, ...]
    markers: tuple[str, ...]
    settings: Mapping[str, object] = field(default_factory=dict)

    def source(self) -> str:
        """The whole template."""
        # Jinja reads JSON's literals, apart from null and the escapes of surrogate pairs.
        lines = [
            f"{{%- set {name} = {json.dumps(value, ensure_ascii=False)} %}}\n"
            for name, value in self.settings.items()
        ]
        paths = (Path(__file__).with_name(f"{name}.jinja") for name in ("shared", *self.files))
        return "".join([*lines, *(path.read_text("utf-8") for path in paths)])


def with_chat(spec: Spec, chat: ChatFormat | None, name: str = "default") -> Spec:
    """`spec` with a format's template, unless it lacks a marker, which would come out as text."""
    if chat is None or not {token.content for token in spec.added_tokens} >= set(chat.markers):
        return spec
    return replace(
        spec,
        chat_templates={**spec.chat_templates, name: chat.source()},
        origins={"chat_templates": f"built in for {chat.name}", **spec.origins},
    )


def _llama(name: str, **tokens: str) -> ChatFormat:
    """A generation of Llama, from the token that it has for each purpose."""
    markers = ("<|begin_of_text|>", *filter(None, tokens.values()))
    return ChatFormat(name, ("llama",), markers, tokens)


LLAMA3 = _llama(
    "llama3",
    header_start="<|start_header_id|>",
    header_end="<|end_header_id|>",
    end_of_turn="<|eot_id|>",
    end_of_message="<|eom_id|>",
    end_of_tool_use="<|eot_id|>",
    code_start="<|python_tag|>",
)
LLAMA4 = _llama(
    "llama4",
    header_start="<|header_start|>",
    header_end="<|header_end|>",
    end_of_turn="<|eot|>",
    end_of_message="<|eom|>",
    end_of_tool_use="<|eom|>",
    code_start="",
)
HARMONY = ChatFormat(
    "o200k_harmony",
    ("typescript", "harmony"),
    (
        *("<|start|>", "<|channel|>", "<|constrain|>", "<|message|>"),
        *("<|end|>", "<|call|>", "<|return|>"),
    ),
)

MISTRAL_MARKERS = {
    1: ("<s>", "</s>"),
    2: (
        *("[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]"),
        *("[TOOL_CALLS]", "[TOOL_RESULTS]", "[/TOOL_RESULTS]"),
    ),
    3: (),
    7: ("[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "[TOOL_CONTENT]"),
    11: ("[ARGS]", "[CALL_ID]"),
    13: (),
    15: ("[MODEL_SETTINGS]", "[/MODEL_SETTINGS]"),
}
"""Each version of Mistral's layout, and the special tokens that it needs beyond those before it."""


def mistral(version: int, **settings: object) -> ChatFormat | None:
    """A version of Mistral's layout, or None if it is unknown. mistral.jinja lists the settings."""
    if version not in MISTRAL_MARKERS:
        return None
    markers = (token for since, new in MISTRAL_MARKERS.items() if since <= version for token in new)
    settings = {"format_version": version, **settings}
    return ChatFormat(f"Mistral v{version}", ("mistral",), tuple(markers), settings)
