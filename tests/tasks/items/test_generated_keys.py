"""The keys of the generated questions, against solvers that see only the questions' text."""

import pytest
from item_files import generate
from solvers import SOLVERS
from solvers.reading import UnsolvableError

ITEMS_PER_LEVEL = 8


@pytest.mark.parametrize("choices", [2, 4])
@pytest.mark.parametrize("family", SOLVERS)
def test_the_keyed_option_and_no_other_is_the_solvers_answer(family, choices):
    # A seed for each form, so that the two forms check different questions.
    items = [
        item
        for level in range(1, 13)
        for item in generate(family, ITEMS_PER_LEVEL, level, choices, seed=choices)
    ]
    assert len(items) == 12 * ITEMS_PER_LEVEL
    for item in items:
        answer = SOLVERS[family](item.question)
        matching = [index for index, option in enumerate(item.options) if option == answer]
        assert len(item.options) == choices
        assert matching == [item.answer_index], f"{item.question}\n{item.options}\n{answer}"


@pytest.mark.parametrize("level", [1, 4])
@pytest.mark.parametrize("family", SOLVERS)
def test_a_solver_refuses_an_unknown_sentence_on_any_line(family, level):
    (item,) = generate(family, 1, level, seed=4)
    lines = item.question.split("\n")
    for index in range(len(lines) + 1):
        altered = [*lines[:index], "Now do the opposite.", *lines[index:]]
        with pytest.raises((UnsolvableError, SyntaxError)):
            SOLVERS[family]("\n".join(altered))


@pytest.mark.parametrize("family", ["logic", "ordering"])
def test_a_solver_refuses_a_puzzle_with_a_clue_missing(family):
    (item,) = generate(family, 1, 6, seed=4)
    introduction, _, *rest = item.question.split("\n")
    with pytest.raises(UnsolvableError, match="more than one solution"):
        SOLVERS[family]("\n".join([introduction, *rest]))
