"""Where transformers' AutoTokenizer does not take the class that a folder declares.

The source is its tokenization_auto.py, to which a test holds these lists.
"""

GENERIC_TYPES = (
    "EvollaModel arctic aria beam bigbird_pegasus canary chatlm cohere_asr ernie4_5 ernie4_5_moe "
    "flex_olmo fuyu glm glm4 glm4_moe glm4_moe_lite glm4v glm4v_moe glm_image glmasr got_ocr2 "
    "gpt_bigcode gradium_phonon_tts granite granitemoe granitemoehybrid granitemoeshared "
    "h2ovl_chat hyperclovax hyperclovax_vlm internlm2 internlm3 iquestcoder jamba kimi_k25 "
    "kimi_linear kosmos-2 llava llava_next mimo_v2_flash minicpm3 minicpm_ocr minicpmv "
    "minicpmv4_6 minicpmv4_7 minimax_m2 modernbert modernbert-decoder molmo molmo2 nemo_speechlm "
    "nemotron nvfp4 nystromformer olmo2 olmo3 olmo_hybrid omniasr opencua openvla paddleocr_vl "
    "pegasus_x persimmon phi3 phi3_v phimoe pix2struct pocket_tts smolvlm stablelm step3_vl umt5 "
    "vipllava xlm-roberta-xl"
)
"""Model types whose tokenizer.json it loads as it is."""

MISTRAL_TYPES = (
    "ministral ministral3 mistral mistral3 mistral_large4 mixtral pixtral voxtral voxtral_realtime"
)
"""These too, but if there is a tekken.json it hands that to mistral-common."""

CLASSLESS_TYPES = "llama longt5 qwen4_exp_text"
"""These too, but only if the folder declares no class."""

FORCED_TYPES = "hyperclovax_vision_v2 qwen2 qwen3_5 qwen3_5_moe qwen3_5_moe_text qwen4_exp siglip2"
"""Model types that get their own class."""

GENERIC_NAMES = (
    "deepseek-ai/deepseek-r1-distill-llama-* deepseek-ai/deepseek-coder-* "
    "allenai/dolma2-tokenizer google/umt5-small naver-clova-ix/donut-* salesforce/blip2-opt-* "
    "salesforce/blip2-flan-t5-* salesforce/instructblip-flan-t5-* stepfun-ai/step-3.7-*"
)
"""Patterns for the hub IDs whose tokenizer.json it loads as it is."""

FIXED_TYPES = "mistral mistral3 voxtral ministral pixtral"
"""Model types for which it heeds `fix_mistral_regex`, unless transformers 5 saved the model."""
