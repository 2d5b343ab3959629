"""Trains tokenizers. The corpus is reduced to counted words, and each algorithm works on those.

A result depends on the text and the options alone: not on the run, the threads or the order.
"""

from tokenry.training.trainer import Trainer as Trainer
