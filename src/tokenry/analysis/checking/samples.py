"""Short texts of the kinds that users write and tokenizers mishandle.

The keys of both tables appear in findings, as the names of what was changed or is unknown.
"""

PLAIN = "the unbelievably quick results of retokenization"

# Each differs from plain lower-case English in the one way that its name says.
BY_FEATURE = {
    "letter case": ["Hello World"],
    "accents": ["café olé"],
    "line breaks": ["one\ntwo", "one\n\ntwo", "one\r\ntwo"],
    "tabs": ["one\ttwo"],
    "runs of spaces": ["one   two"],
    "spaces at either end": [" one", "one "],
    "spaces beside punctuation": ["a.b(c)", "yes , no", "it 's"],
    "Unicode form": ["cafe\u0301"],
    "compatibility characters": ["x² ﬁ ½", "ａｂ", "one\u00a0two", "so…"],
    "invisible characters": ["one\u200btwo", "one\u200dtwo", "\ufeffone"],
    "control characters": ["one\x00two", "one\x1btwo"],
    "spaces between Chinese characters": ["中文"],
    "space markers": ["one▁two"],
}

# Common characters, which any tokenizer that is meant for such text should know.
BY_SCRIPT = {
    "English": "The quick brown fox jumps over the lazy dog. PACK MY BOX WITH FIVE DOZEN JUGS?",
    "digits": "0123456789",
    "code": "f(x) { return a[i] < b && c > ~d ^ e | g; } // `h` \\ @ # $ % * + = _ - \" '",
    "line breaks": "one\ntwo\tthree\r\n",
    "Latin with accents": "àçéñõößøåłčşğıệở",
    "Greek": "καλημέρα κόσμε",
    "Cyrillic": "привет мир",
    "Hebrew": "שלום עולם",
    "Arabic": "مرحبا بالعالم",
    "Devanagari": "नमस्ते दुनिया",
    "Thai": "สวัสดีชาวโลก",
    "Chinese": "你好世界",
    "Japanese": "こんにちは カタカナ",
    "Korean": "안녕하세요",
    "emoji": "😀 👍 🎉",
}

ALL = [PLAIN, *(text for texts in BY_FEATURE.values() for text in texts), *BY_SCRIPT.values()]
