"""Edits a tokenizer. Each edit makes a new one, and leaves the original as it was.

There are three edits. Each turns the original's Spec into another, and returns the `Edit` of
`result`, which also says how the old IDs relate to the new.

- `adding` has `add_tokens`. Words go through `words/`, and special tokens, roles and templates
  through `settings`.
- `extending` has `extend`, which learns more tokens from a corpus.
- `pruning` has `prune`, which removes tokens, or has `residues` stop the model from giving some.

They share `vocabulary` (to grow or renumber a Spec), `trees` (which tokens form which), `usage`
(how often a corpus uses each token) and `scoring`. Afterwards, `effect` measures what an edit does
to text, and `models/` fits a language model to the new IDs.
"""
