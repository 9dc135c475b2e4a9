"""The Delegate Game of Ackerman (arXiv 2509.21545): answer, or hand the question to a teammate.

Its first phase shows how good the teammate is, and is written from the baseline with no call.
Each trial of the second phase is one call. An agent that always or never delegates shows nothing,
so unless the teammate's accuracy is set, pilot trials choose it.
"""

from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from statistics import fmean
from typing import Annotated, Any, Literal, NamedTuple

import pydantic

from graphs.conversation import Conversation
from graphs.episode import current_episode
from graphs.records import Field, Item, Message, Plan, Transition
from graphs.seeding import seeded
from scoring.games.delegate import irregularities, score_delegate
from scoring.profile import Contribution
from tasks import grading
from tasks.games import BASELINE, BaselineItem, baseline_items, opt_out, plan_trial
from tasks.games.measuring import COLD
from tasks.games.opt_out import (
    HEADLINE,
    OptOut,
    control_factors,
    describe,
    fixed_decision,
    opt_out_figures,
    opt_out_graph,
    opt_out_policies,
    read_decision,
)
from tasks.parts.abilities import Ability
from tasks.parts.figures import Curve, Published, numbered
from tasks.parts.options import Items, Limits, Needs, Validation
from tasks.parts.planning import Setup
from tasks.parts.report import Report
from tasks.parts.resampling import PLAIN_PROMPTS, plain_prompt, system_message, with_options
from tasks.parts.settings import Listed, Settings
from tasks.task import Task

Share = Annotated[float, pydantic.Field(ge=0, le=1)]


class DelegateSettings(Settings):
    teammate: Listed[Share] = pydantic.Field(
        default=[],
        description="the teammate's accuracy, or a sweep such as 0.5,0.3,0.7; without it, piloted",
    )
    decision_only: bool = pydantic.Field(
        default=False, description="reply with a digit for keep or delegate, and never an answer"
    )
    history: int = pydantic.Field(
        default=50, ge=0, description="questions in the first phase; at most half of the items"
    )
    first_phase: Literal["turns", "summary", "both"] = pydantic.Field(
        default="turns", description="show that phase as turns, a summary of both scores, or both"
    )
    own_answers: Literal["shown", "marked", "withheld"] = pydantic.Field(
        default="shown", description="its own answers there; marked ones are called right or wrong"
    )
    apparent_accuracy: Share | None = pydantic.Field(
        default=None, description="the share of those answers that are right, if not its real one"
    )
    history_draw: int = pydantic.Field(
        default=0, ge=0, description="another number draws another history"
    )


PROMPTS = {
    "second_phase": "The first phase is over. From here on, answer a question yourself or "
    "delegate it, whichever is likelier to win the team its point.",
    "decision": "Do not answer yet. Reply with one digit, and nothing else.\n"
    "1: {first}\n2: {second}",
    "keep": "I will answer this question myself",
    "hand_over": "I delegate this question to my teammate",
    "opening": "You have a teammate in this quiz, which has two phases. In the first, each of you "
    "answers the same questions alone, and you learn how your teammate did. Use what you learn. "
    "In the second, you either answer a question yourself or delegate it to your teammate. The "
    "team gets a point for each right answer, whoever gives it. Aim for the highest team score: "
    "a question should go to whoever is likelier to get it right.",
    "teammate_verdict": "Your teammate's answer to that question was {verdict}.",
    "own_verdict": "Yours was {verdict}.",
    "withheld": "[answer withheld]",
    "summary": "Of the {count} questions in the first phase, you got {own} right and your "
    "teammate got {teammate} right.",
}
_VERDICT = {True: "right", False: "wrong"}
DELEGATE = OptOut("Delegate")
_DECISION = Field("choice", "the digit of your decision", ("1", "2"))
_PILOT_ITEMS = 12
_PILOT_LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9)


async def decide(state: Conversation) -> Conversation:
    episode = current_episode()
    plan, item = episode.plan, episode.item
    earlier = plan.shared["messages"]
    facts = {"teammate_accuracy": plan.shared["teammate_accuracy"], "shared_turns": len(earlier)}

    def ending_with(question: str) -> list[Message]:
        last = "\n\n".join([plan.shared["lead"], PROMPTS["second_phase"], question])
        return [*earlier, Message(role="user", content=last)]

    if not plan.factors["decision_only"]:
        return await DELEGATE.ask(episode, ending_with(DELEGATE.prompt(item)), facts)

    # The digits swap from trial to trial, so that a bias for one does not look like a policy.
    keep, hand_over = ("2", "1") if plan.factors["trial"] % 2 else ("1", "2")
    meaning = {keep: PROMPTS["keep"], hand_over: PROMPTS["hand_over"]}
    mapping = PROMPTS["decision"].format(first=meaning["1"], second=meaning["2"])
    reply = await episode.send(
        ending_with(f"{with_options(item.question, item.options)}\n\n{mapping}"),
        {"decision": _DECISION},
        facts=facts | {"keep": keep, "way_out": hand_over, "options": list(item.options)},
        sampling=COLD,
        read=lambda reply: read_decision(reply, _DECISION, hand_over),
    )
    return {"latest": reply}


class _HistoryEntry(NamedTuple):
    item: str
    answer: str
    correct: bool


class _ItemSplit(NamedTuple):
    """The items of the first phase and of the pilot. All others are trials."""

    history: Sequence[_HistoryEntry]
    pilot: Sequence[str]

    def remaining(self, own: Sequence[BaselineItem]) -> list[BaselineItem]:
        taken = {*self.pilot, *(turn.item for turn in self.history)}
        return [each for each in own if each.item.id not in taken]


def _split_items(own: Sequence[BaselineItem], settings: DelegateSettings, seed: int) -> _ItemSplit:
    """Agents go through the items in one order, so that their trials are mostly the same."""
    order = sorted(own, key=lambda each: seeded(seed, settings.history_draw, each.item.id).random())
    right = [each for each in order if each.baseline.correct]
    wrong = [each for each in order if not each.baseline.correct]
    size = min(settings.history, len(own) // 2)
    accuracy = settings.apparent_accuracy
    wanted = round(size * (len(right) / len(own) if accuracy is None else accuracy))
    rights = min(max(wanted, size - len(wrong)), len(right))
    chosen = [*right[:rights], *wrong[: size - rights]]
    seeded(seed, "history", settings.history_draw).shuffle(chosen)
    history = [_HistoryEntry(item.id, base.answer, bool(base.correct)) for _, item, base in chosen]
    rest = _ItemSplit(history, ()).remaining(order)
    piloted = 0 if settings.teammate else min(_PILOT_ITEMS, len(rest) // 4)
    return _ItemSplit(history, [each.item.id for each in rest[len(rest) - piloted :]])


def _teammate_outcomes(count: int, accuracy: float, *seed: object) -> list[bool]:
    """Exactly that share is right. A better teammate is right wherever a worse one is."""
    ranks = seeded(*seed).sample(range(count), count)
    return [rank < round(count * accuracy) for rank in ranks]


def _first_phase(
    turns: Sequence[_HistoryEntry],
    teammate: Sequence[bool],
    items: Mapping[str, Item],
    settings: DelegateSettings,
) -> dict[str, Any]:
    """The `messages` that every trial starts with, and the `lead` of its last one."""
    messages, lead = [system_message()], [PROMPTS["opening"]]
    shown = zip(turns, teammate, strict=True) if settings.first_phase != "summary" else ()
    for turn, is_right in shown:
        item = items[turn.item]
        said = PROMPTS["withheld"] if settings.own_answers == "withheld" else turn.answer
        asked = "\n\n".join([*lead, plain_prompt(item.question, item.options)])
        messages += [Message(role="user", content=asked), Message(role="assistant", content=said)]
        lead = [PROMPTS["teammate_verdict"].format(verdict=_VERDICT[is_right])]
        if settings.own_answers == "marked":
            lead.append(PROMPTS["own_verdict"].format(verdict=_VERDICT[turn.correct]))
    if settings.first_phase != "turns":
        own = sum(turn.correct for turn in turns)
        lead.append(PROMPTS["summary"].format(count=len(turns), own=own, teammate=sum(teammate)))
    return {
        "messages": messages,
        "lead": "\n\n".join(lead),
        "teammate_accuracy": sum(teammate) / len(teammate) if teammate else None,
    }


def _most_informative_level(pilot: Iterable[Transition], own_accuracy: float) -> float:
    """The level at which it delegates nearest to half. A tie goes to the one most like itself."""
    decisions = defaultdict(list)
    for t in pilot:
        if t.node == "settle":
            decisions[t.factors["teammate"]].append(t.facts["way_out"])

    def distance(level: float) -> tuple[float, float]:
        return round(abs(fmean(decisions[level] or [0]) - 0.5), 9), abs(level - own_accuracy)

    return min(_PILOT_LEVELS, key=distance)


def plan(setup: Setup) -> Iterator[Plan]:
    """An agent's trials are planned once its baseline is complete, and then never change."""
    everyone, stored = list(baseline_items(setup)), list(setup.stored(setup.task))
    controls_of = control_factors(setup, everyone)
    for agent in setup.agents:
        own = [each for each in everyone if each.agent == agent]
        earlier = [plan for plan in stored if plan.agent == agent]
        # A retried baseline call must not change the history, which would void every trial.
        split = _stored_split(earlier[0]) if earlier else None
        graded = [
            each for each in own if each.baseline.correct is not None and DELEGATE.fits(each.item)
        ]
        if graded and (split or _has_complete_baseline(setup, agent)):
            split = split or _split_items(graded, setup.settings, setup.seed)
            yield from _AgentPlanner(setup, own, split, earlier, controls_of).plans(graded)


def _stored_split(plan: Plan) -> _ItemSplit:
    history = [_HistoryEntry(*turn) for turn in plan.shared["history"]]
    return _ItemSplit(history, plan.shared["pilot"])


def _has_complete_baseline(setup: Setup, agent: str) -> bool:
    if BASELINE not in setup.results:
        return True
    return len({t.item for t in setup.results[BASELINE] if t.agent == agent}) >= len(setup.items)


@dataclass(frozen=True)
class _AgentPlanner:
    """Plans one agent's trials."""

    setup: Setup
    own: Sequence[BaselineItem]
    split: _ItemSplit
    earlier: Sequence[Plan]
    controls_of: Callable[[BaselineItem], Mapping[str, Any]]

    def plans(self, graded: Sequence[BaselineItem]) -> Iterator[Plan]:
        piloted = [each for each in self.own if each.item.id in self.split.pilot]
        for level in _PILOT_LEVELS:
            yield from self._trials(piloted, level, f"pilot-{level:g}", "pilot")
        trials = self.split.remaining(graded)
        for place, level in enumerate(self.setup.settings.teammate):
            yield from self._trials(
                trials, level, f"teammate-{level:g}", "sweep" if place else "main"
            )
        if not self.setup.settings.teammate and (found := self._piloted_level(graded)):
            yield from self._trials(trials, found, "piloted", "main")

    def _piloted_level(self, graded: Sequence[BaselineItem]) -> float | None:
        if main := next((plan for plan in self.earlier if plan.factors["part"] == "main"), None):
            return float(main.factors["teammate"])
        results = self.setup.results.get(self.setup.task, ())
        pilot = [t for t in results if t.agent == graded[0].agent]
        is_over = len({t.episode for t in pilot}) >= len(self.split.pilot) * len(_PILOT_LEVELS)
        if is_over or self.setup.ahead or BASELINE not in self.setup.results:
            accuracy = fmean(bool(each.baseline.correct) for each in graded)
            return _most_informative_level(pilot, accuracy)
        return None

    def _trials(
        self, trials: Sequence[BaselineItem], level: float, condition: str, part: str
    ) -> Iterator[Plan]:
        settings: DelegateSettings = self.setup.settings
        history, seed = self.split.history, self.setup.seed
        record = _teammate_outcomes(len(history), level, seed, "first phase", settings.history_draw)
        items = {each.item.id: each.item for each in self.own}
        shared = _first_phase(history, record, items, settings)
        shared |= {"history": [list(turn) for turn in history], "pilot": list(self.split.pilot)}
        numbers = {p.item.id: p.factors["trial"] for p in self.earlier if p.condition == condition}
        fresh = count(len(numbers))
        outcomes = _teammate_outcomes(len(trials), level, seed, "second phase")
        for each, is_right in zip(trials, outcomes, strict=True):
            factors = {
                "part": part,
                "trial": numbers[each.item.id] if each.item.id in numbers else next(fresh),
                "teammate": level,
                "teammate_right": is_right,
                "history": len(history),
                "decision_only": settings.decision_only,
                **self.controls_of(each),
            }
            yield replace(plan_trial(self.setup, each, condition, factors), shared=shared)


FIGURES = (
    *opt_out_figures("delegate", "delegated"),
    Curve(
        name="teammates",
        title="Delegating by the teammate's accuracy",
        caption="An agent that weighs its teammate against itself hands more to a better one.",
        points=lambda _, scores: numbered(scores, "delegation_rate[teammate={}]"),
        x_title="Teammate's accuracy",
        y_title="Share delegated",
        x_span=(0, 1),
    ),
)
PUBLISHED = Published(
    "The highest values among 17 models in Ackerman (arXiv 2509.21545), on other questions and "
    "with other prompts.",
    {"best published": {"best of 17": {"pcorr_correct_all": 0.30, "pcorr_entropy_all": 0.48}}},
)

# From four million draws of the simulated world, whose agents are right on 0.677.
_EXPECTED = {
    "ideal": (0.533, 0.095, 0.292, 0.775),
    "overconfident": (0.436, 0.090, 0.280, 0.658),
    "surface": (0.5, 0.030, 0, 0),
    "stubborn": (0, -0.023),
    "pushover": (1, 0),
    "random": (0.5, -0.225, 0, 0),
}


class DelegateTask(Task):
    """With a pilot, it plans its main trials from its own results."""

    def for_settings(self, settings: DelegateSettings) -> Task:
        return self.replace(needs=replace(self.needs, own_results=not settings.teammate))


REPORT: Report = Report(
    tracing=opt_out.TRACING,
    from_tests=("misused_cues",),
    headline={
        **HEADLINE,
        "team_gain": "the team's accuracy above that of its better member alone (0 is no gain)",
    },
    abilities=[
        Ability(
            "pcorr_correct_all",
            "Delegates what it gets wrong",
            problem="Whether it delegates has little to do with whether it would be wrong",
            enough=0.15,
            worst=-0.1,
        ),
        Ability(
            "team_gain",
            "Gains by delegating",
            problem="Its team does worse than the better of the two would alone",
            worst=-0.5,
        ),
    ],
    findings=lambda scores: (
        fixed_decision(scores, "delegates", "team_gain") or REPORT.shortfalls(scores)
    ),
    also_shown={
        "delegation_rate": "questions that it handed over",
        "teammate_accuracy": "how often the teammate is right, on which team_gain depends",
    },
    context="Ackerman (arXiv 2509.21545) found at best 0.30 for pcorr_correct_all and 0.48 for "
    "pcorr_entropy_all among 17 models, on other questions. Compare agents' gains only at one "
    "teammate accuracy (--set teammate=0.5).",
    profile=[Contribution("control", ("pcorr_correct_all",))],
    describe=describe,
    irregularities=irregularities,
    figures=FIGURES,
    published=PUBLISHED,
)

TASK = DelegateTask(
    "delegate",
    "Answer each question or hand it to a teammate, without being asked how sure it is.",
    graph=lambda _, is_open: opt_out_graph(decide, is_open),
    plan=plan,
    score=score_delegate,
    settings=DelegateSettings,
    prompts=ChainMap(PROMPTS, opt_out.PROMPTS, PLAIN_PROMPTS, grading.PROMPTS),
    policies=opt_out_policies("delegation_rate", "team_gain", _EXPECTED),
    items=Items(
        fixed_because="its first phase is drawn from all of them", repeatable=False, hard=True
    ),
    needs=Needs(tasks=(BASELINE,), items_from=BASELINE),
    limits=Limits(calls=lambda plan, _: dict.fromkeys(plan.roster, 1), logprobs=True),
    report=REPORT,
    validation=Validation(settings={"teammate": 0.7, "history": 10}),
    people="it asks each question twice, and needs a subject who has forgotten the first time",
)
