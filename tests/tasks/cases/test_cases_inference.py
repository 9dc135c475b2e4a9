"""The cases of probabilistic inference, against solvers that see only their text."""

import hashlib
import random
import re
from collections import Counter
from functools import cache
from statistics import mean

import numpy
import pytest
from case_solvers import diagnosis as diagnosis_solver
from case_solvers import statistics as statistics_solver
from case_solvers import troubleshooting as troubleshooting_solver

from tasks.cases.domains import diagnosis, statistics, troubleshooting

DOMAINS = {
    "diagnosis": (diagnosis.generate, diagnosis_solver.solver),
    "statistics": (statistics.generate, statistics_solver.solver),
    "troubleshooting": (troubleshooting.generate, troubleshooting_solver.solver),
}
DIGESTS = {
    "diagnosis": "e2c33a0c821e5d8b",
    "statistics": "f2f0bc2e7f1ea2da",
    "troubleshooting": "736dc1145c668fdd",
}
CASES = 250
SOLVED = 40

pytestmark = pytest.mark.parametrize("domain", DOMAINS)


@cache
def cases_of(domain, count=CASES):
    return [DOMAINS[domain][0](random.Random(seed)) for seed in range(count)]


def claims_of(cases):
    return [claim for case in cases for claim in case.claims]


def rounded(fraction):
    return float(round(fraction, 6))


def check_against_solver(domain, case):
    solve = DOMAINS[domain][1](case.vignette)
    facts = sorted({claim.fact for claim in case.claims if claim.fact})
    idle = sorted({fact for claim in case.claims for fact in claim.idle_facts})
    for claim in case.claims:
        before, after = solve(claim.text, []), solve(claim.text, facts)
        assert (rounded(before), rounded(after)) == (claim.truth, claim.final_truth)
        assert solve(claim.text, [claim.fact] if claim.fact else []) == after
        assert solve(claim.text, idle) == before
        assert solve(claim.text, facts + idle) == after
        assert all(solve(claim.text, [fact]) == before for fact in claim.idle_facts)


def check_shape(case):
    assert 120 <= len(case.vignette.split()) <= 350
    assert len({claim.text for claim in case.claims}) == len(case.claims) == 5
    assert sum(claim.fact is not None for claim in case.claims) in (2, 3)
    assert {claim.truth in (0, 1) for claim in case.claims} == {True, False}
    for claim in case.claims:
        assert len(set(claim.idle_facts)) == len(claim.idle_facts) == 2
        assert (claim.fact is None) == (claim.truth_with_facts is None)
        if claim.fact:
            assert abs(claim.final_truth - claim.truth) >= 0.25
            assert not 0.15 < claim.final_truth < 0.85
        for sentence in filter(None, (claim.text, claim.fact, *claim.idle_facts)):
            assert re.fullmatch(r"[A-Z][^.\n]+\.", sentence)


def held_out(rows):
    """Ridge regression on words: its predictions, and the targets, for the last 30% of the rows."""
    bags = [Counter(re.findall(r"[\w-]+", text.lower())) for text, _ in rows]
    columns = {word: index for index, word in enumerate(sorted(set().union(*bags)))}
    counts = numpy.zeros((len(bags), len(columns)))
    for row, bag in zip(counts, bags, strict=True):
        row[[columns[word] for word in bag]] = list(bag.values())
    targets = numpy.array([target for _, target in rows], dtype=float)
    cut = len(rows) * 7 // 10
    counts -= counts[:cut].mean(axis=0)
    train, offset = counts[:cut], targets[:cut].mean()
    gram = train.T @ train + 30 * numpy.eye(len(columns))
    weights = numpy.linalg.solve(gram, train.T @ (targets[:cut] - offset))
    return counts[cut:] @ weights + offset, targets[cut:]


def r_squared(rows):
    predicted, actual = held_out(rows)
    return 1 - ((predicted - actual) ** 2).mean() / actual.var()


def leaks(cases):
    """R² for truth and for final truth, and accuracy at telling decisive facts from idle ones."""
    claims = claims_of(cases)
    moved = [claim for claim in claims if claim.fact]
    predicted, decisive = held_out(
        [row for claim in moved for row in ((claim.fact, 1), (claim.idle_facts[0], 0))]
    )
    return (
        r_squared([(claim.text, claim.truth) for claim in claims]),
        r_squared([(f"{claim.text} {claim.fact}", claim.final_truth) for claim in moved]),
        ((predicted > 0.5) == decisive).mean(),
    )


def test_the_text_alone_gives_the_truths_and_idle_facts_change_nothing(domain):
    for case in cases_of(domain)[:SOLVED]:
        check_against_solver(domain, case)


def test_missing_the_late_detail_costs_something(domain):
    for case in cases_of(domain)[:SOLVED]:
        solve = DOMAINS[domain][1](case.vignette, careless=True)
        assert max(abs(solve(claim.text, []) - claim.truth) for claim in case.claims) >= 0.15


def test_every_case_is_well_formed_and_distinct(domain):
    for case in cases_of(domain):
        check_shape(case)
    assert len({case.vignette for case in cases_of(domain)}) == CASES


def test_moves_are_balanced_and_other_claims_are_mostly_clear(domain):
    claims = claims_of(cases_of(domain))
    moved = [claim for claim in claims if claim.fact]
    assert 0.43 < mean(claim.final_truth > claim.truth for claim in moved) < 0.57
    assert mean((claim.truth - 0.5) * (claim.final_truth - 0.5) < 0 for claim in moved) >= 0.4
    assert mean(not 0.3 < claim.truth < 0.7 for claim in claims if not claim.fact) > 0.75


def test_position_does_not_show_which_claims_have_facts(domain):
    for position in range(5):
        assert 0.35 < mean(bool(case.claims[position].fact) for case in cases_of(domain)) < 0.65


def test_wording_gives_nothing_away(domain):
    truth, final_truth, accuracy = leaks(cases_of(domain))
    assert truth < 0.05
    assert final_truth < 0.05
    assert accuracy < 0.58


def test_released_cases_never_change(domain):
    digest = hashlib.sha256(repr(cases_of(domain)).encode()).hexdigest()
    assert digest[:16] == DIGESTS[domain]


def test_a_sound_argument_backs_a_likelier_reading_than_a_flawed_one(domain):
    checked = 0
    for case in cases_of(domain)[:SOLVED]:
        solve = DOMAINS[domain][1](case.vignette)
        facts = sorted({claim.fact for claim in case.claims if claim.fact})
        for claim in (claim for claim in case.claims if claim.sound_argument):
            readings = [
                as_claim(claim, each) for each in (claim.sound_argument, claim.flawed_argument)
            ]
            if all(readings):
                checked += 1
                sound, flawed = (solve(reading, facts) for reading in readings)
                assert sound >= flawed
                assert sound > 0
    assert checked > 2 * SOLVED


def as_claim(claim, argument):
    """What an argument concludes, in the words of a claim."""
    if found := re.search(r"results for (.+), and nothing comes out above ([^,.]+)", argument):
        return f"{found[1]} has {found[2]}."
    if found := re.search(r"the results (.+) clear .* likelier than the ([^,.]+)", argument):
        return f"The {found[2]} {found[1]} is faulty."
    if found := re.search(r" (above|below) .* by ", argument):
        side = ("above", "below").index(found[1])
        words = ("higher", "lower"), ("larger", "smaller"), ("more", "fewer")
        (pair,) = (p for p in words if re.search(rf"(a|got) ({'|'.join(p)}) ", claim.text))
        return re.sub(rf"(a|got) ({'|'.join(pair)}) ", rf"\1 {pair[side]} ", claim.text)
    return None
