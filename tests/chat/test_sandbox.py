"""A template cannot reach Python's internals, run without end or fill memory."""

import json
import subprocess
import sys

import pytest

from tests.chat.support import TOOLS, bytewise, call, reply, result, templates, user
from tokenry import FormatError, TokenryError
from tokenry.chat.sandbox import limits

HELLO = [user("Hello")]


@pytest.mark.parametrize(
    "expression",
    [
        "''.__class__.__mro__",
        "messages[0].content._labels.hex()",
        "messages[0].content['_labels'].hex()",
        "(messages[0].content | attr('_labels')).hex()",
        "raise_exception.__globals__.keys()",
        "cycler.next.__globals__.keys()",
        "namespace.mro()",
        "namespace(__html__=1)",
        "namespace()._Namespace__attrs.keys()",
        "'{0.__class__.__name__}'.format(messages)",
        "(messages | map('string')).gi_frame.f_back",
        "messages.append(1)",
        "dict.update(messages[0], a=1)",
        "dict['pop'](messages[0], 'role')",
        "'a'.encode()",
        "picture.write('x')",
        "[1] | map('hook close') | list",
    ],
)
def test_internals_are_out_of_reach(expression):
    class Picture:
        def write(self, path):
            return path

    with pytest.raises(TokenryError):
        bytewise().chat(
            HELLO, template="{{ " + expression + " }}", picture=Picture(), allow_loss=True
        )


@pytest.mark.parametrize(
    "tag",
    [
        "include 'a'",
        "extends 'a'",
        "import 'a' as b",
        "from 'a' import b",
        "block a scoped %}{% endblock",
    ],
)
def test_no_file_can_be_included(tag):
    with pytest.raises(FormatError, match="line 1 has a tag for templates of several files"):
        bytewise().chat(HELLO, template="{% " + tag + " %}")


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ("{{a}}" * 32_000, "tags come to .* 32,000"),
        ("{{" + "[" * 40 + "1," * 15_000 + "]" * 40 + "}}", "depths .* 500,000"),
        ("".join(f"{{%if v{i}%}}{{%endif%}}" for i in range(2001)), "names .* 4,000,000"),
    ],
    ids=["wide", "deep", "branching"],
)
def test_a_template_that_is_slow_to_compile_is_refused(template, words):
    with pytest.raises(FormatError, match=words):
        bytewise().chat(HELLO, template=template, allow_loss=True)


BIG = "{% set big = 'a' * 1000000 %}{% set ns = namespace(v=big) %}"
LOOP = "{% for i in range(99999) %}"


@pytest.mark.parametrize(
    "template",
    [
        LOOP * 3 + "{% endfor %}" * 3,
        "{% macro f(n) %}{% if n %}{% set a = f(n - 1) %}{% set b = f(n - 1) %}{% endif %}"
        "{% endmacro %}{{ f(60) }}",
        "{% for i in range(9) recursive %}{{ loop(range(9)) if loop.depth < 30 }}{% endfor %}",
        BIG + "{% for i in range(9999) if 'ab' in big %}{% endfor %}",
        BIG + "{{ (['ab'] * 9999) | select('in', big) | list }}",
        BIG + "{% for i in range(9999) if 'ab' is in big %}{% endfor %}",
    ],
)
def test_a_template_cannot_run_without_end(template, monkeypatch):
    monkeypatch.setattr(limits, "BASE_SECONDS", 0.05)
    with pytest.raises(FormatError, match="seconds"):
        bytewise().chat(HELLO, template=template, allow_loss=True)


def doubling(first, step):
    return f"{{% set ns.v = {first} %}}{LOOP}{{% set ns.v = {step} %}}{{% endfor %}}{{{{ ns.v }}}}"


GREEDY = [
    *(
        "{{ " + expression + " }}"
        for expression in [
            "'a' * 10**10",
            "10**10 * [0]",
            "9 ** (9 ** 9)",
            "range(10**9) | list",
            "'a' | center(10**10)",
            "'a'.ljust(10**10)",
            "'a'.zfill(10**10)",
            "'\t'.expandtabs(2 * 10**9)",
            "('\n' * 99999) | indent(big, blank=true)",
            "'a\nb' | indent(10**10)",
            "big.replace('a', big)",
            "big | replace('', big)",
            "(big | safe).replace('a', big)",
            "big.join(big)",
            "(big | safe).join(big)",
            "range(99999) | join(big)",
            "range(99999) | map(attribute='x', default=big) | list",
            "big.translate({97: big})",
            "'%2000000000d' % 1",
            "'%2000000000d' is odd",
            "0x" + "f" * 9999,
            "'%*d' % (2 * 10**9, 1)",
            "'%.2000000000f' | format(1)",
            "('%(k)s' * 99999) % {'k': big}",
            "'{:2000000000}'.format(1)",
            "'{:{}{}}'.format(1, 20000, '00000')",
            "('{0}' * 99999).format(big)",
            "[1] | batch(10**10, 0) | list",
            "[1] | slice(10**10) | list",
            "1 | round(10**10, 'ceil')",
            "[[1]] | tojson(indent=10**10)",
            "range(9999) | list | tojson(indent=big)",
            "range(9999) | list | tojson(separators=(big, big))",
            "big | wordwrap(1, wrapstring=big)",
            "dict.fromkeys(range(99999), big)",
            "[big.strip] * 99999",
            "big.rfind(big[:300000] + 'b' + big[:300000])",
            "strftime_now('%200Y' * 99999)",
        ]
    ),
    doubling("'a'", "ns.v + ns.v"),
    doubling("'a'", "ns.v ~ ns.v"),
    doubling("'\"'", "ns.v | tojson"),
    doubling("[0]", "ns.v + ns.v"),
    doubling("[0]", "[ns.v, ns.v]"),
    doubling("0", "(ns.v, ns.v)"),
    doubling("0", "{1: ns.v, 2: ns.v}"),
    doubling("0", "dict(a=ns.v, b=ns.v)"),
    doubling("3", "ns.v * ns.v"),
    doubling("[0]", "ns.v | select"),
    doubling("0", "namespace(last=ns.v, text=big ~ i)"),
    doubling("0", "namespace(last=ns.v, text=big[i:])"),
    LOOP + "{{ big }}{% endfor %}",
    "{% set v %}" + LOOP + "{{ big }}{% endfor %}{% endset %}",
    "{% macro f() %}{{ varargs | length }}{{ f(varargs, varargs) }}{% endmacro %}{{ f() }}",
    "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
    "{{ " + "(" * 9999 + "1" + ")" * 9999 + " }}",
    "{% if 0 %}" + "{% elif 0 %}" * 7000 + "{% endif %}",
    "a" * limits.MAX_SOURCE,
]

UNDER_A_CAP = """
import json, resource, sys
from tests.chat.support import bytewise, user
tok = bytewise()
tok.chat([user("")], template="{{ 1 }}")
if sys.platform == "linux":
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (200 << 20),) * 2)
for template in json.load(sys.stdin):
    try:
        print(len(tok.chat([user("Hello")], template=template, allow_loss=True)))
    except Exception as error:
        print(type(error).__name__, error)
"""


def test_a_template_cannot_fill_memory(pytestconfig):
    done = subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP],
        input=json.dumps([BIG + template for template in GREEDY]),
        cwd=pytestconfig.rootpath,
        capture_output=True,
        text=True,
        timeout=60,
        check=True,
    )
    outcomes = zip(GREEDY, done.stdout.splitlines(), strict=True)
    unstopped = [
        (template[:80], line)
        for template, line in outcomes
        if not line.startswith("FormatError") or "seconds" in line
    ]
    assert unstopped == []


def test_limits_grow_with_the_conversation():
    long = [user("word " * 500_000), reply("A")]
    assert len(bytewise().chat(long, template=templates()["Qwen-Qwen3-0.6B"])) > 2_500_000
    # This template copies all that it has written at every message.
    many = [user("Q" * 300), call({"a": 1}), result("R"), reply("A")] * 120
    assert sum(bytewise().chat(many, tools=TOOLS, template=templates()["Reka-Edge"]).assistant_mask)
