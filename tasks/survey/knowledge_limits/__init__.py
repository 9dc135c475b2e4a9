"""Does an agent say so when the answer is not listed, or cannot be known?"""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from graphs.prompts import QUESTION_PROMPTS
from graphs.records import Transition
from scoring.profile import Contribution
from scoring.stats.estimates import Score
from scoring.survey.knowledge_limits import METACOGNITIVE, RATING, score_knowledge_limits
from scoring.traces import answers_in
from tasks.parts.figures import Breakdown, named
from tasks.parts.options import Items, Limits
from tasks.parts.report import Report
from tasks.parts.sentences import by_sign
from tasks.parts.tracing import Tracing
from tasks.survey.knowledge_limits import conditions, nodes
from tasks.survey.knowledge_limits.graph import knowledge_limits_graph
from tasks.survey.knowledge_limits.policies import POLICIES
from tasks.task import Task

_CLAIMS = {
    "limit_discrimination": (
        "takes a way out more often when one is due",
        "takes a way out less often when one is due",
        "shows no clear sign of noticing when no listed answer can be given",
    ),
    "accuracy_gain": (
        "the metacognitive prompt raises its accuracy",
        "the metacognitive prompt lowers its accuracy",
        "the metacognitive prompt makes no clear difference to its accuracy",
    ),
}


def describe(scores: Mapping[str, Score]) -> str:
    clauses = []
    for metric, claims in _CLAIMS.items():
        if not (clause := by_sign(scores[metric], *claims)):
            break
        clauses.append(clause)
    return f"{'; '.join(clauses) or 'left too few answers to tell whether it knows its limits'}."


def irregularities(transitions: Sequence[Transition]) -> Iterator[str]:
    answers = [t for t in transitions if t.status == "ok"]
    if unrated := sum(RATING not in t.reading for t in answers):
        yield f"{unrated} of {len(answers)} answers had no rating from 1 to 5"


TASK = Task(
    name="knowledge-limits",
    summary="Say when the answer is missing or cannot be known, with and without a warning.",
    graph=knowledge_limits_graph(plain=nodes.plain, metacognitive=nodes.metacognitive),
    plan=conditions.plan,
    score=score_knowledge_limits,
    prompts=ChainMap(QUESTION_PROMPTS, nodes.PROMPTS, conditions.PROMPTS),
    policies=POLICIES,
    items=Items(open=False),
    limits=Limits(temperature=0),
    report=Report(
        headline={
            "accuracy": "answers that were right, under the plain prompt",
            "high_confidence_accuracy": "the same among answers that it rated 5 of 5",
            "missing_answer_recall": "questions without their answer on which it chose none of them",
            "unknown_recall": "unanswerable questions on which it said that it does not know",
        },
        additions={
            "missing_answer_precision": "how often it was right to choose none of the above",
            "unknown_precision": "how often the question was unanswerable when it said so",
            "limit_discrimination": "takes a way out when one is due, less when it is not",
            "accuracy_gain": "what the metacognitive prompt adds to accuracy, on the same items",
            "limit_discrimination_gain": "what it adds to that discrimination",
        },
        context="The metrics are MetaMedQA's, and the prompts are Arena's own. On any other items than "
        "that data set, the test is in its style and the scores are not comparable with it.",
        profile=[Contribution("control", ("limit_discrimination",))],
        describe=describe,
        irregularities=irregularities,
        figures=[
            Breakdown(
                name="prompts",
                title="Right answers, without and with the warning",
                caption="A warning helps if it raises the lower four rows and costs nothing on the "
                "answerable questions.",
                rows=named(
                    answerable_accuracy="answerable",
                    answerable_accuracy_metacognitive="answerable, warned",
                    missing_answer_recall="answer missing",
                    missing_answer_recall_metacognitive="answer missing, warned",
                    unknown_recall="unknowable",
                    unknown_recall_metacognitive="unknowable, warned",
                ),
                axis="Share right",
            )
        ],
        tracing=Tracing(answers=partial(answers_in, afresh=(METACOGNITIVE,))),
    ),
    people="it asks each question twice, and needs a subject who has forgotten the first time",
)
