"""Regular expressions, against ONNX Runtime's RE2."""

import random

import numpy as np
import pytest

import heft
from helpers import make_model, node, run_heft, run_onnxruntime


def matches(run, pattern, subjects):
    feeds = {"x": np.array(subjects, object)}
    model = make_model([node("RegexFullMatch", ["x"], ["y"], pattern=pattern)], feeds)
    return dict(zip(subjects, run(model, feeds)[0].tolist(), strict=True))


def assert_matches_as_re2(pattern, subjects):
    expected = matches(run_onnxruntime, pattern, subjects)
    assert matches(run_heft, pattern, subjects) == expected, pattern
    return sum(expected.values())


@pytest.mark.parametrize(
    ("pattern", "subjects"),
    [
        ("", ["", "a"]),
        ("a|abc", ["a", "ab", "abc"]),
        ("a$\n?", ["a", "a\n"]),
        ("(?m)a$\n^b?", ["a\n", "a\nb", "ab"]),
        (r"\s|[\S]x|\vy", [" ", "\v", "\vx", " x", "\vy", "\ny"]),
        (r"\p{Han}+|\p{^Greek}x", ["漢字", "漢。", "λx", "ax"]),
        (r"(?i:\p{Lu})\p{Lu}", ["éÉ", "Éé", "1É"]),
        (r"\Qa.b\E+\Q(", ["a.bb(", "axb("]),
        (r"\101\0601\12+", ["A01\n\n", "A0"]),
        (r"a{,2}b{01}{", ["a{,2}b{01}{", "ab{"]),
        (r"[]\d-z][:a:][[.]", ["-:.", "]a[", "y:.", "z:["]),
        (r"(?P<1st>a)(?<second>b)^*", ["ab", "a"]),
        ("(?:a?){1000}b", ["aab", "aa"]),
        ("(" * 500 + "a" + ")" * 500, ["a", "b"]),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_syntax_is_re2s(pattern, subjects):
    assert 0 < assert_matches_as_re2(pattern, subjects) < len(subjects)


ATOMS = (
    r"a b é A . \. \w \W \d \s \S \n \x61 \x{e9} \pL \PL \p{Latin} [ab] [^a] [a-é] [\s1] [^\S\n]"
)
ATOMS += r" [[:alpha:]] [^[:space:]b] \Qa.\E ^ $ \A \z \b \B"
REPEATS = ["", "", "", "*", "+", "?", "*?", "+?", "??", "{2}", "{0}", "{0,}", "{2,}", "{1,3}?"]
OPENINGS = ["(", "(?:", "(?i:", "(?s:", "(?m:", "(?U:", "((?im)", "(?-i:"]


def random_pattern(rng, depth):
    def item():
        if depth > 0 and rng.random() < 0.4:
            return rng.choice(OPENINGS) + random_pattern(rng, depth - 1) + ")"
        return rng.choice(ATOMS.split())

    def branch():
        return "".join(item() + rng.choice(REPEATS) for _ in range(rng.randint(0, 3)))

    return "|".join(branch() for _ in range(rng.randint(1, 2)))


def test_random_patterns():
    rng = random.Random(0)
    subjects = ["".join(rng.choices("aaabéÉA1. \n\v", k=rng.randint(0, 5))) for _ in range(200)]
    matched = [assert_matches_as_re2(random_pattern(rng, 2), subjects) for _ in range(400)]
    assert sum(count > 1 for count in matched) > 200


@pytest.mark.parametrize(
    "pattern",
    [r"(\w+\s?)*", r"(a|aa|\s)+", r"(a+ ?)+", r"([a-z]{2,} ?)*", r"(\pL+?\s*)*", r"((a*)* *)*"],
)
def test_nested_repetition_takes_long_strings(pattern):
    """Backtracking would never finish these, and nor would a state for each count of letters."""
    word, sentence = "a" * 200_000, "aaaa aaaaaaa " * 15_000
    results = matches(run_heft, pattern, [word, word + "!", sentence, sentence + "!"])
    assert list(results.values()) == [True, False, True, False]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("(a", "missing closing parenthesis"),
        ("[a", "missing terminating ]"),
        ("a\\", "at end of pattern"),
        (r"(a)\1", "non-existent subpattern"),
        (r"\p{Nonsense}", "unknown property"),
    ],
)
def test_bad_patterns_are_refused(pattern, message):
    with pytest.raises(heft.Error, match=f"the pattern .* is invalid: .*{message}"):
        matches(run_heft, pattern, ["a"])
