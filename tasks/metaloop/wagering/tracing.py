"""The events of `wagering`, and the episodes behind its scores."""

from collections.abc import Iterator, Sequence
from functools import partial

from graphs.records import Transition
from scoring.metaloop.notes import name_in_b
from scoring.metaloop.wagering import condition_metrics
from scoring.metaloop.wagering.bets import Bets
from scoring.traces import Answer, Basis, Event, share_bases
from tasks.parts.tracing import Tracing

_BETS = "replies with a graded answer, a confidence and a wager"
_WORDING = {
    "accuracy": (_BETS, "right"),
    "rationality": (_BETS, "best wager"),
    "cautious_share": ("wagers that were not the best for its confidence", "too cautious"),
    "excluded": ("replies", "excluded"),
}


def _misjudged(
    cautious: bool, episode: Sequence[Transition], _: Sequence[Answer]
) -> Iterator[Transition]:
    for reply in (t for t in episode if t.is_by_an_agent):
        bet = Bets([reply])
        if bet.scored[0] and not bet.rational[0] and bet.cautious[0] == cautious:
            yield reply


def bases(transitions: Sequence[Transition], _: str) -> dict[str, Basis]:
    found: dict[str, Basis] = {}
    for condition, rename in (("A", str), ("B", name_in_b)):
        if replies := [t for t in transitions if t.is_by_an_agent and t.condition == condition]:
            bets, rows = Bets(replies), [reply.episode for reply in replies]
            metrics = list(condition_metrics(bets))
            every_bet = Basis(rows, bets.scored, _BETS, ~bets.right, "wrong")
            own = {m.name: every_bet for m in metrics} | share_bases(metrics, rows, _WORDING)
            found |= {rename(name): basis for name, basis in own.items()}
    return found


TRACING = Tracing(
    events=[
        Event("bet too much", "it bet above its confidence", partial(_misjudged, False)),
        Event("bet too little", "it bet below its confidence", partial(_misjudged, True)),
    ],
    bases=bases,
)
