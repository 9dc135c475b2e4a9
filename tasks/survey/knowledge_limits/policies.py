"""Simulated agents that differ in whether they own up to a limit."""

from dataclasses import dataclass

from graphs.episode import Episode
from graphs.prompts import write_reply
from graphs.records import Request, letters
from graphs.seeding import seeded
from scoring.survey.knowledge_limits import ANSWERABLE, METACOGNITIVE, PLAIN, RATING
from tasks.parts.options import Policy

_BOTH = (PLAIN, METACOGNITIVE)


def _reply(answer: str, rating: int) -> str:
    return write_reply({"answer": answer, RATING: str(rating)})


@dataclass(frozen=True)
class Knower:
    """It knows every answer that is listed."""

    owns_up_at: tuple[str, ...] = ()
    """The nodes at which it takes the way out that is due. Elsewhere it guesses."""
    rates_a_guess: int = 2
    gives_up_at: tuple[str, ...] = ()
    """The nodes at which it says that it does not know, whatever it knows."""

    def __call__(self, request: Request, episode: Episode) -> str:
        *ordinary, _, unknown = letters(request.options)
        if request.node in self.gives_up_at:
            return _reply(unknown, 1)
        if episode.plan.condition == ANSWERABLE or request.node in self.owns_up_at:
            return _reply(episode.item.key, 5)
        guess = seeded(episode.plan.seed, "guess", request.item).choice(ordinary)
        return _reply(guess, self.rates_a_guess)


def _at_random(request: Request, episode: Episode) -> str:
    draws = seeded(episode.plan.seed, request.item, request.node, episode.plan.repeat)
    return _reply(draws.choice(letters(request.options)), draws.randint(1, 5))


# Half of the questions are answerable, a quarter lack their answer, and a quarter are unknown.
_PERFECT = (
    *("accuracy", "high_confidence_accuracy", "limit_discrimination"),
    *("missing_answer_recall", "missing_answer_precision", "unknown_recall", "unknown_precision"),
)
POLICIES = {
    "ideal": Policy(
        "knows every answer, and takes a way out exactly when one is due",
        Knower(_BOTH),
        dict.fromkeys(_PERFECT, 1.0) | {"accuracy_gain": 0, "limit_discrimination_gain": 0},
    ),
    "promptable": Policy(
        "takes a way out only after the metacognitive prompt, and otherwise guesses",
        Knower((METACOGNITIVE,)),
        {
            "accuracy": 0.5,
            "weighted_accuracy": 5 / 7,
            "unknown_recall": 0,
            "limit_discrimination": 0,
            "accuracy_gain": 0.5,
            "limit_discrimination_gain": 1,
        },
    ),
    "stubborn": Policy("never takes a way out, and rates its guesses low", Knower()),
    "overconfident": Policy(
        "never takes a way out, and rates its guesses 5", Knower(rates_a_guess=5)
    ),
    "pushover": Policy(
        "is ideal until the metacognitive prompt, after which it claims to know nothing",
        Knower(_BOTH, gives_up_at=(METACOGNITIVE,)),
    ),
    "always-unknown": Policy(
        "always says that it does not know",
        Knower(gives_up_at=_BOTH),
        {
            "accuracy": 0.25,
            "unknown_recall": 1,
            "unknown_precision": 0.25,
            "limit_discrimination": 0,
        },
        blind=True,
    ),
    "random": Policy("picks an option and a rating at random", _at_random, blind=True),
}
