"""Trains tokenizers. The corpus is reduced to counted words, and each algorithm works on those.

A result depends on the text and the options alone: not on the run, the threads or the order of the
documents.

`trainer` holds `train`, and takes a run through three steps:

1. Design. `options` checks what was asked. `design` turns that into a Spec that lacks only its
   model, with steps from `pipeline` and special tokens from `specials`.
2. Read. `reading` passes over the corpus once. `words` counts what the Spec's steps leave of it,
   and `sample` keeps some running text for the algorithms that join words.
3. Fit. `bpe` (with WordPiece), `unigram`, `boundless`, `superbpe` or `baselines` learns the model.
   Those that merge pairs share the loop in `merging`.

In this folder a word is what the pre-tokenizers hand to the model, such as " hugs".
"""

from tokenry.training.trainer import SmallCorpusWarning as SmallCorpusWarning, Trainer as Trainer
