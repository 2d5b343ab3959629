"""Finds the tokenizer that a name which does not load was probably meant to be.

It only words an error, and never loads the other name or asks the network:

    gpt4o      Did you mean 'gpt-4o'?
    llama3     Did you mean 'meta-llama/Llama-3.1-8B-Instruct'?
"""

import difflib
import re

from tokenry.formats.ranks import openai

_MODELS = (
    *("gpt-5", "gpt-4.1", "gpt-4.5", "gpt-4o", "gpt-4o-mini", "gpt-4", "gpt-3.5-turbo"),
    *("gpt-oss-20b", "o1", "o3", "o4-mini", "text-embedding-3-small", "text-embedding-3-large"),
)
# A family's short name, and a repository of its publisher that has its tokenizer.
_FAMILIES = {
    "bert": "google-bert/bert-base-uncased",
    "deepseek": "deepseek-ai/DeepSeek-V3",
    "gemma": "google/gemma-3-1b-it",
    "gemma2": "google/gemma-2-2b-it",
    "llama": "meta-llama/Llama-3.1-8B-Instruct",
    "llama2": "meta-llama/Llama-2-7b-hf",
    "llama3": "meta-llama/Llama-3.1-8B-Instruct",
    "llama4": "meta-llama/Llama-4-Scout-17B-16E-Instruct",
    "mistral": "mistralai/Mistral-7B-Instruct-v0.3",
    "phi3": "microsoft/Phi-3-mini-4k-instruct",
    "phi4": "microsoft/phi-4",
    "qwen": "Qwen/Qwen3-8B",
    "qwen2": "Qwen/Qwen2.5-7B-Instruct",
    "roberta": "FacebookAI/roberta-base",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "t5": "google-t5/t5-small",
    "xlmr": "FacebookAI/xlm-roberta-base",
}


def did_you_mean(name: str) -> str:
    """A sentence to follow an error, or nothing."""
    meant = _meant(name[:200])
    return f" Did you mean {meant!r}?" if meant and meant != name else ""


def _meant(name: str) -> str | None:
    """The likeliest name: one that differs only in form, else a family's, else a near spelling."""
    last = name.strip().lower().rpartition("/")[2]
    if openai.encoding_name(last):
        return last
    known = {_squeezed(each): each for each in (*_MODELS, *openai.FILES, "bytes")}
    known |= {_squeezed(each.removesuffix("_base")): each for each in openai.FILES}
    short = _squeezed(last)
    if short in known:
        return known[short]
    # A name with an owner is a repository that the user chose, and no short name of a family.
    families = [] if "/" in name else [family for family in _FAMILIES if short.startswith(family)]
    if families:
        return _FAMILIES[max(families, key=len)]
    known |= {} if "/" in name else _FAMILIES
    known |= {_squeezed(repo.partition("/")[2]): repo for repo in _FAMILIES.values()}
    return next((known[key] for key in difflib.get_close_matches(short, known, 1, 0.8)), None)


def _squeezed(name: str) -> str:
    """A name in lower case and without punctuation, the two things most often mistyped."""
    return re.sub(r"[\W_]", "", name.lower())
