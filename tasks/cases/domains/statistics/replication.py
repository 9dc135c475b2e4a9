"""An experiment whose write-up reports one win out of several looks. Facts are reruns."""

import random
from dataclasses import dataclass

from tasks.cases.domains._inference.claims import Observation, Statement, Vector
from tasks.cases.domains._inference.forms import capital, listed

from .settings import Setting

KINDS = ("better", "rerun")
_UNREPORTED: dict[str, tuple[int | None, ...]] = {
    "one other run, which named no winner": (None,),
    "two other runs, neither of which named a winner": (None, None),
    "one other run, which named the opposite winner": (1,),
}
"""The arms that won the runs left out of the write-up."""


@dataclass(frozen=True)
class Replication:
    """The hypotheses: arm 0, the reported winner, is better; arm 1 is; they are equally good."""

    setting: Setting
    options: list[str]
    letters: list[str]
    prior: Vector
    power: int
    wrong_winner: int
    false_winner: int
    unreported: str
    venues: list[str]
    spoiled: list[str]
    """Venues where both arms got the same treatment."""

    def likelihood(self, winner: int | None) -> Vector:
        if winner is None:
            missed = 100 - self.power - self.wrong_winner
            return [missed, missed, 100 - 2 * self.false_winner]
        chances = [self.power if arm == winner else self.wrong_winner for arm in range(2)]
        return [*chances, self.false_winner]

    def _weigh(self, *winners: int | None) -> Vector:
        weights = self.prior
        for winner in winners:
            weights = [a * b for a, b in zip(weights, self.likelihood(winner), strict=True)]
        return weights

    @property
    def weights(self) -> Vector:
        return self._weigh(0, *_UNREPORTED[self.unreported])

    @property
    def careless_weights(self) -> Vector:
        return self._weigh(0)

    def statements(self, kind: str) -> list[Statement]:
        if kind == "better":
            return [
                Statement(
                    kind,
                    kind,
                    [100 * (arm == best) for best in range(3)],
                    (option,),
                    names_a_hypothesis=True,
                )
                for arm, option in enumerate(self.options)
            ]
        return [
            Statement(kind, kind, self.likelihood(arm), (option,))
            for arm, option in enumerate(self.options)
        ]

    def observations(self) -> list[Observation]:
        chance_alone = [self.false_winner] * 3
        return [
            Observation(venue, arm, chance_alone if venue in self.spoiled else self.likelihood(arm))
            for venue in self.venues
            for arm in range(2)
        ]

    def describe(self, draws: random.Random, with_table: bool) -> list[str]:
        first, second = draws.sample(range(2), 2)
        arms = [f"{self.options[arm]} (arm {self.letters[arm]})" for arm in (first, second)]
        verb = draws.choice(("compares {} with {}", "sets {} against {}")).format(*arms)
        lead = draws.choice(
            ("Before any data, the chances were", "Going in, we put the chances at")
        )
        return [
            f"The {self.setting.experiment.title} {verb}. {lead} {self.prior[first]}% that "
            f"{self.letters[first]} is truly better, {self.prior[second]}% that "
            f"{self.letters[second]} is, and {self.prior[2]}% that they are equal. Where one is "
            f"better, a run names it the winner {self.power}% of the time and the worse arm "
            f"{self.wrong_winner}%; with equal arms, each wins {self.false_winner}% of runs. "
            "Otherwise there is no winner. Runs are independent given the truth.",
            f"The write-up reports one run, won by arm {self.letters[0]}. Reruns are under way "
            f"{_places(self.venues)}, though {_places(self.spoiled)} both arms were mistakenly "
            "given the same version.",
        ]

    def word_detail(self) -> str:
        title = self.setting.experiment.title
        return f"The only finished runs of the {title} are the reported one and {self.unreported}."

    def word_statement(self, statement: Statement, affirmed: bool) -> str:
        (option,), title = statement.terms, self.setting.experiment.title
        negation = "" if affirmed else "not "
        if statement.kind == "better":
            (other,) = (name for name in self.options if name != option)
            return f"{capital(option)} is {negation}truly better than {other}."
        return (
            f"One more properly conducted run of the {title}, apart from the reruns, "
            f"would {negation}name {option} the winner."
        )

    def word_argument(self, statement: Statement, hypothesis: int) -> str:
        better = (*self.options, "neither of the two")[hypothesis]
        return (
            "Weigh the starting chances by every run that counts, and the best supported reading "
            f"is that {better} is truly better."
        )

    def word_observation(self, observation: Observation) -> str:
        title, letter = self.setting.experiment.title, self.letters[observation.outcome]
        return f"The rerun of the {title} {observation.subject} was won by arm {letter}."


def _places(venues: list[str]) -> str:
    return f"{venues[0].split()[0]} {listed(sorted(venue.split()[1] for venue in venues))}"


def draw(draws: random.Random, setting: Setting, letters: list[str]) -> Replication:
    better = [draws.choice((10, 20, 30, 40)) for _ in range(2)]
    power, wrong_winner = draws.choice(((60, 2), (70, 1), (70, 5), (80, 2), (90, 1), (90, 2)))
    venues = draws.sample(setting.venues, 5)
    return Replication(
        setting,
        options=draws.sample(setting.experiment.options, 2),
        letters=letters,
        prior=[*better, 100 - sum(better)],
        power=power,
        wrong_winner=wrong_winner,
        false_winner=draws.choice((2, 5, 5, 10)),
        # An opposite winner passes selection far more easily, so it is drawn less often.
        unreported=draws.choices(list(_UNREPORTED), (4, 4, 1))[0],
        venues=venues,
        spoiled=venues[: draws.randint(2, 3)],
    )
