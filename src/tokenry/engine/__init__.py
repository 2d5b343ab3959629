"""The Engine is a compiled tokenizer at work, and the only door to the kernel's encoder.

A `Tokenizer` is its public face. A feature that is handed a Tokenizer gets the Engine behind it
from `engine_of`, and asks that. Only this folder reads the layout of a plan, calls the encoder and
words the kernel's failures, so a change to any of those stays here.
"""

from tokenry.compile.plan import Switches as Switches
from tokenry.engine.core import Engine as Engine
from tokenry.engine.core import Rows as Rows
from tokenry.engine.core import Spans as Spans
from tokenry.engine.core import Special as Special
from tokenry.engine.core import Unit as Unit
from tokenry.engine.core import engine_of as engine_of
