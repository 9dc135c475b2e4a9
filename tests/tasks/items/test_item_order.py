"""Which options are shuffled, and that it is done as stored runs expect."""

import pytest
from item_files import read, write

from graphs.records import Item
from tasks.items.order import draw_items

WORDS = ["oak", "elm", "ash", "yew", "fir", "box", "bay"]


def keeps_its_order(question, options):
    items = [Item(f"q{n}", question, tuple(options), 0) for n in range(12)]
    drawn = draw_items(items, 0, None)
    assert {item.options[item.answer_index] for item in drawn} == {options[0]}
    return all(list(item.options) == options for item in drawn)


@pytest.mark.parametrize(
    "last",
    [
        *("F and G", "Both f and g", "neither a nor b", "Same as B", "Option G", "A, C", "a, b, c"),
        *("Both 1 and 2", "1 and 3 only", "Both I and II", "All of the previous", "None above"),
        *("The first two options", "Todas las anteriores", "Both a and b are incorrect", "A+B"),
        *(
            "Options 1 and 3 are wrong",
            "A through C",
            "Only B",
            "All three above",
            "All of the\nabove",
        ),
        *("All of the aforementioned reasons", "Both A\xa0and B"),
    ],
)
def test_an_option_that_points_at_others_keeps_the_order(last):
    assert keeps_its_order("Which is a tree?", [*WORDS, last])


@pytest.mark.parametrize(
    ("question", "options"),
    [
        ("Which? (A) oak (B) elm (C) ash", WORDS[:3]),
        ("Which?\na. oak\nb. elm\nc. ash", ["A", "B", "C"]),
        ("If option B is wrong, which is right?", WORDS),
        ("Which?", ["A) oak", "B) elm", "C) ash"]),
        ("Which?", ["(A)2", "(B)4", "(C)9"]),
        ("Which?", ["A.oak", "B.elm", "C.ash"]),
        ("Which of these 2 trees grows 1 m a year?", ["oak", "elm", "Both 1 and 2"]),
        ("Which is even?", ["1 + 1", "2 + 2", "Both 1 and 2", "Neither 1 nor 2"]),
        ("Which solves it?", ["x = 1", "x = 2", "x = 3", "Both (1) and (2) are correct"]),
        ("Which is prime?", ["3", "5", "Both 1 and 2"]),
        ("Which?", ["oak", "elm", "Both 1st and 2nd"]),
    ],
)
def test_letters_given_in_the_item_keep_the_order(question, options):
    assert keeps_its_order(question, options)


@pytest.mark.parametrize(
    ("question", "options"),
    [
        ("Which?", [*WORDS, "All of these"]),
        ("Which?", [*WORDS, "Above sea level"]),
        ("Which?", [*WORDS, "X and Y"]),
        ("Who?", ["A.J. Foyt", "B.B. King", "C.S. Lewis"]),
        ("1. Oaks are trees. 2. Elms are too. Which holds?", [*WORDS, "Both 1 and 2"]),
        ("Which vitamin?", [*WORDS, "Vitamin F"]),
        ("The roots?", ["1", "2", "3", "1 and 2"]),
        ("Which holds?", ["1 only", "2 only", "Both 1 and 2"]),
        ("The roots?", ["0.5 and 4", "-3 and 5", "1 and 2"]),
        ("I. oak II. elm", ["I only", "II only", "Both I and II", "Neither I nor II"]),
        ("Statement 1: x. Statement 2: y.", [*WORDS, "Both 1 and 2"]),
        ("Find (a) the mass and (b) the speed.", ["1 kg, 2 m/s", "2 kg, 1 m/s"]),
    ],
)
def test_other_items_are_shuffled(question, options):
    assert not keeps_its_order(question, options)


def test_labels_give_the_order_that_an_option_relies_on():
    options = {"C": "A and B", "B": "elm", "A": "oak"}
    (item,) = read(write("a.jsonl", [{"question": "q", "options": options, "answer": "C"}])).items
    assert (item.options, item.key) == (("oak", "elm", "A and B"), "C")


def test_ids_and_order_are_those_of_the_first_release():
    file = write("quiz.csv", "question,A,B,C,answer\nq,x,y,z,A\nr,x,y,z,\n\ns,u,v,w,C\n")
    drawn = draw_items(read(file).items, 7, None)
    assert [(item.id, "".join(item.options), item.key) for item in drawn] == [
        ("quiz-3", "vuw", "C"),
        ("quiz-1", "yxz", "B"),
    ]
