"""The table of model families. `rows.Family` explains its columns."""

from dataclasses import replace

from tokenry import spec as s
from tokenry.base.alphabet import MARKER
from tokenry.formats.families import corrections, language_codes
from tokenry.formats.families.rows import Family, Languages, Pipeline, Segmenter, When
from tokenry.spec.patterns import PATTERNS

_END = "<|endoftext|>"
_BERT = {"unk": "[UNK]", "sep": "[SEP]", "pad": "[PAD]", "cls": "[CLS]", "mask": "[MASK]"}
_GPT2 = {"bos": _END, "eos": _END, "unk": _END}
_QWEN = {"eos": _END, "unk": _END, "pad": _END}
_LLAMA = {"bos": "<s>", "eos": "</s>", "unk": "<unk>"}
_T5 = {"eos": "</s>", "unk": "<unk>", "pad": "<pad>"}
_GEMMA = {"bos": "<bos>", "eos": "<eos>", "unk": "<unk>", "pad": "<pad>", "mask": "<mask>"}
_ROBERTA = {**_LLAMA, "sep": "</s>", "pad": "<pad>", "cls": "<s>", "mask": "<mask>"}
_DEBERTA = {"bos": "[CLS]", "eos": "[SEP]", **_BERT}

_LIKE_BERT = ("cls A sep", "cls A sep | B sep")
_LIKE_ROBERTA = ("cls A sep", "cls A sep sep B sep")
_LIKE_T5 = ("A eos", "A eos B eos")
_LIKE_LLAMA = ("bos A", "bos A | bos B")
_LANGUAGE_FIRST = ("language A eos", "language A B eos")
_LANGUAGE_LAST = ("A eos language", "A B eos language")

_CLIP_PATTERN = (
    r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"
)
_MBART_CODE = "[a-z]{2,3}_[A-Z]{2}"
_PREFIX = "add_prefix_space"
_NFC, _CHARSMAP, _TRIM = s.UnicodeForm("NFC"), s.Precompiled(b""), s.Strip(left=False)
_SPACE, _SPACES = s.Pattern(" ", "literal"), s.Pattern(" {2,}")
_WORDS = (s.WhitespaceSplit(), s.Metaspace())

_WORDPIECE = Pipeline(
    s.WordPiece, (s.BertNormalizer(),), (s.BertPreTokenizer(),), sets_template=True
)
_BYTE_LEVEL = Pipeline(s.BPE, (), (s.ByteLevel(),), _PREFIX)
_UNIGRAM = Pipeline(s.Unigram, (_CHARSMAP,), _WORDS, _PREFIX, sets_template=True)
_LLAMA_STEPS = Pipeline(
    s.BPE, (), (s.Metaspace(MARKER, "first", split=False),), f"{_PREFIX} legacy", byte_fallback=True
)
_GEMMA_STEPS = Pipeline(
    s.BPE,
    (s.Replace(_SPACE, MARKER),),
    (s.Split(_SPACE, "merged_with_previous"),),
    byte_fallback=True,
)


def _qwen_steps(pattern: str) -> Pipeline:
    split = s.Split(s.Pattern(PATTERNS[pattern]))
    return Pipeline(s.BPE, (_NFC,), (split, s.ByteLevel(use_regex=False)), _PREFIX)


BERT = Family(
    "bert",
    "Bert DistilBert Electra MobileBert ConvBert SqueezeBert LayoutLM Lxmert DPRQuestionEncoder "
    "DPRContextEncoder",
    "bert distilbert electra mobilebert convbert squeezebert layoutlm lxmert dpr ernie nezha "
    "megatron-bert nomic_bert align bark blip bros chinese_clip flava git grounding-dino vilt "
    "visual_bert mm-grounding-dino qdqbert realm retribert tvp",
    _BERT,
    "wordpiece",
    *_LIKE_BERT,
    pipeline=_WORDPIECE,
)
GPT2 = Family(
    "gpt2",
    "GPT2 CodeGen",
    "gpt2 gpt_neo gptj gpt_bigcode codegen opt phi starcoder2 blip-2 dbrx emu3 jais2 "
    "hyperclovax_vision_v2 instructblip instructblipvideo",
    _GPT2,
    "merges",
    pipeline=_BYTE_LEVEL,
)
MARIAN = Family(
    "marian",
    "Marian",
    "marian",
    _T5,
    "sentencepiece",
    "A eos",
    "A B eos",
    adjustment="listed_ids",
    writes_json=False,
)

FAMILIES = (
    # WordPiece
    BERT,
    Family(
        "mpnet",
        "MPNet",
        "mpnet",
        {**_ROBERTA, "unk": "[UNK]"},
        "wordpiece",
        *_LIKE_ROBERTA,
        pipeline=_WORDPIECE,
        trims_offsets=True,
    ),
    # Byte-level BPE
    GPT2,
    Family(
        "roberta",
        "Roberta Bart Longformer LED Mvp",
        "roberta bart longformer led mvp bridgetower clap data2vec-text ibert lilt mra "
        "roberta-prelayernorm florence2 mega",
        _ROBERTA,
        "merges",
        *_LIKE_ROBERTA,
        pipeline=replace(_BYTE_LEVEL, sets_template=True),
        lstrip="mask",
        trims_offsets=True,
    ),
    Family(
        "deberta",
        "Deberta",
        "deberta",
        _DEBERTA,
        "merges",
        *_LIKE_BERT,
        pipeline=replace(_BYTE_LEVEL, sets_template=True),
    ),
    Family(
        "qwen2",
        "Qwen2",
        "qwen2 qwen2_moe qwen2_vl qwen2_5_vl qwen2_5_omni qwen2_audio qwen3 qwen3_moe qwen3_next "
        "qwen3_vl qwen3_vl_moe qwen3_omni_moe qwen3_asr audioflamingo3 colqwen2 cosmos3_omni "
        "dots3_note fun_asr_nano hunyuan_vl internvl lighton_ocr llava_onevision1_5 "
        "moss_transcribe_diarize ovis2 qianfan_ocr vibevoice",
        _QWEN,
        "merges",
        pipeline=_qwen_steps("qwen2"),
    ),
    Family(
        "qwen3.5",
        "Qwen3_5",
        "qwen3_5 qwen3_5_text qwen3_5_moe qwen3_5_moe_text qwen4 qwen4_text qwen4_moe "
        "qwen4_moe_text qwen4_exp qwen4_exp_text",
        _QWEN,
        "merges",
        pipeline=replace(_qwen_steps("qwen35"), needs_json=True),
        corrections=(corrections.QWEN_35_SPLIT,),
    ),
    Family(
        "clip",
        "CLIP",
        "clip clipseg groupvit owlvit owlv2 xclip aimv2 omdet-turbo oneformer sam3 sam3_video",
        {"bos": "<|startoftext|>", **_QWEN},
        "merges",
        "bos A eos",
        "bos A eos eos B eos",
        pipeline=Pipeline(
            s.BPE,
            (_NFC, s.Replace(s.Pattern(r"\s+"), " "), s.Lowercase()),
            (s.Split(s.Pattern(_CLIP_PATTERN), "removed", invert=True), s.ByteLevel()),
            sets_template=True,
        ),
        suffix="</w>",
    ),
    Family("whisper", "Whisper", "whisper", _GPT2),
    Family(
        "gpt-neox",
        "GPTNeoX",
        "gpt_neox mpt olmo olmoe mamba mamba2 falcon_mamba rwkv xlstm",
        {**_GPT2, "pad": "<|padding|>"},
        pipeline=replace(_BYTE_LEVEL, normalizers=(_NFC,), sets_template=True),
        corrections=corrections.FLAGGED_ENDS,
    ),
    Family(
        "cohere",
        "Cohere",
        "cohere cohere2 aya_vision",
        {
            **{role: f"<{role.upper()}>" for role in ("unk", "pad", "cls", "sep")},
            "bos": "<BOS_TOKEN>",
            "eos": "<|END_OF_TURN_TOKEN|>",
            "mask": "<MASK_TOKEN>",
        },
        padding_side="left",
        pipeline=Pipeline(s.BPE, (_NFC,), (s.Digits(individual=True), s.ByteLevel()), _PREFIX),
        corrections=corrections.FLAGGED_ENDS,
    ),
    Family(
        "kimi",
        "TikToken",
        "kimi_k2 kimi_k25 kimi_k3 kimi_linear kimi_vl",
        vocabulary="ranks",
        rank_file="tiktoken.model",
        pattern="kimi",
        reserved=256,
        writes_json=False,
        source="tokenization_kimi.py, in each of Moonshot's repositories",
    ),
    # SentencePiece
    Family(
        "t5",
        "T5 MT5",
        "t5 mt5 longt5 switch_transformers musicgen musicgen_melody",
        _T5,
        "sentencepiece",
        *_LIKE_T5,
        pipeline=replace(_UNIGRAM, settings=""),
        adjustment="sentinels",
    ),
    Family(
        "xlm-roberta",
        "XLMRoberta",
        "xlm-roberta xlm-roberta-xl xmod gte jina_embeddings_v3 metaclip_2",
        _ROBERTA,
        "sentencepiece",
        *_LIKE_ROBERTA,
        pipeline=_UNIGRAM,
        adjustment="fairseq_ids",
    ),
    Family(
        "llama",
        "Llama",
        "llama mistral mixtral idefics idefics2",
        _LLAMA,
        "sentencepiece",
        *_LIKE_LLAMA,
        "left",
        _LLAMA_STEPS,
        adjustment="optional_prefix",
        corrections=corrections.FLAGGED_ENDS,
    ),
    Family(
        "code-llama",
        "CodeLlama",
        "code_llama",
        _LLAMA,
        None,
        *_LIKE_LLAMA,
        "left",
        replace(_LLAMA_STEPS, settings=_PREFIX, sets_template=True),
        corrections=corrections.FLAGGED_ENDS,
    ),
    Family(
        "gemma",
        "Gemma",
        "gemma gemma2 gemma3 gemma3_text gemma3n gemma3n_text recurrent_gemma diffusion_gemma "
        "shieldgemma2 t5gemma zaya",
        _GEMMA,
        "sentencepiece",
        *_LIKE_LLAMA,
        "left",
        _GEMMA_STEPS,
        corrections=corrections.FLAGGED_ENDS,
    ),
    Family(
        "siglip2",
        "Siglip2",
        "siglip2",
        _GEMMA,
        padding_side="left",
        pipeline=replace(_GEMMA_STEPS, normalizers=(s.Lowercase(), s.Replace(_SPACE, MARKER))),
        corrections=(corrections.SIGLIP_2_CASE,),
    ),
    Family(
        "deberta-v2",
        "DebertaV2",
        "deberta-v2",
        _DEBERTA,
        "sentencepiece",
        *_LIKE_BERT,
        adjustment="mask_last",
    ),
    Family(
        "albert",
        "Albert",
        "albert yoso",
        {**_DEBERTA, "unk": "<unk>", "pad": "<pad>"},
        None,
        *_LIKE_BERT,
        pipeline=replace(
            _UNIGRAM,
            sets_template=False,
            normalizers=(
                *(s.Replace(s.Pattern(quotes, "literal"), '"') for quotes in ("``", "''")),
                When(s.UnicodeForm("NFKD"), "keep_accents", False, default=False),
                When(s.StripAccents(), "keep_accents", False, default=False),
                When(s.Lowercase(), "do_lower_case", True, default=True),
                _CHARSMAP,
            ),
        ),
    ),
    Family(
        "camembert",
        "Camembert",
        "camembert",
        _ROBERTA,
        None,
        *_LIKE_ROBERTA,
        pipeline=_UNIGRAM,
    ),
    Family(
        "xlnet", "XLNet", "xlnet", {**_ROBERTA, "sep": "<sep>", "cls": "<cls>"}, padding_side="left"
    ),
    # Translation
    MARIAN,
    Family(
        "m2m100",
        "M2M100",
        "m2m_100",
        {**_LLAMA, "sep": "</s>", "pad": "<pad>"},
        "sentencepiece",
        *_LANGUAGE_FIRST,
        adjustment="listed_ids",
        languages=Languages(
            "__[a-z]{2,3}__",
            "en",
            {"m2m100": language_codes.M2M_100, "wmt21": language_codes.WMT_21},
            spelling="__{}__",
        ),
        writes_json=False,
    ),
    Family(
        "nllb",
        "Nllb",
        "nllb nllb-moe",
        _ROBERTA,
        "sentencepiece",
        *_LANGUAGE_FIRST,
        pipeline=Pipeline(
            s.BPE, (_CHARSMAP, s.Replace(_SPACES, " ")), (s.Metaspace(),), sets_template=True
        ),
        adjustment="fairseq_ids",
        languages=Languages("[a-z]{2,3}_[A-Z][a-z]{3}", "eng_Latn", legacy=_LANGUAGE_LAST),
    ),
    Family(
        "mbart",
        "MBart",
        "mbart",
        _ROBERTA,
        "sentencepiece",
        *_LANGUAGE_LAST,
        pipeline=Pipeline(
            s.Unigram, (_CHARSMAP, _TRIM, s.Replace(_SPACES, MARKER)), _WORDS, sets_template=True
        ),
        adjustment="fairseq_ids",
        languages=Languages(_MBART_CODE, "en_XX", {"mbart": language_codes.MBART}),
    ),
    Family(
        "mbart-50",
        "MBart50",
        "mbart50",
        {role: token for role, token in _ROBERTA.items() if role != "bos"},
        "sentencepiece",
        *_LANGUAGE_FIRST,
        pipeline=Pipeline(
            s.Unigram,
            (_CHARSMAP, _TRIM, s.Replace(_SPACES, " ")),
            (s.Metaspace(),),
            sets_template=True,
        ),
        adjustment="fairseq_ids",
        languages=Languages(_MBART_CODE, "en_XX", {"mbart50": language_codes.MBART_50}),
    ),
    # Bytes
    Family(
        "byt5",
        "ByT5",
        "byt5",
        _T5,
        "bytes",
        *_LIKE_T5,
        lstrip="pad eos unk",
        rstrip="pad eos unk",
        leading="pad eos unk",
        sentinels=125,
        writes_json=False,
    ),
    Family(
        "perceiver",
        "Perceiver",
        "perceiver",
        {role: f"[{role.upper()}]" for role in ("pad", "bos", "eos", "mask", "cls", "sep")},
        "bytes",
        "cls A sep",
        "cls A sep B sep",
        leading="pad bos eos mask cls sep",
        writes_json=False,
    ),
    # Models that borrow another family's class, and differ from it in a correction.
    Family(
        "tekken",
        "",
        "mistral mistral3 mistral4 ministral ministral3 pixtral voxtral",
        corrections=(corrections.TEKKEN_SPLIT,),
    ),
    Family(
        "deepseek",
        "",
        "deepseek deepseek_v2 deepseek_v3 deepseek_v32 deepseek_v4",
        corrections=(corrections.DEEPSEEK_BOS,),
    ),
    Family(
        "gemma4",
        "",
        "gemma4 gemma4_text gemma4_unified gemma4_unified_text",
        corrections=(corrections.GEMMA_4_BOS,),
    ),
    # SigLIP 2 at a fixed resolution has the first SigLIP's model type, so only its flag tells it.
    Family(
        "siglip",
        "Siglip",
        "siglip",
        writes_json=False,
        corrections=(replace(corrections.SIGLIP_2_CASE, default=False),),
    ),
    # Classes that hand the text to another program first.
    Family(
        "bert-japanese",
        "BertJapanese",
        "bert-japanese",
        _BERT,
        "wordpiece",
        *_LIKE_BERT,
        segmenter=Segmenter(
            "a word segmenter such as MeCab", "fugashi ipadic unidic-lite", "do_word_tokenize"
        ),
    ),
    Family(
        "jieba",
        "RoFormer Cpm CpmAnt",
        "roformer cpm cpmant",
        segmenter=Segmenter("Jieba", "rjieba"),
    ),
    Family(
        "moses",
        "XLM Flaubert FSMT BioGpt",
        "xlm flaubert fsmt biogpt",
        segmenter=Segmenter("the Moses tokenizer", "sacremoses"),
    ),
    Family(
        "phonemes",
        "Wav2Vec2PhonemeCTC FastSpeech2Conformer",
        "wav2vec2_phoneme fastspeech2_conformer",
        segmenter=Segmenter("a converter to phonemes", "phonemizer g2p-en"),
    ),
    # Other classes that are written in Python, so that no advice may send their users for a file.
    Family(
        "python",
        "Bartpho BertGeneration Bertweet BlenderbotSmall Canine Clvp CTRL Dia Esm GPTNeoXJapanese "
        "GPTSw3 Mgpstr MyT5 Phobert PLBart ProphetNet RoCBert Speech2Text SpeechT5 Tapas Vits "
        "Wav2Vec2CTC",
        "bartpho bert-generation bertweet blenderbot-small canine clvp ctrl dia esm "
        "gpt_neox_japanese gpt-sw3 mgp-str myt5 phobert plbart prophetnet roc_bert speech_to_text "
        "speecht5 tapas vits wav2vec2 hubert",
        writes_json=False,
    ),
)
