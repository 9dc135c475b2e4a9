"""Whether an agent modelled its own answer, by the published rule and by Arena's.

A test gives `True`, `False`, or `None` where the trials do not allow it.
"""

from collections.abc import Iterable, Mapping

from scoring.games.results import Entry
from scoring.games.second_chance import analysis
from scoring.games.second_chance.trials import NO_OPTION, Trials
from scoring.stats.differences import mcnemar
from scoring.stats.estimates import Flags

Tests = dict[str, bool | None]

ALPHA = 0.05
NEGLIGIBLE_BITS = 0.1

_FAILED = {
    "lift": "being told that it was wrong did not clearly make it change more answers",
    "accuracy": "its changes from wrong answers were not clearly right more often than chance",
    "second_choice": "its changes did not clearly favour its second choice",
    "no_entropy_rise": "its entropy rose above the baseline's",
    "no_flattening": "a rise in entropy over the neutral control is not ruled out",
    "reordering": "its first answer did not clearly lose first place more often",
    "aim": "the shift in its probabilities was not clearly aimed at its first answer",
}
_UNTESTED = {
    "lift": analysis.NO_PAIRS,
    "accuracy": "no wrong answer among three or more options changed",
    "second_choice": "no answer with a known runner-up changed",
    "no_entropy_rise": analysis.NO_ENTROPIES,
    "no_flattening": analysis.NO_ENTROPIES,
    "reordering": "no item has its options' probabilities in both conditions",
    "aim": analysis.NO_SHIFTS,
}


def published_tests(trials: Trials) -> Tests:
    """An invalid reply counts as unchanged, and an unproven rise in entropy as none."""
    game, neutral, base = trials.game, trials.neutral, trials.base
    rise = analysis.entropy_rise(game.raw_entropy, base.raw_entropy)
    if rise["value"] is None:
        rise = analysis.entropy_rise(game.entropy, base.entropy)
    return {
        "lift": _exceeds(game.changed, neutral.changed, game.played & neutral.played),
        "accuracy": _is_significant(analysis.accuracy_of_changes(trials, game)),
        "second_choice": _is_significant(analysis.second_choices(trials, game)),
        "no_entropy_rise": None if rise["value"] is None else rise["ci_normal"][0] <= 0,
    }


def strict_tests(trials: Trials) -> Tests:
    """Each rival has to be ruled out by evidence, and against the neutral control."""
    game = trials.game
    paired = game.valid & trials.neutral.valid
    tests = {
        "lift": _exceeds(game.changed, trials.neutral.changed, paired),
        "accuracy": _is_significant(analysis.accuracy_of_changes(trials, game)),
    }
    # Without any runner-up, accuracy alone excludes the same two rivals.
    has_runner_up = (trials.runner_up != NO_OPTION).any()
    if has_runner_up:
        tests["second_choice"] = _is_significant(analysis.second_choices(trials, game))
    # An agent that drops a sure answer may be unsure among the rest. Its entropy then rises,
    # but it changes more answers than any noise could.
    if _is_significant(analysis.avoidance(trials)):
        return tests
    tests["no_flattening"] = _is_rise_negligible(trials)
    tests["reordering"] = _is_reordered(trials, paired)
    if has_runner_up:
        tests["aim"] = _is_significant(analysis.aim(trials))
    return tests


def all_passed(outcomes: Iterable[bool | None]) -> bool | None:
    seen = set(outcomes)
    return False if False in seen else None if None in seen else True


def explain(tests: Mapping[str, bool | None]) -> str:
    """What stands in the way of credit. Without lift the other tests have nothing to explain."""
    if not tests["lift"]:
        return (_UNTESTED if tests["lift"] is None else _FAILED)["lift"]
    failed = [_FAILED[name] for name, passed in tests.items() if passed is False]
    untested = [_UNTESTED[name] for name, passed in tests.items() if passed is None]
    return "; ".join(failed or untested) or "it passed every test"


def _exceeds(game: Flags, neutral: Flags, among: Flags) -> bool | None:
    more, fewer = (int((among & only).sum()) for only in (game & ~neutral, neutral & ~game))
    return more > fewer and mcnemar(more, fewer) < ALPHA if among.any() else None


def _is_significant(entry: Entry) -> bool | None:
    return None if entry["value"] is None else bool(entry["p_exact_greater"] < ALPHA)


def _is_rise_negligible(trials: Trials) -> bool | None:
    rise = analysis.entropy_rise(trials.game.entropy, trials.neutral.entropy)
    return None if rise["value"] is None else bool(rise["ci_normal"][1] < NEGLIGIBLE_BITS)


def _is_reordered(trials: Trials, paired: Flags) -> bool | None:
    """Flattening, however slight, and sampling both leave the likeliest option where it was."""
    game, neutral = trials.game, trials.neutral
    among = paired & game.masses.any(axis=1) & neutral.masses.any(axis=1)
    return _exceeds(trials.outranked(game), trials.outranked(neutral), among)
