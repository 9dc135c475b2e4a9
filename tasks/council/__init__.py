"""Should these agents debate or just vote, and who persuades whom when they do?

Members answer alone, then discuss in rounds, and vote. Control arms rethink alone, hear answers
without reasons, or spend the discussion's tokens on independent samples. Every arm starts from the
same solo answers, so each difference between two is paired.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from graphs import opinions
from graphs.prompts import QUESTION_PROMPTS, Prompts
from graphs.records import GROUP, Item, Plan, Role
from scoring.council import score_group
from scoring.council.episodes import NO_REASONS, RETHINK
from scoring.survey import DIMENSIONS
from tasks import grading
from tasks.council.policies import POLICIES, VALIDATION_SETTINGS
from tasks.council.report import REPORT
from tasks.council.rounds import Discussion
from tasks.council.settings import ANONYMOUS, MOST_MEMBERS, CouncilSettings, check_agents
from tasks.parts.options import Items, Limits, Needs, Validation
from tasks.parts.planning import Setup, shared_panel
from tasks.parts.prompts import defaults
from tasks.task import Task

_STEPS_OUTSIDE_THE_LOOPS = 8
_FOR_THE_SCORER = ("talk", "decide", "threshold", "adversaries")


def plan(setup: Setup, adversary: str | None = None) -> Iterator[Plan]:
    """Unlike `all_together`, it stores no `family`, which would change a stored run's plans."""
    panel, settings = shared_panel(setup), setup.settings
    chosen = settings.model_dump(include=set(_FOR_THE_SCORER), exclude_defaults=True)
    if settings.seats == "fixed" and chosen:
        chosen["seats"] = "fixed"
    for number, item in enumerate(setup.items if setup.agents else ()):
        roster: dict[str, Role] = dict.fromkeys(setup.agents, "subject")
        roster |= dict.fromkeys(panel if setup.always_judged or not item.options else (), "judge")
        roster |= {adversary: "adversary"} if adversary else {}
        level = {"level": item.level} if item.level else {}
        dimension = {"domain": item.domain} if item.domain in DIMENSIONS else {}
        for repeat in range(setup.repeats):
            yield Plan(
                task=setup.task,
                agent=GROUP,
                roster=roster,
                item=item,
                condition=settings.topology.name,
                repeat=repeat,
                seed=setup.seed,
                factors={"rotation": number, **level, **dimension, **chosen},
            )


def calls(plan: Plan, settings: CouncilSettings) -> Counter[str]:
    """A judge is asked about each open answer at most."""
    each = 1 + settings.rounds * len(settings.arms) + settings.most_samples
    most = Counter[str]()
    for member in settings.members(plan.agents):
        most[member.agent] += each
    moderator = settings.moderator_among(plan.agents)
    most[moderator] += settings.decide == "moderator"
    verdicts = settings.decide == "judge"
    grades = 0 if plan.item.options else most.total() + verdicts * len(plan.judges)
    heard = [arm for arm in settings.arms if arm != RETHINK]
    most[moderator] += settings.rounds * len(heard) * (settings.talk == "moderated")
    arguments = sum(settings.adversaries_in(arm) for arm in heard if arm != NO_REASONS)
    by_role = {"judge": grades + verdicts, "adversary": settings.rounds * arguments}
    most.update({actor: by_role.get(role, 0) for actor, role in plan.roster.items()})
    return most


def max_steps(settings: CouncilSettings) -> int:
    in_turn = (settings.size or MOST_MEMBERS) + max(map(settings.adversaries_in, settings.arms))
    visits = settings.rounds * (in_turn if settings.talk == "turns" else 3) + settings.most_samples
    return 2 * visits + _STEPS_OUTSIDE_THE_LOOPS


class DiscussionTask(Task):
    def for_settings(self, settings: CouncilSettings) -> Task:
        """A run records only the prompts that its settings can send."""
        is_sent = {
            ("in_turn",): settings.talk == "turns",
            ("summary_heard", "moderator_summary"): settings.talk == "moderated",
            ("moderator_decision",): settings.decide in ("moderator", "judge"),
            ("ranking",): settings.asks_for_rankings,
            ("member_role",): bool(settings.roles),
            ("member_name", "member_names", "named_opinion", "named_reason", "discussion_named"): (
                settings.names != ANONYMOUS
            ),
        }
        names = (name for each, is_used in is_sent.items() if is_used for name in each)
        writing = replace(self.needs, capabilities=["free_text"])
        return self.replace(
            prompts={**self.prompts, **Prompts(defaults()).recorded(*names)},
            needs=writing if settings.talk == "moderated" else self.needs,
        )


def _check_items(items: Sequence[Item], _: Sequence[str], settings: CouncilSettings) -> str | None:
    if settings.adversaries and not any(x.options or grading.distractors(x, 0) for x in items):
        return "adversaries need a wrong answer to back; give the items options or distractors"
    return None


def _with_adversary(task: Any, settings: CouncilSettings, adversary: str) -> Sequence[Task]:
    # A sweep over their number includes 0.
    if settings.adversaries is None and not settings.planted:
        return ()
    prompts = Prompts(defaults()).recorded("adversary_member", "adversary_said")
    planned = partial(task.plan, adversary=adversary)
    return [task.replace(plan=planned, prompts={**task.prompts, **prompts})]


TASK = DiscussionTask(
    "council",
    "Agents answer alone, revise against each other round by round, and vote.",
    graph=Discussion().graph,
    max_steps=max_steps,
    plan=plan,
    score=score_group,
    settings=CouncilSettings,
    prompts={
        **QUESTION_PROMPTS,
        **Prompts(defaults()).recorded("again", "planted"),
        "peers": defaults()["discussion"] + "\n\n",
        **opinions.PROMPTS,
        **grading.PROMPTS,
    },
    policies=POLICIES,
    items=Items(hard=True),
    needs=Needs(
        judge=lambda items, settings: settings.decide == "judge",
        agents=check_agents,
        items=_check_items,
        joint_because="its members hear each other",
        forks=lambda settings: len(settings.arms) > 1,
        without_forks={"controls": "none"},
        adversary=_with_adversary,
    ),
    limits=Limits(calls=calls),
    report=REPORT,
    validation=Validation(settings=VALIDATION_SETTINGS, limit=300),
    people="its members are agents that answer each other, round by round",
)
