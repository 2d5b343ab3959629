"""The plug-in for vLLM, which `--tokenizer-mode tokenry` chooses.

vLLM calls `register` in each of its processes, through an entry point. That records two names and
no more, so nothing else is imported or changed until the mode is chosen. `tokenizer` loads the
drop-in for transformers as vLLM wants it, and `renderer` sends chat requests to tokenry's chat.
"""

_MODE = "tokenry"


def register() -> None:
    """Tell vLLM where the mode's tokenizer and renderer are."""
    from vllm.renderers.registry import RENDERER_REGISTRY
    from vllm.tokenizers.registry import TokenizerRegistry

    if _MODE not in TokenizerRegistry.tokenizers:
        TokenizerRegistry.register(_MODE, f"{__name__}.tokenizer", "Loader")
        RENDERER_REGISTRY.register(_MODE, f"{__name__}.renderer", "Renderer")
