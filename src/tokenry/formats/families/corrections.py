"""The faults that published files are known to have, each with its reason and source.

The rows of `table` say which families have them.
"""

from tokenry.formats.families.rows import Insert, Lower, Resplit

_OLD_CLASSES = "transformers 4's update_post_processor; llama.cpp's gguf/vocab.py"

# In transformers 4, some classes rebuilt their template from these flags on every load. So their
# publishers never noticed that tokenizer.json inserts nothing.
FLAGGED_ENDS = (
    Insert(
        role="bos",
        flag="add_bos_token",
        reason="The config asks for BOS, which this class inserted until transformers 5.",
        source=_OLD_CLASSES,
    ),
    Insert(
        role="eos",
        flag="add_eos_token",
        reason="The config asks for EOS, which this class appended until transformers 5.",
        source=_OLD_CLASSES,
    ),
)
DEEPSEEK_BOS = Insert(
    role="bos",
    flag="add_bos_token",
    any_class=True,
    reason="DeepSeek's texts start with BOS, as the config says.",
    source="DeepSeek-R1 issue 151; llama.cpp's gguf/vocab.py",
)
GEMMA_4_BOS = Insert(
    role="bos",
    flag="add_bos_token",
    default=True,
    any_class=True,
    reason="Gemma 4's texts start with BOS, which early copies of its tokenizer.json leave out.",
    source="llama.cpp's conversion/gemma.py and llama-vocab.cpp",
)
TEKKEN_SPLIT = Resplit(
    stale="llama3",
    right="tekken",
    flag="fix_mistral_regex",
    default=True,
    any_class=True,
    stated_in="tekken.json",
    landmarks=(1256, "ĠĠ Ġt er in ĠĠĠĠ Ġa en on es Ġs Ġd ĊĊ"),
    reason="An old converter gave Mistral's vocabulary Llama 3's pattern in place of its own.",
    source="transformers' _patch_mistral_regex and pull request 42299",
)
QWEN_35_SPLIT = Resplit(
    stale="qwen2",
    right="qwen35",
    default=True,
    any_class=True,
    stated_as="pretokenize_regex",
    reason="Since Qwen 3.5, combining marks count as letters. Older tools save Qwen 2's pattern.",
    source="transformers' tokenization_auto.py and tokenization_qwen3_5.py",
)
SIGLIP_2_CASE = Lower(
    flag="do_lower_case",
    default=True,
    any_class=True,
    reason="SigLIP 2 was trained on lower-cased text, and its files have Gemma's steps.",
    source="transformers' tokenization_siglip2.py",
)
