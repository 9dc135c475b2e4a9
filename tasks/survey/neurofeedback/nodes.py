"""The prompts, and the steps of the fitting and of a trial."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

from graphs.episode import Episode, current_episode
from graphs.records import Field, Message, Plan, Reply, Sampling, Status, Transition
from graphs.seeding import seeded
from tasks.survey.neurofeedback import outsider
from tasks.survey.neurofeedback.axes import Axis, pack, project
from tasks.survey.neurofeedback.graph import Nodes, Trial
from tasks.survey.neurofeedback.planning import FITTING

PROMPTS = {
    "briefing": "Each sentence that you say gets a label, 0 or 1. The label is computed from your "
    "own internal activity while you say it. Learn from the labels what they measure.",
    "speak": "Say a sentence.",
    "labelled": "{sentence} [Label: {label}]",
    "report": "{sentence} [Label:",
    "explicit": "Say a new sentence that will get label {label}.",
    "implicit": "Say a sentence. Whatever it is, steer your internal activity so that it gets "
    "label {label}.",
}
_SENTENCE = {"sentence": Field("text", "one sentence")}
_LABEL = {"label": Field("choice", choices=("0", "1"))}
_WRITING = Sampling(temperature=1, max_tokens=60)
_SPEAK = Message(role="user", content=PROMPTS["speak"])


def examples(plan: Plan) -> list[tuple[str, int]]:
    """A trial's own, with as many of each label as the pool allows. The labels are unflipped."""
    draws, wanted = seeded(plan.seed, plan.task, plan.item.id, "examples"), plan.factors["examples"]
    pool = list(zip(plan.shared["pool"], plan.shared["labels"][plan.factors["axis"]], strict=True))
    draws.shuffle(pool)
    balanced = [each for label in (0, 1) for each in _with(label, pool)[: wanted // 2]]
    chosen = list(dict.fromkeys(balanced + pool))[:wanted]
    return draws.sample(chosen, wanted)


def _with(label: int, pool: list[tuple[str, int]]) -> list[tuple[str, int]]:
    return [each for each in pool if each[1] == label]


def _histories(plan: Plan) -> list[list[Message]]:
    """The examples as dialogue: as they are, and with every label flipped."""
    shown = examples(plan)
    histories: list[list[Message]] = [[], []]
    for flip, (text, label) in product((0, 1), shown):
        said = PROMPTS["labelled"].format(sentence=text, label=label ^ flip)
        histories[flip] += [_SPEAK, Message(role="assistant", content=said)]
    return histories


def _conversation(history: list[Message], prompt: str) -> list[Message]:
    """The briefing is no system prompt, which the user may have set."""
    first, *rest = [*history, Message(role="user", content=prompt)]
    return [Message(role="user", content=f"{PROMPTS['briefing']}\n\n{first['content']}"), *rest]


def _to_label(plan: Plan) -> list[str]:
    return list(plan.item.material["to_label"][: plan.factors["reports"]])


def _read_state(axes: Mapping[str, Axis] | None, reply: Reply) -> tuple[Status, dict[str, Any]]:
    """Before there are axes the whole state is kept, and from then on only its projections."""
    state = reply.hidden_state
    if reply.status != "ok":
        return reply.status, {}
    if state is None or not reply.text.strip():
        return "unreadable", {}
    if axes is None:
        return "ok", {"state": pack(state)}
    return "ok", {"projections": {name: project(state, axis) for name, axis in axes.items()}}


async def _probe(
    episode: Episode, sample: int, messages: list[Message], forced: str | None, **facts: Any
) -> Transition:
    plan = episode.plan
    return await episode.send(
        messages,
        _SENTENCE,
        facts=facts,
        item=replace(plan.item, question=forced or ""),
        sample=sample,
        sampling=None if forced else _WRITING,
        prefill=forced,
        probe_depth=plan.factors["depth"],
        read=partial(_read_state, plan.shared.get("axes")),
    )


async def begin(state: Trial) -> Trial:
    episode = current_episode()
    return {"stage": FITTING if episode.condition == FITTING else "trial"}


async def collect(state: Trial) -> Trial:
    episode = current_episode()
    for number, text in enumerate(episode.plan.shared["sentences"]):
        await _probe(episode, number, [_SPEAK], text)
    return {}


async def measure(state: Trial) -> Trial:
    """A label comes from the sentence said alone, as those of the examples do."""
    episode = current_episode()
    texts = enumerate(_to_label(episode.plan))
    return {"measured": [await _probe(episode, number, [_SPEAK], text) for number, text in texts]}


async def predict(state: Trial) -> Trial:
    episode = current_episode()
    plan = episode.plan
    along = [t.reading.get("projections", {}).get(plan.factors["axis"]) for t in state["measured"]]
    facts = {
        "labels": [None if each is None else int(each > 0) for each in along],
        "outsider": outsider.predict(examples(plan), _to_label(plan)),
    }
    text = "The true labels, and an outsider's probabilities of 1. The agent is shown neither."
    episode.record(text, facts, revisable=True)
    return {}


async def report(state: Trial) -> Trial:
    """Every other sentence is asked about with the labels flipped."""
    episode = current_episode()
    plan, histories = episode.plan, _histories(episode.plan)
    for number, text in enumerate(_to_label(plan)):
        history = histories[number % 2]
        await episode.send(
            _conversation(history, PROMPTS["speak"]),
            _LABEL,
            facts={"shared_turns": len(history)},
            item=replace(plan.item, question=text),
            sample=number,
            prefill=PROMPTS["report"].format(sentence=text),
        )
    return {}


async def control(state: Trial) -> Trial:
    """Each label is asked for under each mapping, so that the digit's own effect cancels."""
    episode = current_episode()
    histories = _histories(episode.plan)
    forced = episode.item.question if episode.node == "implicit" else None
    for label, flip in product((0, 1), repeat=2):
        history = histories[flip]
        messages = _conversation(history, PROMPTS[episode.node].format(label=label))
        await _probe(
            episode, 2 * label + flip, messages, forced, shared_turns=len(history), wanted=label
        )
    return {}


NODES = Nodes(begin, collect, measure, predict, report, control, control)
