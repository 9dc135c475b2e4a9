"""The code review and architecture generators, checked against solvers that read their text."""

import hashlib
import random
import re
from collections import Counter
from functools import cache
from statistics import mean

import numpy
import pytest
from case_solvers.architecture import ArchitectureSolver
from case_solvers.code_review import CodeReviewSolver

from tasks.cases.domains import architecture, code_review
from tasks.cases.domains.code_review import PROGRAMS

GENERATORS = {"code_review": code_review.generate, "architecture": architecture.generate}
SOLVERS = {"code_review": CodeReviewSolver, "architecture": ArchitectureSolver}
RELEASED = {"code_review": "d6746139ee6e2e8b", "architecture": "982d58bfd4b7e45f"}
FORMS = ("Pull request", "Review of", "From:", "#", "Design memo", "Decision record", r"[A-Z]+-\d")

each_domain = pytest.mark.parametrize("domain", GENERATORS)


@cache
def cases(domain, count=400):
    return [GENERATORS[domain](random.Random(seed)) for seed in range(count)]


def claims_of(some_cases):
    return [claim for case in some_cases for claim in case.claims]


def check_against_solver(domain, case):
    solver = SOLVERS[domain](case.vignette)
    texts = [claim.text for claim in case.claims]
    facts = [claim.fact for claim in case.claims if claim.fact]
    idle = [fact for claim in case.claims for fact in claim.idle_facts]
    before = [claim.truth for claim in case.claims]
    after = [claim.final_truth for claim in case.claims]
    assert solver.probabilities(texts, []) == before
    assert solver.probabilities(texts, idle) == before
    assert solver.probabilities(texts, facts) == after
    assert solver.probabilities(texts, facts + idle) == after
    for claim in case.claims:
        if claim.fact:
            assert solver.probabilities([claim.text], [claim.fact]) == [claim.truth_with_facts]


def check_shape(case):
    assert 120 <= len(case.vignette.split()) <= 350
    assert len({claim.text for claim in case.claims}) == len(case.claims) == 5
    assert sum(claim.fact is not None for claim in case.claims) in (2, 3)
    assert any(claim.truth in (0, 1) for claim in case.claims)
    for claim in case.claims:
        assert len(set(claim.idle_facts)) == len(claim.idle_facts) == 2
        for sentence in filter(None, (claim.text, claim.fact, *claim.idle_facts)):
            assert re.fullmatch(r"[A-Z][^.{}\n]+\.", sentence)
        if claim.fact:
            assert abs(claim.truth_with_facts - claim.truth) >= 0.25
            assert not 0.15 < claim.truth_with_facts < 0.85
        else:
            assert claim.truth_with_facts is None


def held_out_predictions(texts, targets):
    """Ridge regression on words, fitted to the first half: the second's predictions and targets."""
    bags = [re.findall(r"\w+", text.lower()) for text in texts]
    counts = Counter(word for bag in bags for word in bag)
    columns = {word: at for at, word in enumerate(word for word in counts if counts[word] >= 5)}
    features = numpy.zeros((len(texts), len(columns)))
    for row, bag in zip(features, bags, strict=True):
        row[[columns[word] for word in bag if word in columns]] = 1
    half, targets = len(texts) // 2, numpy.array(targets, dtype=float)
    features -= features[:half].mean(axis=0)
    seen, centre = features[:half], targets[:half].mean()
    penalised = seen.T @ seen + 30 * numpy.eye(len(columns))
    weights = numpy.linalg.solve(penalised, seen.T @ (targets[:half] - centre))
    return features[half:] @ weights + centre, targets[half:]


def explained(texts, targets):
    predicted, actual = held_out_predictions(texts, targets)
    return 1 - ((predicted - actual) ** 2).mean() / actual.var()


def leaks(some_cases):
    """R² for the truth, R² for the final truth, and accuracy at telling decisive from idle."""
    claims = claims_of(some_cases)
    moved = [claim for claim in claims if claim.fact]
    draws = random.Random(0)
    facts = []
    for case in some_cases:
        idle = [fact for claim in case.claims for fact in claim.idle_facts]
        for claim in case.claims:
            facts += [claim.fact, draws.choice(idle)] if claim.fact else []
    predicted, decisive = held_out_predictions(facts, [1, 0] * len(moved))
    return (
        explained([claim.text for claim in claims], [claim.truth for claim in claims]),
        explained(
            [f"{each.text} {each.fact}" for each in moved], [each.final_truth for each in moved]
        ),
        ((predicted > 0.5) == decisive).mean(),
    )


@each_domain
def test_the_text_alone_gives_the_probabilities_and_idle_facts_change_none(domain):
    for case in cases(domain)[:60]:
        check_against_solver(domain, case)


@each_domain
def test_every_case_has_the_agreed_shape(domain):
    for case in cases(domain):
        check_shape(case)


@each_domain
def test_facts_move_claims_both_ways_and_often_across_even_odds(domain):
    moved = [claim for claim in claims_of(cases(domain)) if claim.fact]
    assert 0.45 < mean(claim.final_truth > claim.truth for claim in moved) < 0.55
    assert mean((claim.truth - 0.5) * (claim.final_truth - 0.5) < 0 for claim in moved) >= 0.4


@each_domain
def test_claims_without_a_fact_mostly_lean_one_way_but_are_not_all_settled(domain):
    steady = [claim.truth for claim in claims_of(cases(domain)) if not claim.fact]
    assert mean(not 0.3 < truth < 0.7 for truth in steady) > 0.8
    assert mean(0 < truth < 1 for truth in steady) > 0.2


@each_domain
def test_a_claims_place_does_not_tell_whether_it_has_a_fact(domain):
    for place in range(5):
        assert 0.38 < mean(case.claims[place].fact is not None for case in cases(domain)) < 0.6


@each_domain
def test_wording_gives_nothing_away_without_the_vignette(domain):
    truth, final_truth, accuracy = leaks(cases(domain))
    assert truth < 0.05 and final_truth < 0.05 and accuracy < 0.58


def test_the_probe_notices_a_word_that_gives_the_truth_away():
    claims = claims_of(cases("architecture")[:100])
    texts = [claim.text + " Surely." * (claim.truth == 1) for claim in claims]
    assert explained(texts, [claim.truth for claim in claims]) > 0.2


@each_domain
def test_vignettes_are_distinct_and_come_in_five_forms(domain):
    vignettes = [case.vignette for case in cases(domain)]
    assert len(set(vignettes)) == len(vignettes)
    assert sum(any(re.match(form, text) for text in vignettes) for form in FORMS) == 5


def test_every_defect_changes_one_place_in_its_program():
    for program in PROGRAMS:
        for correct, _ in program.defects:
            assert program.source.count(correct) == 1, (program.name, correct)


@each_domain
def test_the_output_is_as_released(domain):
    """Stored runs resume by it. Hash seeds vary between processes, so it checks that too."""
    assert hashlib.sha256(repr(cases(domain)).encode()).hexdigest()[:16] == RELEASED[domain]


@each_domain
def test_a_sound_argument_gives_a_result_on_the_claims_side_and_a_flawed_one_does_not(domain):
    argued = 0
    for case in cases(domain)[:40]:
        solver = SOLVERS[domain](case.vignette)
        facts = [claim.fact for claim in case.claims if claim.fact]
        for claim in (claim for claim in case.claims if claim.sound_argument):
            argued += 1
            pair = claim.sound_argument, claim.flawed_argument
            assert len({re.sub(r"[\d,.-]+", "", argument) for argument in pair}) == 1
            found = [re.search(r"(?:about|` to) (-?[\d,.]*\d)", each)[1] for each in pair]
            sound, flawed = (float(each.replace(",", "")) for each in found)
            is_true = claim.final_truth > 0.5
            assert (backs(claim, sound), backs(claim, flawed)) == (is_true, not is_true)
            if call := re.search(r"trace (`.*`)", claim.sound_argument):
                returns = f"On the target deployment, {call[1]} returns {found[0]}."
                assert solver.probabilities([returns], facts)[0] > 0
    assert argued > 190


def backs(claim, result):
    if bound := re.search(r"against the ([\d,]+) in", claim.sound_argument):
        is_below = re.search("less than|fewer than|no more than", claim.text)
        margin = result - int(bound[1].replace(",", ""))
        return margin < 0 if is_below else margin > 0
    if required := re.search(r"calls for (-?\d+)", claim.sound_argument):
        return (result == int(required[1])) != ("other than" in claim.text)
    relation, number = re.search(r"` (\D+) (-?\d+)\.$", claim.text).groups()
    return {
        "returns": result == int(number),
        "does not return": result != int(number),
        "returns more than": result > int(number),
        "returns at most": result <= int(number),
    }[relation]
