"""The work in Inspect AI, with its log and one scorer, and its cheapest display."""

import sys

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.scorer import pattern
from inspect_ai.solver import generate, user_message
from work import FOLLOW_UPS, IN_FLIGHT, questions

if __name__ == "__main__":
    feedback, peers = map(user_message, FOLLOW_UPS)
    task = inspect_ai.Task(
        dataset=[Sample(input=prompt, target=key) for prompt, key in questions()],
        solver=[generate(), feedback, generate(), peers, generate()],
        scorer=pattern(r"Answer: ([A-D])"),
    )
    (log,) = inspect_ai.eval(
        task, model="openai-api/openai/bench", max_connections=IN_FLIGHT, display="none"
    )
    sys.exit(log.status != "success")
