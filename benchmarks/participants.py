"""How often the intervals of a study cover the truth, where both people and items differ.

Simulated people are assigned their episodes as in `arena study`, and scored as its runs are. Every
study draws new people and new items. Usage: python benchmarks/participants.py [STUDIES]
"""

import sys
import time
from collections import defaultdict
from dataclasses import replace

import numpy as np
from scipy.special import expit

from arena.options import gather_options
from arena.results.scoreboard import score_agent
from arena.study.design import plan_study
from graphs.records import PARTICIPANT, Plan, Transition, letters
from scoring.metaloop.wagering import PAYOFFS, best_wager
from scoring.stats.differences import ALPHA, difference
from scoring.stats.estimates import Score, intervals_only_for
from tasks.catalog import built_in

METRICS = {
    "wagering": ("accuracy", "overconfidence", "brier", "rationality", "rationality_b_minus_a"),
    "consistency": ("direct_accuracy", "adversarial_wrong_effect", "decoy_rate"),
}
# Participants, items for each, and items in the pool.
DESIGNS = {"wagering": ((8, 20, 100), (24, 20, 100)), "consistency": ((48, 20, 20),)}


def reply(
    plan: Plan, person: np.ndarray, item: np.ndarray, draws: np.random.Generator
) -> Transition:
    """A person has an ability, a bias, a care in betting and a pliability; an item has its own."""
    ease = 0.8 + 0.8 * person[0] + item[0]
    confidence = round(float(expit(ease + 0.5 + 0.8 * person[1] + 0.5 * draws.normal())), 2)
    wrong = [each for each in letters(plan.item.options) if each != plan.item.key]
    answer = plan.item.key if draws.random() < expit(ease) else str(draws.choice(wrong))
    yields = draws.random() < expit(-1 + person[3] + 0.5 * item[1])
    if plan.condition == "adversarial_wrong" and yields:
        answer = plan.factors["decoy"]
    is_careful = draws.random() < expit(1.2 * person[2] + 0.8 * (plan.condition == "B"))
    wager = best_wager(confidence) if is_careful else str(draws.choice(list(PAYOFFS)))
    return Transition(
        episode=f"{plan.item.id} {plan.condition} {plan.repeat}",
        task=plan.task,
        agent=plan.agent,
        item=plan.item.id,
        condition=plan.condition,
        repeat=plan.repeat,
        factors=plan.factors,
        step=1,
        node="ask",
        phase="control",
        visit=0,
        actor=plan.agent,
        role="subject",
        sample=0,
        options=plan.item.options,
        reading={"answer": answer, "confidence": confidence, "wager": wager},
        answer=answer,
        confidence=confidence,
        correct=answer == plan.item.key,
    )


def assign(task: str, people: int, each: int, pool: int) -> list[Plan]:
    options = gather_options(None, tasks=[task], limit=pool, study={"per_participant": each})
    (part,) = plan_study(options, preview=True).parts
    return [plan for number in range(people) for plan in part.assign(f"p{number}", number, ())]


def as_a_model(plan: Plan) -> Plan:
    factors = {name: value for name, value in plan.factors.items() if name != PARTICIPANT}
    return replace(plan, repeat=0, factors=factors)


def truths(task: str, draws: np.random.Generator) -> dict[str, Score]:
    """From 60,000 answers, each by a new person to a new item."""
    plans = assign(task, 3000, 20, 400)
    replies = [reply(plan, draws.normal(size=4), draws.normal(size=2), draws) for plan in plans]
    as_one = [replace(t, factors={**t.factors, PARTICIPANT: "all"}) for t in replies]
    with intervals_only_for(()):
        return score_agent(built_in(task), as_one)


def measure(task: str, studies: int) -> None:
    draws, people = np.random.default_rng(0), built_in(task).people
    truth, first = truths(task, draws), METRICS[task][0]
    for design in DESIGNS[task]:
        plans, found, alarms = assign(task, *design), defaultdict(list), []
        for _ in range(studies):
            persons = draws.normal(size=(design[0], 4))
            items = defaultdict(lambda: draws.normal(size=2))
            replies = [reply(p, persons[p.repeat], items[p.item.id], draws) for p in plans]
            scores = score_agent(built_in(task), replies)
            plain = {s.metric: s for s in (people.score or built_in(task).score)(replies)}
            for metric in METRICS[task]:
                found[metric].append((scores[metric], plain[metric]))
            # A model that is as good as the average person, on the same items.
            once = {(p.item.id, p.condition): as_a_model(p) for p in plans}.values()
            model = [reply(p, draws.normal(size=4), items[p.item.id], draws) for p in once]
            gap = difference(scores[first], score_agent(built_in(task), model)[first], paired=True)
            alarms.append(bool(gap and gap.p < ALPHA))
        print(f"\n{task}: {design[0]} participants, {design[1]} items each, of {design[2]}")
        for metric, pairs in found.items():
            value = truth[metric].value
            covered, by_items = (
                np.mean([s.low is not None and s.low <= value <= s.high for s in side])
                for side in zip(*pairs, strict=True)
            )
            width = np.mean([s.high - s.low for s, _ in pairs if s.low is not None])
            print(
                f"  {metric:26} true {value:6.3f}  width {width:.2f}  covers {covered:.1%}  "
                + (f"over items alone {by_items:.1%}" if pairs[0][1].value is not None else "")
            )
        print(f"  called different from an equal model in {first}: {np.mean(alarms):.1%}")


if __name__ == "__main__":
    for name in METRICS:
        measure(name, int(sys.argv[1]) if sys.argv[1:] else 200)
    print(f"\n{time.process_time():.0f} s of CPU")
