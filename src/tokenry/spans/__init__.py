"""x"""

IGNORE = -100
"""The label that PyTorch's cross-entropy leaves out."""
