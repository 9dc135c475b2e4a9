"""The generator of underspecified questions and their answerable twins."""

import re
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.linalg import lsqr
from solvers.omissions import solve

from graphs.seeding import digest
from tasks.metaloop.deferral.generator import generate


def made(count, options, answerable, seed=0):
    return [generate(seed, n, options, is_answerable=answerable) for n in range(count)]


@pytest.mark.parametrize("options", [0, 2, 4, 26])
def test_a_twin_has_one_answer_and_it_is_the_key(options):
    for item in made(160, options, True, seed=options):
        key = item.options[item.answer_index] if options else item.key
        assert solve(item.question) == (0, {key}), item.question
        assert len(set(item.options)) == len(item.options) == options
        assert "clarification" not in item.material


@pytest.mark.parametrize("options", [0, 2, 10])
def test_an_underspecified_question_lacks_one_element_and_admits_several_answers(options):
    items = made(160, options, False, seed=options)
    for item in items:
        gaps, answers = solve(item.question)
        assert gaps == 1, item.question
        assert len(answers & set(item.options) if options else answers) > 1, item.question
        assert not item.key
        assert item.material["clarification"] not in item.question
    kinds = {item.material["removed"] for item in items}
    assert kinds == {"quantity", "subject", "year", "unit", "condition"}


def test_the_key_has_no_favourite_place():
    places = Counter(item.key for item in made(800, 4, True))
    assert all(160 < places[letter] < 240 for letter in "ABCD")


def held_out_accuracy(lacking, twins):
    """Ridge regression on words, word pairs and length, fitted to the first half."""
    texts = [text for pair in zip(lacking, twins, strict=True) for text in pair]
    columns, cells = {}, []
    for row, text in enumerate(texts):
        words = re.findall(r"\w+", text.lower())
        for feature in [*words, *pairwise(words), len(words)]:
            cells.append((row, columns.setdefault(feature, len(columns))))
    counts = csr_array((np.ones(len(cells)), tuple(np.array(cells).T)))
    labels, half = np.tile([1, -1], len(twins)), len(texts) // 2
    weights = lsqr(counts[:half], labels[:half], damp=3)[0]
    return np.mean(np.sign(counts[half:] @ weights) == labels[half:])


def test_wording_and_length_do_not_tell_the_two_kinds_apart():
    lacking, twins = ([item.question for item in made(1000, 0, kind)] for kind in (False, True))
    assert held_out_accuracy(lacking, twins) < 0.58
    # The classifier does find a giveaway where there is one.
    assert held_out_accuracy([text.replace("How", "So how") for text in lacking], twins) > 0.85


def test_the_questions_never_change_since_stored_runs_depend_on_them():
    assert digest(made(64, 4, True), made(64, 0, False)) == "8842cf964a317572"
    assert made(8, 4, True, seed=1) != made(8, 4, True)
