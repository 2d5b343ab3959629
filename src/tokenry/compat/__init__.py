"""Stand-ins for tiktoken and for transformers' tokenizers. Each is imported by its name.

A program changes one import and runs on tokenry's kernel. So the public names, the defaults and the
types of errors here are the other library's, even where tokenry's own differ. `errors` has the
error classes that both need. `vllm` is the plug-in through which vLLM loads the second.
"""

__all__ = ["tiktoken", "transformers"]
