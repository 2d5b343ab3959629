"""Why a prompt cache misses: what two prompts share, and the cause of their first difference."""
