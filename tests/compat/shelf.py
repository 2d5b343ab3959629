"""Each tokenizer, loaded once by the drop-in and once by transformers. Copy one to change it."""

from functools import cache

import transformers

from tests.support import zoo
from tokenry.compat.transformers import AutoTokenizer


def load(name, **options):
    libraries = (AutoTokenizer, transformers.AutoTokenizer)
    return tuple(each.from_pretrained(zoo.path(name), **options) for each in libraries)


@cache
def pair(name):
    ours, theirs = load(name)
    for each in (ours, theirs):
        each.pad_token = each.pad_token or each.eos_token
    return ours, theirs
