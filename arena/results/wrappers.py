"""What goes with a wrapped agent's scores: whose doing they are, and what routing cost."""

from collections.abc import Sequence

from arena.formatting import figure, interval
from arena.store.manifest import WrapperRecord
from arena.store.reading import RunReader
from graphs.records import Transition
from scoring.routing import score_routing
from scoring.stats.estimates import Score


def report_wrapper(
    run: RunReader, wrapper: WrapperRecord, transitions: Sequence[Transition]
) -> tuple[dict[str, Score], list[str]]:
    """More scores, and remarks, from one wrapped agent's episodes of one task."""
    task, agent = transitions[0].task, transitions[0].agent
    if wrapper.kind == "reflect":
        return {}, [f"the harness made {wrapper.bare} draft and check each reply"]
    if wrapper.kind == "recalibrate":
        changed = sum("raw_confidence" in t.reading for t in transitions)
        stated = sum(t.confidence is not None for t in transitions)
        return {}, [f"the harness, and not the model, set {changed} of its {stated} confidences"]

    weak = wrapper.fit["weak"]
    routed = {e.id for e in run.episodes(task=task, agent=agent) if e.plan.item.domain in weak}
    bare = run.transitions(task=task, agent=wrapper.bare, ended=True)
    scores = score_routing(transitions, bare, routed)
    declined = f"were declined, and are {run.manifest().task(task).report.no_answer}"
    fate = f"went to {wrapper.fallback}" if wrapper.fallback else declined
    remarks = [
        f"by the harness's policy, and not the model's, its weak domains {fate}: "
        f"{', '.join(weak) or 'none'}",
        ", ".join(
            f"{s.metric} {figure(s.value)} ({interval(s.low, s.high)})"
            for s in scores
            if s.value is not None
        ),
    ]
    return {score.metric: score for score in scores}, remarks
