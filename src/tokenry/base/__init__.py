"""What every other folder may use: errors, checks of options, and safe reading and writing.

Nothing here imports from the rest of tokenry. `files` writes every result, through a hidden file
that `drafts` names, after `guard` has made sure that it replaces no input.
"""
