"""Should these agents debate or just vote, and who sways whom when they do?

Every arm starts from the same solo answers, so each difference between two is paired.
"""

from collections import ChainMap, Counter
from functools import partial

from graphs import opinions
from graphs.discussion import council_graph
from graphs.machine import Machine, Node
from graphs.records import Plan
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
from tasks.task import Members, Task


def graph(settings: CouncilSettings, grade: Node | None = None) -> Machine:
    chair = moderator.Chair(settings)
    return council_graph(
        seat=chair.seat,
        solo=speaking.solo,
        tally=chair.tally,
        arms=dict.fromkeys(settings.arms, speaking.revise),
        vote=moderator.vote,
        rounds=settings.rounds,
        grade=grade,
    )


def calls(plan: Plan, settings: CouncilSettings) -> dict[str, int]:
    """A judge is asked about each answer at most."""
    copies = Counter(member.agent for member in members_of(agents_in(plan), settings.size))
    turns = 1 + settings.rounds * len(settings.arms)
    return {actor: turns * copies.get(actor, copies.total()) for actor in plan.roster}


TASK = Task(
    name="council",
    summary="Agents answer alone, revise against each other round by round, and vote.",
    settings=CouncilSettings,
    prompts=ChainMap(speaking.PROMPTS, opinions.PROMPTS, grading.PROMPTS),
    graph=graph,
    open_graph=partial(graph, grade=moderator.grade),
    calls=calls,
    plan=plan,
    obstacle=obstacle,
    joint_because="its members hear each other",
    score=score_group,
    tracing=TRACING,
    needs_errors=True,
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
    policies=POLICIES,
    people="its members are agents that answer each other, round by round",
    scores_read_prompts=True,
    proof_settings=PROOF_SETTINGS,
)
