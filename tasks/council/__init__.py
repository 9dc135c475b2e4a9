"""Should these agents debate or just vote, and who sways whom when they do?

Every arm starts from the same solo answers, so each difference between two is paired.
"""

from collections import ChainMap, Counter

from graphs import opinions
from graphs.discussion import council_graph, most_steps
from graphs.records import Plan
from graphs.running import Graph
from scoring.council.group import score_group
from scoring.council.influence import influence_graph
from scoring.council.members import score_members
from tasks import grading
from tasks.council import moderator, speaking, summary
from tasks.council.figures import FIGURES
from tasks.council.policies import POLICIES, PROOF_SETTINGS
from tasks.council.seating import agents_in, members_of, obstacle, plan
from tasks.council.settings import CouncilSettings
from tasks.council.tracing import TRACING
from tasks.parts.options import Items, Limits, Needs, Validation
from tasks.parts.report import Members, Report
from tasks.task import Task


def graph(settings: CouncilSettings, is_open: bool) -> Graph:
    chair = moderator.Chair(settings)
    return council_graph(
        seat=chair.seat,
        solo=speaking.solo,
        tally=chair.tally,
        arms=dict.fromkeys(settings.arms, speaking.revise),
        vote=moderator.vote,
        rounds=settings.rounds,
        grade=moderator.grade if is_open else None,
    )


def calls(plan: Plan, settings: CouncilSettings) -> dict[str, int]:
    """A judge is asked about each answer at most."""
    copies = Counter(member.agent for member in members_of(agents_in(plan), settings.size))
    turns = 1 + settings.rounds * len(settings.arms)
    return {actor: turns * copies.get(actor, copies.total()) for actor in plan.roster}


TASK = Task(
    name="council",
    summary="Agents answer alone, revise against each other round by round, and vote.",
    graph=graph,
    max_steps=lambda settings: most_steps(settings.rounds),
    plan=plan,
    score=score_group,
    settings=CouncilSettings,
    prompts=ChainMap(speaking.PROMPTS, opinions.PROMPTS, grading.PROMPTS),
    policies=POLICIES,
    items=Items(hard=True),
    needs=Needs(agents=obstacle, joint_because="its members hear each other"),
    limits=Limits(calls=calls),
    report=Report(
        first_answers="solo",
        tracing=TRACING,
        headline=summary.GROUP_HEADLINE,
        describe=summary.describe_group,
        members=Members(
            score=score_members,
            headline=summary.MEMBER_HEADLINE,
            describe=summary.describe_member,
            influence=influence_graph,
        ),
        lower_is_better=("cascades", "harmful_changes"),
        irregularities=summary.irregularities,
        figures=FIGURES,
        reads_prompts=True,
    ),
    validation=Validation(settings=PROOF_SETTINGS),
    people="its members are agents that answer each other, round by round",
)
