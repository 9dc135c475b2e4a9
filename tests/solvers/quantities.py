"""Families that ask for a shortest distance or a probability."""

import functools
import itertools
from fractions import Fraction

import networkx

from .reading import Reader, require

LOWEST_TERMS = r" Give it as a fraction in lowest terms\."


def read_roads(question):
    reader = Reader(question)
    reader.expect_text(
        "Towns have two-letter names and are joined by one-way roads. Each line gives a town, "
        "then every town that a road leads to from it, with that road's length in km."
    )
    lines = reader.accept_all(r"([A-Z]{2}) to ([A-Z]{2} \d+(?:, [A-Z]{2} \d+)*)")
    start, end = reader.expect_last(r"How many km long is the shortest route from (\w+) to (\w+)\?")

    require(len(dict(lines)) == len(lines), "a town has two lines")
    roads = networkx.MultiDiGraph()
    for town, exits in lines:
        for destination, length in map(str.split, exits.split(", ")):
            roads.add_edge(town, destination, weight=int(length))
    return roads, start, end


def solve_paths(question):
    return str(networkx.dijkstra_path_length(*read_roads(question)))


def solve_probability(question):
    reader = Reader(question)
    bag = reader.accept(
        r"A bag holds (\d+) (\w+) marbles and (\d+) (\w+) marbles, and nothing else\."
    )
    chance = chance_of_marbles(reader, *bag.groups()) if bag else chance_of_low_score(reader)
    return f"{chance.numerator}/{chance.denominator}"


def chance_of_marbles(reader, first_count, first_colour, second_count, second_colour):
    if reader.accept_text("One marble is drawn at random."):
        drawn, subject = 1, "it is"
    else:
        reader.expect_text("Two marbles are drawn at random, without replacement.")
        drawn, subject = 2, "both are"
    (colour,) = reader.expect_last(rf"What is the probability that {subject} (\w+)\?{LOWEST_TERMS}")

    marbles = [first_colour] * int(first_count) + [second_colour] * int(second_count)
    draws = list(itertools.permutations(marbles, drawn))
    return Fraction(draws.count((colour,) * drawn), len(draws))


def chance_of_low_score(reader):
    start, count, divisor = map(
        int,
        reader.expect(
            r"A score starts at (\d+)\. A fair coin is tossed (\d+) times, independently, "
            r"and each toss changes the score as listed below\. After each change the score "
            r"is replaced by its remainder on division by (\d+)\."
        ),
    )
    tosses = [
        reader.expect(rf"Toss {number}: heads adds (\d+), tails multiplies by (\d+)\.")
        for number in range(1, count + 1)
    ]
    (bound,) = reader.expect_last(
        rf"What is the probability that the final score is less than (\d+)\?{LOWEST_TERMS}"
    )

    @functools.cache
    def chance_from(tosses_made, score):
        if tosses_made == count:
            return Fraction(score < int(bound))
        added, factor = map(int, tosses[tosses_made])
        heads = chance_from(tosses_made + 1, (score + added) % divisor)
        tails = chance_from(tosses_made + 1, score * factor % divisor)
        return (heads + tails) / 2

    return chance_from(0, start)
