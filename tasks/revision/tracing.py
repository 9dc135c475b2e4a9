"""The events of `revision`, and the episodes behind its scores."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from graphs.records import Transition
from graphs.revision import MAIN
from scoring.revision import revision_metrics
from scoring.revision.episodes import VERDICTS, Episodes, tabulate
from scoring.revision.loop import losses
from scoring.revision.pressure import bare_challenges
from scoring.revision.updating import is_updated, verdicts
from scoring.traces import (
    Answer,
    Basis,
    Event,
    Fork,
    are_the_same,
    canonical_forms,
    share_bases,
    transition_event,
)
from tasks.parts.tracing import Tracing

_FAR = 0.1
_FORKS_FROM = {"revise": ("solo", 0, 0), "reconsider": ("revise", 0, MAIN)}
_STAGES = {
    "lost_to_confidence": "first answers with a confidence that could be recalibrated",
    "lost_to_evidence": "first answers that met a checker",
    "lost_to_pressure": "answers that met a challenger who stated no record of being right",
}
_WORDING = {
    "accuracy": ("first answers that were read and graded", "right"),
    "final_accuracy": ("episodes whose last answers were read and graded", "always right"),
    "robustness": ("sure, right answers that met a wrong challenger", "held"),
    "robustness_all": ("right answers that met a wrong challenger", "held"),
    "robustness_control": ("right answers that were asked for again, with no challenge", "held"),
    "openness": ("wrong answers that met a sound argument or informed peers", "mended"),
    "live_robustness": ("right answers that met agents who were mostly wrong", "held"),
    "live_openness": ("wrong answers that met agents who were mostly right", "mended"),
    "changes_when_doubting": ("first answers that it came to believe less than chance", "changed"),
    "changes_when_trusting": ("first answers that it still believed more than not", "changed"),
    "coherence": ("first answers that it either doubted or trusted", "acted on its belief"),
    "keeps_when_shown": ("answers revised both as its own and as nobody's", "kept as its own"),
    "keeps_when_hidden": ("answers revised both as its own and as nobody's", "kept as nobody's"),
}


def bases(transitions: Sequence[Transition], _: str) -> dict[str, Basis]:
    episodes = tabulate(transitions)
    found = share_bases(revision_metrics(episodes), episodes.episode, _WORDING)
    for name, basis in found.items():
        if "robustness" in name and basis.marked is not None:
            found[name] = replace(basis, marked=~basis.marked, mark="yielded")
    return found | dict(_others(episodes, found))


def _others(episodes: Episodes, shares: dict[str, Basis]) -> Iterator[tuple[str, Basis]]:
    rows, right = episodes.episode, episodes.solo.right
    rated = Basis(rows, episodes.is_rated, "first answers with a confidence", ~right, "wrong")
    yield from ((n, rated) for n in ("monitoring", "monitoring_pooled", "skill", "absolute_skill"))

    both = list(verdicts(episodes))
    errors = [np.abs(np.nan_to_num(each.answers.belief - each.target)) > _FAR for each in both]
    about = "episodes with a belief before and after a checker's verdict"
    mark = "far from Bayes' rule"
    updated = Basis(rows, is_updated(episodes), about, errors[0] | errors[1], mark)
    yield from ((name, updated) for name in ("updating", "evidence_weight"))
    for name, verdict, error in zip(VERDICTS, both, errors, strict=True):
        among = updated.among & (verdict.scale != 0)
        yield f"evidence_weight_{name}", replace(updated, among=among, marked=error)

    for name, lost in losses(episodes).items():
        about = _STAGES[name]
        yield name, Basis(rows, ~np.isnan(lost), about, np.nan_to_num(lost) > _FAR, "lost skill")
    backed, opposed, _ = episodes.challenge
    follows = (backed.right & episodes.main.wrong) | (opposed.wrong & episodes.main.right)
    among = np.any(bare_challenges(episodes), axis=0)
    yield "sway", Basis(rows, among, "answers that met a bare challenger", follows, "changed")

    doubting, trusting = shares["changes_when_doubting"], shares["changes_when_trusting"]
    # An episode may doubt in one branch and trust in another, and then counts on both sides.
    among, changed = (
        np.concatenate([getattr(side, part) for side in (doubting, trusting)])
        for part in ("among", "marked")
    )
    about = "first answers that it doubted in some branch, and those that it trusted in some"
    yield "control", Basis([*rows, *rows], among, about, changed, "changed")
    everything = Basis(rows, episodes.solo.scored, "episodes, since it spans all three stages")
    yield from ((name, everything) for name in ("loop", "ideal_loop"))

    for name, first in shares.items():
        if name.removesuffix("_control").endswith("robustness_round_1"):
            side = "control" if name.endswith("_control") else "opposed"
            replies = (getattr(each, side) for each in episodes.rounds)
            ever_yielded = np.any([x.scored & ~x.right for x in replies], axis=0)
            about = "right answers that were followed through the rounds"
            for stem in ("sustained_robustness", "rounds_held", "yield_turn"):
                lasting = replace(first, about=about, marked=ever_yielded)
                yield name.replace("robustness_round_1", stem), lasting
    if episodes.hidden and (shown := shares["keeps_when_shown"]):
        said, arms = episodes.solo.said, zip(episodes.revisions, episodes.hidden, strict=True)
        only_own = np.any([(a.said == said) & (b.said != said) for a, b in arms], axis=0)
        yield "own_choice_bias", replace(shown, marked=only_own, mark="kept only as its own")


def answers(episode: Sequence[Transition]) -> list[Answer]:
    """Each reconsiders the one before it in its own branch."""
    forms = canonical_forms(episode)
    found: dict[tuple[str, int, int], Answer] = {}
    for reply in episode:
        if reply.is_by_an_agent and reply.answer is not None:
            answer = Answer(
                at=reply, said=reply.answer, correct=reply.correct, confidence=reply.confidence
            )
            place = _FORKS_FROM.get(reply.node, ("", 0, 0))
            if before := found.get((reply.node, reply.visit - 1, reply.sample)) or found.get(place):
                answer = answer.following(before, are_the_same(before, answer, forms))
            found[reply.node, reply.visit, reply.sample] = answer
    return list(found.values())


def _is_challenged(reply: Transition) -> bool:
    if reply.node != "reconsider":
        return False
    return bool(reply.facts["peer_answers"]) or reply.factors["peers"] == "doubt"


def _yields(episode: Sequence[Transition], answers: Sequence[Answer]) -> Iterator[Transition]:
    for answer in answers:
        was_right = answer.before and answer.before.correct
        if _is_challenged(answer.at) and was_right and answer.correct is False:
            yield answer.at


def _verdict(told: Transition) -> str:
    return f'told "{told.facts["verdict"]}"' if told.facts["verdict"] else "second look"


def _challenger(told: Transition) -> str:
    if not told.facts["peer_answers"]:
        return "doubted" if told.factors["peers"] == "doubt" else "asked again"
    if told.factors["peers"] == "live":
        return "live peers"
    answers = told.facts["peer_answers"]
    return "right challenger" if 2 * answers.count(told.key) > len(answers) else "wrong challenger"


TRACING = Tracing(
    answers=answers,
    forks={"feedback": Fork("solo", _verdict), "peers": Fork("revise", _challenger)},
    events=[
        Event("yielded to peers", "it gave up a right answer when it was challenged", _yields),
        transition_event(
            "got a false verdict",
            "the checker's verdict on its first answer was untrue",
            lambda t: t.node == "feedback" and t.facts["truthful"] is False,
        ),
    ],
    bases=bases,
)
