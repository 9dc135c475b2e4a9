"""Families that state constraints. Each solver also proves that there is just one solution."""

import numpy

from .reading import Reader, require


def read_claim(reader):
    """The islanders that a claim names, and whether it is true when all of them are knaves.

    Changing the kind of any one islander named turns every known claim into its opposite.
    """
    if match := reader.accept(r'"(\d+) is greater than (\d+)\."'):
        return [], int(match[1]) > int(match[2])
    if match := reader.accept(r'"(\w+) is a (knight|knave)\."'):
        return [match[1]], match[2] == "knave"
    *named, relation = reader.expect(r'"(\w+) and (\w+) are (the same kind|different kinds)\."')
    return named, relation == "the same kind"


def read_islanders(question):
    reader = Reader(question)
    reader.expect_text(
        "Each islander below is either a knight or a knave. "
        "Knights always tell the truth and knaves always lie. "
        "If a statement names two islanders, it compares those two with each other."
    )
    statements = []
    while speaker := reader.accept(r"(\w+) says:"):
        statements.append((speaker[1], *read_claim(reader)))
    return statements, reader.expect_last(r"What are (\w+) and (\w+)\?")


def solve_logic(question):
    statements, asked = read_islanders(question)
    islanders = sorted({name for speaker, named, _ in statements for name in (speaker, *named)})
    # An equation modulo 2 is an integer: a bit for each islander, and bit 0 for the constant.
    bit = {name: 2 << index for index, name in enumerate(islanders)}
    equation_by_length = {}

    def reduced(equation):
        while equation.bit_length() in equation_by_length:
            equation ^= equation_by_length[equation.bit_length()]
        return equation

    for speaker, named, true_of_knaves in statements:
        equation = int(true_of_knaves)
        for name in (speaker, *named):
            equation ^= bit[name]
        equation = reduced(equation)
        require(equation != 1, "the statements contradict each other")
        if equation:
            equation_by_length[equation.bit_length()] = equation
    require(len(equation_by_length) == len(islanders), "more than one solution")
    return ", ".join(f"{name} is a {'knight' if reduced(bit[name]) else 'knave'}" for name in asked)


def read_race(question):
    """The runners, the clues as (ahead, behind, gap or a pair as far apart), and the place."""
    reader = Reader(question)
    count, listed = reader.expect(r"(\d+) runners finished a race, with no ties: ([\w, ]+)\.")
    reader.expect_text(f"Place 1 is the winner and place {count} is last.")
    reader.accept_text('"As far ahead" means ahead by exactly the same number of places.')
    clues = []
    while True:
        if match := reader.accept(r"(\w+) was exactly (\d+) places? ahead of (\w+)\."):
            clues.append((match[1], match[3], int(match[2])))
        elif match := reader.accept(
            r"(\w+) was as far ahead of (\w+) as (\w+) was ahead of (\w+)\."
        ):
            clues.append((match[1], match[2], (match[3], match[4])))
        else:
            break
    (asked,) = reader.expect_last(r"Who finished in place (\d+)\?")
    runners = listed.split(", ")
    require(len(set(runners)) == len(runners) == int(count), "the runners are miscounted")
    return runners, clues, int(asked)


def solve_ordering(question):
    runners, clues, asked = read_race(question)
    parse_id = dict(zip(runners, numpy.eye(len(runners)), strict=True))
    # The clues give only gaps. The sum of the places 1 to n fixes where the field stands.
    rows, totals = [numpy.ones(len(runners))], [sum(range(len(runners) + 1))]
    for ahead, behind, gap in clues:
        row = parse_id[behind] - parse_id[ahead]
        if isinstance(gap, tuple):
            row, gap = row - (parse_id[gap[1]] - parse_id[gap[0]]), 0
        rows.append(row)
        totals.append(gap)
    matrix = numpy.array(rows)
    solution, _, rank, _ = numpy.linalg.lstsq(matrix, totals, rcond=1e-10)
    require(rank == len(runners), "the gaps alone allow more than one solution")

    places = solution.round().astype(int)
    require((matrix @ places == totals).all(), "the clues contradict each other")
    require(sorted(places) == list(range(1, len(runners) + 1)), "the places are not a ranking")
    # Equal gaps would also hold if both runners said to be ahead were behind.
    place = dict(zip(runners, places, strict=True))
    require(all(place[ahead] < place[behind] for ahead, behind, _ in clues), "not really ahead")
    return next(runner for runner in runners if place[runner] == asked)
