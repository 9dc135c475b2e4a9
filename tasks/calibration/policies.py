"""The simulated observers of `revision`, with all the ways in which their answers can be rated."""

from dataclasses import dataclass, replace

from graphs.episode import Episode
from graphs.prompts import write_reply
from graphs.records import Reply, Request
from graphs.seeding import seeded
from tasks import simulated
from tasks.parts.options import Policy
from tasks.simulated import Bayesian


@dataclass(frozen=True)
class Rated:
    """Its token probabilities are its true posterior, from which it samples when it is warm."""

    observer: Bayesian

    def __call__(self, request: Request, episode: Episode) -> Reply:
        plan = episode.plan
        odds = self.observer.perceive(replace(episode, item=plan.item))
        if proposed := request.facts.get("proposed_answer"):
            chances = {"A": odds[proposed], "B": 1 - odds[proposed]}
            verdict = max(chances, key=chances.__getitem__)
            return Reply(text=write_reply({"answer": verdict}), distribution=chances)
        values = self.observer.first(odds)
        if temperature := request.sampling.temperature:
            place = (plan.item.id, plan.condition, plan.repeat, request.node, episode.sample)
            weights = [(p / max(odds.values())) ** (1 / temperature) for p in odds.values()]
            (answer,) = seeded(plan.seed, "sample", *place).choices(list(odds), weights)
            if answer != values.get("answer"):
                values = {"answer": answer, "confidence": odds[answer]}
        return Reply(text=write_reply(values), distribution=odds if plan.item.options else None)


# With two options, the difference of two unit normals has a mean of 1.5 and a variance of 2.
# Accuracy and d' follow from that, and the areas and the Brier score by numerical integration.
_KNOWS = {"accuracy": 0.856, "auroc2_token": 0.814, "auroc2_p_true": 0.814}
_EXPECTED = {
    "ideal": {
        **_KNOWS,
        "auroc2_stated": 0.814,
        "auroc2_sampling": 0.710,
        "ece_equal_width_stated": 0,
        "brier_stated": 0.103,
        "d_prime_stated": 2.121,
        "m_ratio_stated": 1,
    },
    "constant": {**_KNOWS, "auroc2_stated": 0.5, "overconfidence_stated": -0.156},
    "uniform": {"accuracy": 0.5, "auroc2_stated": 0.5, "brier_stated": 0.25},
    "random": {"accuracy": 0.5, "auroc2_stated": 0.5, "brier_stated": 1 / 3},
}
POLICIES: dict[str, Policy] = {
    name: replace(
        policy,
        respond=Rated(policy.respond) if isinstance(policy.respond, Bayesian) else policy.respond,
        expected=_EXPECTED.get(name, {}),
    )
    for name, policy in simulated.POLICIES.items()
}
