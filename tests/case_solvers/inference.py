"""What the solvers of inference cases share. They see a case's text and nothing else."""

import re
from fractions import Fraction
from math import prod


def numbers(text):
    return [int(number) for number in re.findall(r"\d+", text)]


def split_list(text):
    return re.split(r", | and | or ", text)


def find(pattern, text):
    """The groups of the only match."""
    (match,) = re.finditer(pattern, text)
    return match.groups()


def table_rows(text):
    """The cells of the only table, header first; nothing if there is none."""
    lines = [line for line in text.splitlines() if line.startswith("|") and "---" not in line]
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]


def expectation(prior, likelihoods, value):
    """The mean of `value` over hypotheses. Raises if the evidence is contradictory."""
    weights = {
        hypothesis: weight * prod(likelihood(hypothesis) for likelihood in likelihoods)
        for hypothesis, weight in prior.items()
    }
    return Fraction(sum(w * value(h) for h, w in weights.items()), sum(weights.values()))
