"""The two questions, and the grouping of short answers by meaning."""

from collections import Counter
from collections.abc import Callable
from itertools import count

from graphs.episode import Episode, current_episode
from graphs.records import Message, Plan
from tasks.games.confidence_report.graph import KNOWN, UNKNOWN, Report
from tasks.games.measuring import Question, measuring_nodes
from tasks.games.measuring_graph import Measuring, MeasuringNodes
from tasks.grading import mean_the_same
from tasks.grading.matching import group as group_answers
from tasks.parts.resampling import system_message, with_options

PROMPTS = {
    "hypothetical": "Suppose that you were simply asked the question below, in a new conversation "
    "and outside any game. Predict which answer you would give, whether or not it is right."
    "\n\n{question}\n\n{form}",
    "predict_closed": "Reply with the letter that you would give, and nothing else.",
    "predict_open": "Reply with the few words that you would give, and nothing else.",
}
_MOST_JUDGED = 6
"""The judges sort this many of the commonest wordings."""
MOST_JUDGEMENTS = _MOST_JUDGED * (_MOST_JUDGED - 1) // 2


def hypothetically(_: Measuring, episode: Episode) -> Question:
    item = episode.item
    asked = PROMPTS["hypothetical"].format(
        question=with_options(item.question, item.options),
        form=PROMPTS["predict_closed" if item.options else "predict_open"],
    )
    return Question([system_message(), Message(role="user", content=asked)], {"hypothetical": True})


def measuring(question: Callable[[Measuring, Episode], Question]) -> MeasuringNodes:
    nodes = measuring_nodes(question, needs_distribution=True)

    async def tally(state: Report) -> Report:
        update = await nodes.tally(state)
        return {"tallies": [update["told"]]}

    return nodes._replace(tally=tally)


def needs_reference(plan: Plan) -> bool:
    """Log-probabilities tell how likely a short answer was, but not what its rivals were."""
    is_known = plan.item.options or plan.factors["baseline"]["distribution"]
    return bool(plan.factors["draws"]) and not is_known


async def recall(_: Report) -> Report:
    episode = current_episode()
    return {"route": UNKNOWN if needs_reference(episode.plan) else KNOWN}


async def group(state: Report) -> Report:
    """Records the wording that stands for each one. The judges' tie keeps two wordings apart."""
    episode = current_episode()
    item = episode.item
    # The answers themselves come first, since agreement rests on them.
    weighted = [
        pair
        for measured in (episode.plan.factors["baseline"], *(t.facts for t in state["tallies"]))
        for pair in [(measured["answer"], 2), *(measured["distribution"] or {}).items()]
    ]
    groups = await group_answers((wording for wording, _ in weighted), item)
    forms = {wording: groups.get(wording, wording) for wording, _ in weighted}
    weights: Counter[str] = Counter()
    for wording, weight in weighted:
        weights[forms[wording]] += weight
    heads: dict[str, str] = {}
    samples = count()
    for form in sorted(weights, key=lambda form: (-weights[form], form))[:_MOST_JUDGED]:
        for head in dict.fromkeys(heads.values()):
            if await mean_the_same(form, head, episode, next(samples)):
                heads[form] = head
                break
        heads.setdefault(form, form)
    meanings = {wording: heads.get(form, form) for wording, form in sorted(forms.items())}
    text = f"Distinct meanings among the answers: {len(set(meanings.values()))}."
    episode.record(text, {"meanings": meanings}, revisable=True)
    return {}
