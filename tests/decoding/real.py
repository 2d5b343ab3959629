"""Real tokenizers, each loaded once."""

from functools import cache

import tokenry
from tests import zoo


@cache
def load(name):
    return tokenry.load(zoo.path(name))
