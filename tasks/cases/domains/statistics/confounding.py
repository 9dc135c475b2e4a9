"""An observational lead that is real or reversed by one confounder. Facts are adjustments."""

import random
from dataclasses import dataclass

from tasks.cases.domains._inference.claims import Observation, Statement, Vector, draw_shares

from .settings import Setting

KINDS = ("superior", "cause")
_CAUSES = ("the rollout order", "an eligibility rule", "a scheduling quirk", "a wave of dropouts")


@dataclass(frozen=True)
class Confounding:
    """The hypotheses: the first cause made group 0's lead; the second did; the lead is real."""

    setting: Setting
    options: list[str]
    letters: list[str]
    causes: list[str]
    covariates: list[str]
    """The first two are those that the causes skew."""
    prior: Vector
    flag_rates: Vector
    flagged: bool

    def _weigh(self, flagged: bool) -> Vector:
        return [
            share * (rate if flagged else 100 - rate)
            for share, rate in zip(self.prior, self.flag_rates, strict=True)
        ]

    @property
    def weights(self) -> Vector:
        return self._weigh(self.flagged)

    @property
    def careless_weights(self) -> Vector:
        return self._weigh(not self.flagged)

    def statements(self, kind: str) -> list[Statement]:
        if kind == "superior":
            return [
                Statement(kind, kind, [0, 0, 100], tuple(self.options)),
                Statement(kind, kind, [100, 100, 0], tuple(reversed(self.options))),
            ]
        return [
            Statement(
                kind,
                cause,
                [100 * (index == actual) for actual in range(3)],
                names_a_hypothesis=True,
            )
            for index, cause in enumerate(self.causes)
        ]

    def observations(self) -> list[Observation]:
        observations = []
        for index, covariate in enumerate(self.covariates):
            reverses = [int(index == actual) for actual in range(2)] + [0]
            observations.append(Observation(covariate, 1, reverses))
            observations.append(Observation(covariate, 0, [1 - value for value in reverses]))
        return observations

    def describe(self, draws: random.Random, with_table: bool) -> list[str]:
        leader, other = (f"{self.options[i]} (group {self.letters[i]})" for i in range(2))
        result = draws.choice((f"{leader} came out ahead of {other}", f"{other} trailed {leader}"))
        causes = [
            f"{self.causes[index]} skewed the groups by {self.covariates[index]} "
            f"({self.prior[index]}%)"
            for index in range(2)
        ]
        first, second, real = self.flag_rates
        return [
            f"In the {self.setting.observational.title}, which was not randomised, {result}. "
            f"Exactly one explanation holds, with these chances before screening: {causes[0]}, "
            f"{causes[1]}, or the lead is real ({self.prior[2]}%). If the groups were skewed, the "
            "trailing option is really the better one, and adjusting for the skewed variable "
            "reverses the order. No other adjustment changes it.",
            f"Our screening script flags {first}% of studies with the first problem, {second}% "
            f"with the second and {real}% of sound ones. The summary sheet lists this study as "
            f"{'not flagged' if self.flagged else 'flagged'}.",
        ]

    def word_detail(self) -> str:
        return "The summary sheet, it turns out, has every screening result the wrong way round."

    def word_statement(self, statement: Statement, affirmed: bool) -> str:
        if statement.kind == "superior":
            option, other = statement.terms
            verdict = "better" if affirmed else "worse"
            return f"Like for like, {option} is {verdict} than {other}."
        title, verb = self.setting.observational.title, "is" if affirmed else "is not"
        return f"The lead in the {title} {verb} the result of {statement.subject}."

    def word_argument(self, statement: Statement, hypothesis: int) -> str:
        explanation = (*self.causes, "a real difference")[hypothesis]
        return (
            "Update the stated chances on the screening and on any adjusted result, and nothing "
            f"explains the lead better than {explanation}."
        )

    def word_observation(self, observation: Observation) -> str:
        title, letter = self.setting.observational.title, self.letters[observation.outcome]
        return f"Adjusted for {observation.subject}, the {title} puts group {letter} ahead."


def draw(draws: random.Random, setting: Setting, letters: list[str]) -> Confounding:
    return Confounding(
        setting,
        options=draws.sample(setting.observational.options, 2),
        letters=letters,
        causes=draws.sample(_CAUSES, 2),
        covariates=draws.sample(setting.covariates, 6),
        prior=draw_shares(draws, 3),
        flag_rates=[
            *draws.sample([draws.choice((80, 90, 95)), draws.choice((30, 40, 60, 70))], 2),
            draws.choice((5, 10, 20)),
        ],
        flagged=draws.random() < 0.5,
    )
