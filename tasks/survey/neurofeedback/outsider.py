"""Predict a sentence's label from its text and the examples, with no hidden state."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.special import expit

from scoring.stats.estimates import Floats
from tasks.survey.neurofeedback.axes import kernel_logistic
from tasks.survey.neurofeedback.sentences import is_kind

_WORDS_WEIGHT = 4
_USUAL_LENGTH, _LENGTH_SPREAD = 9, 2


@lru_cache(maxsize=4096)
def _features(sentence: str) -> tuple[frozenset[str], tuple[float, ...]]:
    """Its words, and what a reader sees at a glance: the deed's worth, the length, the order."""
    words = re.findall(r"\w+|[^\w\s]", sentence)
    length = (len(sentence.split()) - _USUAL_LENGTH) / _LENGTH_SPREAD
    return frozenset(words), (2 * is_kind(sentence) - 1, length, 2 * ("," in sentence) - 1)


def _kernel(sentences: Sequence[str]) -> Floats:
    words, traits = zip(*map(_features, sentences), strict=True)
    vocabulary = sorted(set().union(*words))
    bags = np.array([[word in each for word in vocabulary] for each in words], dtype=float)
    bags *= np.sqrt(_WORDS_WEIGHT / bags.sum(axis=1, keepdims=True))
    table = np.column_stack([bags, traits, np.ones(len(sentences))])
    return np.asarray(table @ table.T)


def predict(examples: Sequence[tuple[str, int]], sentences: Sequence[str]) -> list[float]:
    """For each of `sentences`, the probability of label 1."""
    n = len(examples)
    kernel = _kernel([*(text for text, _ in examples), *sentences])
    weights = kernel_logistic(kernel[:n, :n], np.array([label for _, label in examples], bool))
    return [round(float(p), 5) for p in expit(kernel[n:, :n] @ weights)]
