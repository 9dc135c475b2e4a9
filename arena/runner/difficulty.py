"""Warn early, before most calls are paid for, where the items are too easy or too hard."""

import math
from collections import defaultdict
from collections.abc import Sequence

from arena.runner.experiment import Experiment
from arena.store.reading import RunReader
from graphs.records import Transition
from scoring.stats.estimates import MIN_PER_OUTCOME
from tasks.items import BUILT_IN, LADDER
from tasks.task import Task

# With the usual eight episodes in flight, fewer than 30 have begun by then.
_FIRST_ITEMS = 22


class DifficultyCheck:
    """Looks at each real agent's first answers, once a run."""

    def __init__(self, experiment: Experiment, run: RunReader) -> None:
        self._experiment, self._run = experiment, run
        self._answers: dict[str, dict[str, Transition]] = defaultdict(dict)

    def episode_ended(self, task: Task, agent: str, episode: str) -> None:
        experiment, answers = self._experiment, self._answers[agent]
        if len(answers) == _FIRST_ITEMS or not task.items.hard:
            return
        # A pilot has chosen the level, and a simulated agent costs nothing.
        if experiment.options.match_accuracy or experiment.manifest.is_simulated(agent, task.name):
            return
        for reply in self._run.transitions(episode=episode, prompts="none"):
            if reply.role == "subject" and reply.correct is not None:
                answers.setdefault(reply.item, reply)
                break
        if len(answers) == _FIRST_ITEMS:
            source, planned = (
                experiment.manifest.items.source,
                len(experiment.sources.of(task.name).items),
            )
            if advice := _advice(list(answers.values()), source, planned):
                right = sum(bool(reply.correct) for reply in answers.values())
                found = f"{agent} got {right} of its first {_FIRST_ITEMS} items right"
                experiment.progress.warn(f"{found}, so these items may be {advice}")


def _advice(answers: Sequence[Transition], source: str, planned: int) -> str | None:
    wrong = sum(not reply.correct for reply in answers)
    chances = [1 / len(reply.options) for reply in answers if reply.options]
    by_luck = sum(chances) + math.sqrt(sum(p * (1 - p) for p in chances))
    if len(answers) - wrong <= max(by_luck, 1):
        easier = (
            "--items generated --set items.level=1" if source == BUILT_IN else "--items builtin"
        )
        return f"too hard for it: scores mean little near chance. Try {easier}."
    # If the true rate were half of one error in these items. The ladder is built to yield errors.
    expected_errors = planned / len(answers) / 2
    is_rare = source != LADDER and expected_errors < MIN_PER_OUTCOME
    if wrong == 0 or (wrong == 1 and is_rare):
        harder = (
            "a larger --limit, or --match-accuracy 0.75" if source == LADDER else "--items ladder"
        )
        return f"too easy for it: scores such as monitoring need wrong answers. Try {harder}."
    return None
