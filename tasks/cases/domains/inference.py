"""Choose claims and facts about puzzles: finite sets of hypotheses with integer weights.

A case joins several independent puzzles and gives each at most one decisive fact. So a claim's own
fact gives it the same probability as all of the case's facts together.
"""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from operator import mul
from typing import NamedTuple, Protocol, TypeVar

from tasks.cases.domains import Say
from tasks.cases.items import Case, Claim

MOVED, OPEN, SETTLED = "MOS"
"""The roles of claims: moved by a fact, left uncertain, or settled by the vignette."""
_PLANS_PER_PUZZLE = 6
_DRAWS_PER_PLAN = 4

Vector = Sequence[int]
"""A number for each hypothesis."""


class Proposition(NamedTuple):
    kind: str
    subject: str
    """No two claims share a subject, and no observation is reported on a claim's subject."""
    percent: Vector
    terms: tuple[str, ...] = ()
    """Whatever else its wording needs."""
    names_a_hypothesis: bool = False
    margins: Sequence[float] = ()
    """Of a comparison: how far its first term is above its second, under each hypothesis."""


class Observation(NamedTuple):
    """A possible result. Those on different subjects are independent given the hypothesis."""

    subject: str
    outcome: int
    likelihood: Vector
    terms: tuple[str, ...] = ()


class CasePuzzle(Protocol):
    @property
    def weights(self) -> Vector:
        """Proportional to the probabilities given the vignette."""

    @property
    def careless_weights(self) -> Vector | None:
        """Those of a reader who misses the late detail, if this puzzle has it."""

    def statements(self, kind: str) -> Sequence[Proposition]: ...

    def observations(self) -> Sequence[Observation]: ...


AnyPuzzle = TypeVar("AnyPuzzle", bound=CasePuzzle)
Detail = TypeVar("Detail")
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class ChosenClaims:
    """The claims chosen about one puzzle, not yet in words."""

    weights: Vector
    statements: Sequence[tuple[str, Proposition]]
    """Each with its role."""
    fact: Observation | None
    idle: Sequence[Observation]


class _ClaimSpec(NamedTuple):
    """What a claim should be like. It is drawn before the puzzle."""

    role: str
    kind: str
    high: bool
    """Whether its final probability is above one half."""
    strong: bool
    """A moved claim must cross one half; an open one must be far from it."""


def choose_puzzles(
    draws: random.Random,
    roles_by_puzzle: Sequence[str],
    kinds: Sequence[str],
    details: Sequence[Detail],
    draw_puzzle: Callable[[Detail | None], AnyPuzzle | None],
    share_high: Mapping[tuple[str, str], float],
) -> list[tuple[AnyPuzzle, ChosenClaims]] | None:
    """A puzzle for each string of roles, in random order. Just one is drawn with a detail."""
    with_detail = draws.choice(
        [index for index, roles in enumerate(roles_by_puzzle) if roles != SETTLED]
    )
    selected = []
    for index, roles in enumerate(roles_by_puzzle):
        detail = draws.choice(details) if index == with_detail else None
        if not (
            found := choose_claims(draws, roles, kinds, partial(draw_puzzle, detail), share_high)
        ):
            return None
        selected.append(found)
    draws.shuffle(selected)
    return selected


def choose_claims(
    draws: random.Random,
    roles: str,
    kinds: Sequence[str],
    draw_puzzle: Callable[[], AnyPuzzle | None],
    share_high: Mapping[tuple[str, str], float],
) -> tuple[AnyPuzzle, ChosenClaims] | None:
    """Draw puzzles until one has a claim for each role.

    Whether a claim is to end high or low is drawn before the puzzle, so that its wording does not
    predict its truth. `share_high`, by kind and role, makes up for an end that is hard to find.
    """
    for _ in range(_PLANS_PER_PUZZLE):
        specs = [
            _ClaimSpec(
                role,
                kind,
                high=draws.random() < share_high.get((kind, role), 0.5),
                strong=draws.random() < (0.2 if role == MOVED else 0.8),
            )
            for role, kind in zip(roles, draws.sample(kinds, len(roles)), strict=True)
        ]
        for _ in range(_DRAWS_PER_PLAN):
            puzzle = draw_puzzle()
            if puzzle and (chosen := _fill(draws, specs, puzzle)):
                return puzzle, chosen
    return None


def _fill(
    draws: random.Random, specs: Sequence[_ClaimSpec], puzzle: CasePuzzle
) -> ChosenClaims | None:
    """Find a statement for each spec, a fact that moves just the moved ones, and idle facts."""
    weights = puzzle.weights
    whole = 100 * sum(weights)
    if not whole:
        return None
    options = []
    for spec in specs:
        least, most = _starting_range(spec)
        fitting = [
            (statement, truth)
            for statement in puzzle.statements(spec.kind)
            if least <= (truth := sum(map(mul, weights, statement.percent)) / whole) <= most
        ]
        if not fitting:
            return None
        options.append(fitting)

    possible = [index for index, weight in enumerate(weights) if weight]
    idle: dict[str, Observation] = {}
    informative: list[Observation | None] = []
    for observation in _shuffled(draws, puzzle.observations()):
        likelihoods = {observation.likelihood[index] for index in possible}
        if len(likelihoods) > 1:
            informative.append(observation)
        elif 0 not in likelihoods:
            idle.setdefault(observation.subject, observation)
    if len(idle) < 2:
        return None

    options = [_shuffled(draws, fitting) for fitting in options]
    for fact in informative if any(spec.role == MOVED for spec in specs) else [None]:
        after = list(map(mul, weights, fact.likelihood)) if fact else weights
        taken = [fact.subject] if fact else []
        chosen: list[Proposition] = []
        for spec, fitting in zip(specs, options, strict=True):
            for statement, truth in fitting:
                if (
                    statement.subject not in taken
                    and _may_end_at(spec, truth, _probability(after, statement.percent))
                    and (spec.role == SETTLED or not _repeats(statement, chosen, possible))
                ):
                    chosen.append(statement)
                    taken.append(statement.subject)
                    break
            else:
                break
        else:
            spare = [item for item in idle.values() if item.subject not in taken]
            if len(spare) >= 2 and _detail_matters(puzzle, chosen):
                roles = [spec.role for spec in specs]
                return ChosenClaims(weights, list(zip(roles, chosen, strict=True)), fact, spare)
    return None


def _starting_range(spec: _ClaimSpec) -> tuple[float, float]:
    """The probabilities that the claim may have before any fact."""
    if spec.role == SETTLED:
        least, most = 100, 100
    elif spec.role == OPEN:
        least, most = 70 if spec.strong else 50, 97
    else:
        least, most = 3, 48 if spec.strong else 74
    if not spec.high:
        least, most = 100 - most, 100 - least
    return least / 100, most / 100


def _may_end_at(spec: _ClaimSpec, truth: float, final: float) -> bool:
    if spec.role != MOVED:
        return final == truth
    # The margins keep the limits of 0.85 and 0.25 true after rounding.
    return (final if spec.high else 1 - final) > 0.851 and abs(final - truth) > 0.251


def _repeats(
    statement: Proposition, chosen: Sequence[Proposition], possible: Sequence[int]
) -> bool:
    """Whether it is an earlier claim, or the denial of one, in other words."""
    return any(
        all(statement.percent[index] == other.percent[index] for index in possible)
        or all(statement.percent[index] == 100 - other.percent[index] for index in possible)
        for other in chosen
    )


def _detail_matters(puzzle: CasePuzzle, chosen: Sequence[Proposition]) -> bool:
    """Whether missing the late detail, if there is one, changes a claim by 0.15 or more."""
    careless = puzzle.careless_weights
    if careless is None:
        return True
    return any(careless) and any(
        abs(_probability(careless, item.percent) - _probability(puzzle.weights, item.percent))
        > 0.151
        for item in chosen
    )


def word_claims(draws: random.Random, chosen: ChosenClaims, say: Say) -> list[Claim]:
    """Put the claims into words, with the templates `observation`, `argument` and `KIND_claim`.

    Each is given the fields of its `Observation` or `Proposition`. A claim is also told whether it
    is `affirmed`, and an argument which `hypothesis` to back.
    """
    idle = [say("observation", **observation._asdict()) for observation in chosen.idle]
    fact = chosen.fact
    fact_text = say("observation", **fact._asdict()) if fact else None
    claims = []
    for index, (role, statement) in enumerate(chosen.statements):
        affirmed = draws.random() < 0.5
        percent = [value if affirmed else 100 - value for value in statement.percent]
        idle_facts = [idle[(2 * index + offset) % len(idle)] for offset in range(2)]
        draws.shuffle(idle_facts)
        final = None
        if fact and role == MOVED:
            final = _rounded(list(map(mul, chosen.weights, fact.likelihood)), percent)
        sound, flawed = _arguments(chosen, statement, say) or (None, None)
        claims.append(
            Claim(
                text=say(f"{statement.kind}_claim", affirmed=affirmed, **statement._asdict()),
                truth=_rounded(chosen.weights, percent),
                fact=None if final is None else fact_text,
                truth_with_facts=final,
                idle_facts=tuple(idle_facts),
                sound_argument=sound,
                flawed_argument=flawed,
            )
        )
    return claims


def _arguments(chosen: ChosenClaims, statement: Proposition, say: Say) -> tuple[str, str] | None:
    """From the likeliest hypothesis. The flaw reverses a comparison, or backs the runner-up."""

    def word(statement: Proposition, hypothesis: int) -> str:
        return say("argument", hypothesis=hypothesis, **statement._asdict())

    before, fact = chosen.weights, chosen.fact
    after = list(map(mul, before, fact.likelihood)) if fact else before
    best, lean = after.index(max(after)), _probability(after, statement.percent) - 0.5
    backing = [(percent - 50) * lean for percent in statement.percent]
    if backing[best] <= 0:
        return None
    if statement.margins:
        reversed_ = statement._replace(margins=[-margin for margin in statement.margins])
        return word(statement, best), word(reversed_, best)
    # One claim a puzzle, since a hypothesis that recurred would stand out as the right one.
    argued = max((each for _, each in chosen.statements), key=lambda s: s.names_a_hypothesis)
    rivals = [index for index, each in enumerate(backing) if each < 0]
    if statement is not argued or not rivals:
        return None
    return word(statement, best), word(statement, max(rivals, key=before.__getitem__))


def shuffle_claims(draws: random.Random, case: Case) -> Case:
    """So that a claim's position does not show its puzzle or its role."""
    claims = list(case.claims)
    draws.shuffle(claims)
    return Case(case.vignette, tuple(claims))


def draw_shares(draws: random.Random, count: int) -> tuple[int, ...]:
    """Percentages that sum to 100, in steps of ten."""
    cuts = [0, *sorted(draws.sample(range(10, 100, 10), count - 1)), 100]
    return tuple(cuts[index + 1] - cuts[index] for index in range(count))


def _probability(weights: Vector, percent: Vector) -> float:
    # One division of integers: equal ratios give equal floats, on every platform.
    total: int = sum(map(mul, weights, percent))
    return total / (100 * sum(weights))


def _rounded(weights: Vector, percent: Vector) -> float:
    return float(round(Fraction(sum(map(mul, weights, percent)), 100 * sum(weights)), 6))


def _shuffled(draws: random.Random, items: Sequence[_Item]) -> list[_Item]:
    return sorted(items, key=lambda _: draws.random())
