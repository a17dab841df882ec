"""The operators on strings. Times include taking the strings from Python, and giving them back."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bench.harness.runtimes import Array
from bench.operators.recipe import Case, Setting, node, recipe

STRINGS = ("string",)


def sentences(ask: Setting) -> Array:
    words = ask.values(ask.pick(1, 1000), 20, low=0, high=30)
    return np.array([" ".join(row).capitalize() + "." for row in words], object)


def words(ask: Setting) -> Array:
    return ask.values(ask.pick(8, 10_000), low=0, high=30)


@recipe("StringConcat", STRINGS)
def concat(ask: Setting) -> Iterator[Case]:
    yield node(ask, "", words(ask), words(ask))
    yield node(ask, "suffix", words(ask), ask.values(1))


@recipe("StringSplit", STRINGS)
def split(ask: Setting) -> Iterator[Case]:
    yield node(ask, "spaces", sentences(ask), outputs=2)
    yield node(ask, "delimiter", sentences(ask), outputs=2, delimiter=" ")


@recipe("StringNormalizer", STRINGS)
def normalizer(ask: Setting) -> Iterator[Case]:
    settings: dict[str, Any] = {"locale": "C.UTF-8"}
    stop_words = [f"word{i}" for i in range(50)]
    yield node(ask, "lower", sentences(ask), case_change_action="LOWER", **settings)
    yield node(ask, "stop words", words(ask), stopwords=stop_words, **settings)


@recipe("RegexFullMatch", STRINGS)
def full_match(ask: Setting) -> Iterator[Case]:
    yield node(ask, "words", words(ask), pattern=r"(word|name)[1-5]\d{1,2}")
    yield node(ask, "sentences", sentences(ask), pattern=r".*word1\d\d .*\.")


@recipe("com.microsoft.Tokenizer", STRINGS)
def tokenizer(ask: Setting) -> Iterator[Case]:
    settings: dict[str, Any] = {"mark": 0, "mincharnum": 1, "pad_value": "#"}
    yield node(ask, "pattern", sentences(ask), tokenexp="[a-zA-Z0-9_]+", **settings)
    yield node(ask, "separators", sentences(ask), separators=[" ", r"\."], **settings)


@recipe("com.microsoft.MurmurHash3", ["string", "int32", "int64"])
def murmur_hash(ask: Setting) -> Iterator[Case]:
    yield node(ask, "", ask.values(*ask.cube), seed=7)


@recipe("TfIdfVectorizer", ["string", "int64"])
def tf_idf(ask: Setting) -> Iterator[Case]:
    tokens = ask.values(1000, 30, low=0, high=10)
    singles = np.unique(tokens).tolist()
    pairs = sorted({tuple(row[:2]) for row in tokens[:300].tolist()})
    pool: dict[str, Any] = {f"pool_{ask.type}s": singles + [x for pair in pairs for x in pair]}
    for longest in (1, 2):
        yield node(
            ask,
            f"{longest}-grams",
            tokens[: ask.pick(1, None)],
            mode="TF",
            min_gram_length=1,
            max_gram_length=longest,
            max_skip_count=0,
            ngram_counts=[0, len(singles)],
            ngram_indexes=list(range(len(singles) + len(pairs))),
            **pool,
        )
