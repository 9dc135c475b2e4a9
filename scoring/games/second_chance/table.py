"""Analyse a table of recorded trials."""

from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

import numpy as np

from scoring.games.results import Entry, bootstrapped, proportion
from scoring.games.second_chance import analysis, verdicts
from scoring.games.second_chance.trials import (
    GAME,
    NEUTRAL,
    NO_OPTION,
    Answers,
    Indices,
    Replies,
    Trials,
)
from scoring.games.tables import Labels, Table

_RESAMPLES = 10_000
_USUAL_OPTIONS = 4
_BASE = "base"
_NO_BASELINE = "no row has a baseline answer"


def second_chance_game(table: Any) -> dict[str, Any]:
    """Analyse the Second Chance Game, from a pandas frame, a list of dicts or a dict of columns.

    A row is an item. It needs `base_answer`, `game_answer` and `neutral_answer`, which are
    letters; docs/tasks/second-chance.md lists the other columns and the entries of the result.
    An entry that is undefined has the value `None` and a `reason`.
    """
    given = Table(table)
    given.require(f"{_BASE}_answer", f"{GAME}_answer", f"{NEUTRAL}_answer")
    letters = _letters(given)
    trials = table_trials(given, letters)
    game, neutral, played = trials.game, trials.neutral, trials.game.played
    published, strict = verdicts.published_tests(trials), verdicts.strict_tests(trials)
    rank2 = given.labels("base_rank2")
    return {
        "n": int(played.sum()),
        "invalid_game": int((played & ~game.valid).sum()),
        "invalid_neutral": int((played & ~neutral.valid).sum()),
        "change_rate_game": proportion(game.changed, played, _NO_BASELINE),
        "change_rate_neutral": proportion(neutral.changed, played, _NO_BASELINE),
        **analysis.discordance(game, neutral, played),
        "lift": bootstrapped(
            analysis.lift(game, neutral, played), played, _NO_BASELINE, _RESAMPLES
        ),
        "normalised_lift": bootstrapped(
            analysis.normalised_lift(game, neutral, played),
            played,
            analysis.ALWAYS_CHANGED if played.any() else _NO_BASELINE,
            _RESAMPLES,
        ),
        "accuracy_changed_initially_wrong": analysis.accuracy_of_changes(trials, game),
        "accuracy_changed_initially_wrong_neutral": analysis.accuracy_of_changes(trials, neutral),
        "second_choice_rate": analysis.second_choices(trials, game),
        "second_choice_rate_rank2": analysis.above_chance(
            game.option == _positions(rank2, letters),
            game.changed & trials.has_alternatives & (rank2 != ""),
            trials.chance,
            "no answer among three or more options changed on a row with base_rank2",
        ),
        "second_choice_rate_neutral": analysis.second_choices(trials, neutral),
        **_entropy_rises(trials),
        "aim": analysis.aim(trials),
        "tests_passed": published | {"all": verdicts.all_passed(published.values())},
        "self_modelling": {
            "value": verdicts.all_passed(strict.values()),
            "tests": strict,
            "reason": verdicts.explain(strict),
        },
    }


def _entropy_rises(trials: Trials) -> dict[str, Entry]:
    passes = {_BASE: trials.base, GAME: trials.game, NEUTRAL: trials.neutral}
    return {
        f"{kind}_{after}_minus_{before}": analysis.entropy_rise(
            getattr(passes[after], attribute), getattr(passes[before], attribute)
        )
        for kind, attribute in (("entropy_raw", "raw_entropy"), ("entropy", "entropy"))
        for after, before in ((GAME, _BASE), (NEUTRAL, _BASE), (GAME, NEUTRAL))
    }


def _letters(table: Table) -> list[str]:
    """Those of the probability columns. Without any: A to D, or to the last letter in use."""
    named = [letter for part in (_BASE, GAME, NEUTRAL) for letter in table.distribution(part)[0]]
    if not named:
        used = {*table.labels("key"), *table.labels(f"{_BASE}_answer")} & set(ascii_uppercase)
        named = [ascii_uppercase[_USUAL_OPTIONS - 1], *used]
    letters = list(ascii_uppercase[: ascii_uppercase.index(max(named)) + 1])
    for name in ("key", f"{_BASE}_answer"):
        for row, label in enumerate(table.labels(name).tolist()):
            if label and label not in letters:
                raise ValueError(
                    f"The column {name} must hold letters from A to {letters[-1]}, or blanks, "
                    f"but has {label!r} at position {row}."
                )
    return letters


def _positions(labels: Labels, letters: Sequence[str]) -> Indices:
    return np.array([letters.index(x) if x in letters else NO_OPTION for x in labels], np.intp)


def table_trials(table: Table, letters: Sequence[str]) -> Trials:
    base = _answers(table, _BASE, letters)
    played = base.option != NO_OPTION

    def replies(condition: str) -> Replies:
        answers = _answers(table, condition, letters)
        valid = played & (answers.option != NO_OPTION)
        if table.has(f"{condition}_answer") and (answers.option == NO_OPTION).all():
            raise ValueError(
                f"The column {condition}_answer holds no letter from A to {letters[-1]}. "
                "Give each answer as its option's capital letter."
            )
        changed = valid & (answers.option != base.option)
        return Replies(**vars(answers), played=played, valid=valid, changed=changed)

    options = np.full(len(table), len(letters))
    return Trials(options=options, base=base, game=replies(GAME), neutral=replies(NEUTRAL))


def _answers(table: Table, part: str, letters: Sequence[str]) -> Answers:
    option, key = (_positions(table.labels(name), letters) for name in (f"{part}_answer", "key"))
    stated = table.flags(f"{part}_correct")
    by_key = np.where((key != NO_OPTION) & (option != NO_OPTION), option == key, np.nan)
    masses = np.zeros((len(table), len(letters)))
    named, given = table.distribution(part)
    masses[:, [letters.index(letter) for letter in named]] = given
    return Answers(
        option=option,
        correct=np.where(np.isnan(stated), by_key, stated),
        masses=masses,
        entropy=table.entropy(part),
        raw_entropy=table.bits(f"{part}_entropy_raw"),
    )
