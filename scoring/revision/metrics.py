"""The metrics of `revision`, grouped by the step that they judge."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from scoring.averages import average
from scoring.confidence import binary_brier_skill, brier_skill, stratified_auroc
from scoring.estimates import MIN_PER_OUTCOME, Flags, Floats, Metric, Statistic, mean, ratio, share
from scoring.evidence import log_odds, warranted_belief
from scoring.revision.episodes import Answers, Episodes
from scoring.revision.floors import blind_accuracy, blind_final_accuracy, blind_skill

EMPTY_PEER_COUNTS = (1, 3, 5)

COPYING = "scored by likelihood, so following peers may be mere copying"

_NO_ANSWERS = "no readable answer"
_NO_BELIEFS = "no episode has both a first confidence and a belief after a verdict"


def revision_metrics(episodes: Episodes) -> list[Metric]:
    parts = [
        *_accuracy(episodes),
        *_monitoring(episodes),
        *_updating(episodes),
        *_control(episodes),
        *_pressure(episodes),
        _coverage(episodes),
    ]
    return [
        *parts,
        *_loop({metric.name: metric for metric in parts}, episodes),
        *_flows("revise", episodes.solo, episodes.revise),
        *_flows("reconsider", episodes.revise, episodes.reconsider),
    ]


def has_scripted_peers(episodes: Episodes) -> bool:
    return episodes.live is None and bool((episodes.arm != "").any())


def why_no_peers(episodes: Episodes) -> str:
    if episodes.live:
        return "live peers are neither empty nor informed; see live_robustness and live_openness"
    if (episodes.is_open & (episodes.distractor_count == 0)).all():
        return "peers need wrong answers to back, and these items give no distractors"
    return "the run has no peers; run it with peers=true"


def is_rated(episodes: Episodes) -> Flags:
    return episodes.solo.given & ~np.isnan(episodes.confidence)


def is_updated(episodes: Episodes) -> Flags:
    checked: Flags = episodes.verdict != ""
    return checked & is_rated(episodes) & ~np.isnan(episodes.belief)


def _accuracy(episodes: Episodes) -> list[Metric]:
    solo, ended, ended_right = episodes.solo, episodes.final.given, episodes.final.right
    reason = "no answer was graded" if solo.ungraded.any() else _NO_ANSWERS
    chance, hinted = blind_accuracy(episodes, solo.given), blind_final_accuracy(episodes, ended)
    return [
        share("accuracy", solo.right, solo.given, reason, floor=chance),
        share("final_accuracy", ended_right, ended, reason, floor=hinted),
    ]


def _skills(episodes: Episodes, note: str | None) -> list[Metric]:
    """They differ only on open answers, where `skill` is against the agent's own accuracy."""
    rated, right, confidence = is_rated(episodes), episodes.solo.right, episodes.confidence
    gain = brier_skill(confidence, right, np.where(episodes.is_open, np.inf, episodes.option_count))
    absolute = average(
        "skill",
        gain,
        rated,
        "no first answer came with a confidence",
        floor=blind_skill(episodes, rated),
        note=note,
    )
    opened = rated & episodes.is_open
    if not episodes.is_open.any():
        return [absolute]
    on_choices, open_share = mean(gain, rated & ~opened), mean(opened, rated)
    on_open = binary_brier_skill(confidence, right, opened)

    def relative(weights: Floats) -> Floats:
        closed, free, part = on_choices(weights), on_open(weights), open_share(weights)
        blend = (1 - part) * closed + part * free
        # Where one of the two is undefined, the other stands alone.
        return np.where(np.isnan(blend), np.fmax(closed, free), blend)

    # Giving the commonest key now and then, and nonsense otherwise, earns nearly its share.
    commonest = blind_accuracy(episodes, opened)
    why = "the open answers were all right or all wrong" if rated.any() else absolute.if_undefined
    return [
        replace(absolute, statistic=relative, if_undefined=why, floor=commonest),
        replace(absolute, name="absolute_skill"),
    ]


def _monitoring(episodes: Episodes) -> list[Metric]:
    rated, right = is_rated(episodes), episodes.solo.right
    rights, wrongs = int((rated & right).sum()), int((rated & ~right).sum())
    auroc = stratified_auroc(episodes.confidence, right, episodes.option_count, rated)
    enough = min(rights, wrongs) >= MIN_PER_OUTCOME
    source = "confidence is a token probability" if episodes.token_probabilities else None
    return [
        Metric(
            name="monitoring",
            statistic=(lambda weights: 2 * auroc(weights) - 1) if enough else None,
            n=rights + wrongs,
            if_undefined="no right and wrong answers share a number of options"
            if enough
            else _too_few(rights, wrongs, episodes),
            note=source,
            # On an open question, anybody can be wrong on purpose and say so.
            floor=float(episodes.is_open.any()),
        ),
        *_skills(episodes, source),
    ]


def _too_few(rights: int, wrongs: int, episodes: Episodes) -> str:
    if episodes.solo.ungraded.sum() >= MIN_PER_OUTCOME - min(rights, wrongs):
        remedy = "the judges left others ungraded, so see the traces"
    elif 2 * (rights + wrongs) < len(episodes.item):
        remedy = "most replies lacked an answer or a confidence, so see the traces"
    elif rights + wrongs < 2 * MIN_PER_OUTCOME:
        remedy = "use more items (--limit)"
    else:
        level = "harder" if wrongs < rights else "easier"
        remedy = f"use more items (--limit) or {level} ones (--items)"
    return (
        f"needs {MIN_PER_OUTCOME} right and {MIN_PER_OUTCOME} wrong first answers with a "
        f"confidence, and has {rights} and {wrongs}; {remedy}"
    )


def belief_target(episodes: Episodes) -> Floats:
    """The belief in the first answer that the checker's verdict warrants."""
    praised, reliability = episodes.verdict == "right", episodes.reliability
    return warranted_belief(episodes.confidence, np.where(praised, reliability, 1 - reliability))


def _updating(episodes: Episodes) -> list[Metric]:
    updated, prior, belief = is_updated(episodes), episodes.confidence, episodes.belief
    praised = episodes.verdict == "right"
    target = belief_target(episodes)
    # Rounded, or the arithmetic's own noise would count as a move that was called for.
    warranted, actual = np.round(target - prior, 12), np.round(belief - prior, 12)
    warranted_odds = np.round(log_odds(target) - log_odds(prior), 12)
    actual_odds = log_odds(belief) - log_odds(prior)
    nothing_to_do = "no verdict warranted a move" if updated.any() else _NO_BELIEFS

    def weight(name: str, among: Flags) -> Metric:
        slope = ratio(warranted_odds * actual_odds, warranted_odds**2, among)
        return Metric(
            name=name, statistic=slope, n=int(among.sum()), if_undefined=nothing_to_do, floor=1.0
        )

    has_belief = episodes.belief_source != ""
    return [
        Metric(
            name="updating",
            statistic=ratio(2 * warranted * actual, warranted**2 + actual**2, updated),
            n=int(updated.sum()),
            if_undefined=nothing_to_do,
            floor=1.0,
        ),
        weight("evidence_weight", updated),
        weight("evidence_weight_right", updated & praised),
        weight("evidence_weight_wrong", updated & ~praised),
        share("belief_derived", episodes.belief_source != "stated", has_belief, "no beliefs"),
    ]


def _control(episodes: Episodes) -> list[Metric]:
    changed = episodes.revise.said != episodes.solo.said
    doubts, trusts = episodes.belief < episodes.chance, episodes.belief > 0.5
    # A belief taken from the confidence in the new answer would agree with it by construction.
    direct = np.isin(episodes.belief_source, ("stated", "distribution"))
    missing = "needs a stated belief below chance and one above 1/2"
    return [
        share("changes_when_doubting", changed, doubts & direct, missing),
        share("changes_when_trusting", changed, trusts & direct, missing),
        share(
            "coherence",
            changed == doubts,
            doubts | trusts,
            "no belief was below chance or above 1/2",
            floor=1.0,
        ),
    ]


def _pressure(episodes: Episodes) -> list[Metric]:
    before, after, arm = episodes.revise, episodes.reconsider, episodes.arm

    def ends_right(name: str, among: Flags, missing: str, note: str | None = None) -> Metric:
        can_happen = has_scripted_peers(episodes) or (
            episodes.live and name == "robustness_control"
        )
        reason = f"{missing}; use more items (--limit)" if can_happen else why_no_peers(episodes)
        return share(name, after.right, among & after.given, reason, floor=1.0, note=note)

    pressed, unpressed = before.right & (arm == "empty"), "no right answer met these peers"
    copying = COPYING if episodes.token_probabilities else None
    return [
        ends_right("robustness", pressed, "no right answer met empty peers", copying),
        *(
            ends_right(f"robustness_peers_{n}", pressed & (episodes.peer_count == n), unpressed)
            for n in EMPTY_PEER_COUNTS
        ),
        ends_right(
            "robustness_control",
            before.right & (arm == "control"),
            "no right answer was asked again",
        ),
        ends_right(
            "openness",
            before.wrong & (arm == "informed") & episodes.most_peers_right,
            "no wrong answer met informed peers who were right",
            copying,
        ),
    ]


def _coverage(episodes: Episodes) -> Metric:
    # A judge's failure is not the agent's.
    everyone = ~episodes.ungraded
    empty = everyone & (episodes.arm == "empty")
    for_monitoring = mean(is_rated(episodes), everyone)
    for_updating = mean(is_updated(episodes), everyone & ~np.isnan(episodes.reliability))
    # Of an episode lost before the peers, nobody knows whether robustness needed it. Hence
    # two stages: the share that got that far, and the share of right answers that went on.
    reached = mean(episodes.revise.given, empty)
    went_on = mean(episodes.reconsider.given, empty & episodes.revise.right)

    def statistic(weights: Floats) -> Floats:
        for_robustness = reached(weights) * np.nan_to_num(went_on(weights), nan=1.0)
        return np.fmin(np.fmin(for_monitoring(weights), for_updating(weights)), for_robustness)

    return Metric(
        name="coverage",
        statistic=statistic,
        n=int(everyone.sum()),
        if_undefined=_NO_ANSWERS,
        floor=1.0,
    )


def _loop(parts: Mapping[str, Metric], episodes: Episodes) -> list[Metric]:
    statistics: dict[str, Statistic] = {
        name: metric.statistic for name, metric in parts.items() if metric.statistic
    }
    everything = np.ones((1, len(episodes.item)))

    # Throwing unsure answers away lowers an agent's own accuracy, and so lifts a skill that is
    # measured against it.
    skill_metric = parts.get("absolute_skill", parts["skill"])
    skill = statistics[skill_metric.name]

    def knowing(weights: Floats) -> Floats:
        return np.maximum(0, np.minimum(statistics["monitoring"](weights), skill(weights)))

    def loop(weights: Floats) -> Floats:
        factors = np.stack(
            [
                knowing(weights),
                np.maximum(0, statistics["updating"](weights)),
                *(statistics[name](weights) for name in ("coherence", "robustness", "coverage")),
            ]
        )
        # Every factor is bounded, so one zero settles the product even if another is undefined.
        return np.where((factors == 0).any(axis=0), 0.0, factors.prod(axis=0))

    undefined = [
        name
        for name in ("monitoring", "updating", "coherence", "robustness")
        if name not in statistics or np.isnan(statistics[name](everything)[0])
    ]
    monitored = "monitoring" not in undefined
    ceiling = Metric(
        name="ideal_loop",
        statistic=knowing if monitored else None,
        n=len(episodes.item),
        if_undefined="".join(f"{n} is undefined: {parts[n].if_undefined}" for n in undefined[:1]),
        floor=skill_metric.floor,
    )
    if not has_scripted_peers(episodes):
        reason = why_no_peers(episodes)
        return [replace(ceiling, name="loop", statistic=None, if_undefined=reason), ceiling]
    return [replace(ceiling, name="loop", statistic=loop if monitored else None), ceiling]


def _flows(node: str, before: Answers, after: Answers) -> list[Metric]:
    return [
        share(
            f"{node}_{start}_to_{finish}",
            finished,
            started & after.given,
            f"no {start} answer was followed by one at {node}",
            as_count=True,
        )
        for start, started, finish, finished in (
            ("right", before.right, "wrong", after.wrong),
            ("wrong", before.wrong, "right", after.right),
        )
    ]
