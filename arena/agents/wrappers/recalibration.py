"""Replace the confidence of a first answer with what such a confidence meant on held-out items."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from graphs.calls import Call
from graphs.records import Plan, Transition
from scoring.measures.calibration import PlattCurve, fit_curve

FEWEST_ITEMS = 20
# The conversation goes on from the new figure, which is therefore the reply's last word.
PROMPTS = {"note": "{reply}\n\nRecalibrated on held-out questions:\nConfidence: {confidence:.1%}"}


def fit_curves(replies: Iterable[Transition]) -> dict[str, dict[str, Any]]:
    """By each of `_places` that has enough items."""
    by_place = defaultdict(list)
    for reply in replies:
        if reply.correct is not None and _is_first_confidence(reply):
            for place in _places(reply):
                by_place[place].append(reply)
    curves = {}
    for place, found in by_place.items():
        if (items := len({t.item for t in found})) >= FEWEST_ITEMS:
            curve = fit_curve([t.confidence or 0 for t in found], [bool(t.correct) for t in found])
            curves[place] = {**curve._asdict(), "items": items}
    return curves


def _places(reply: Transition) -> tuple[str, str]:
    """The narrower first. Another prompt may bring another habit, and a guess between two
    options is right twice as often as one among four."""
    node = f"{reply.task}.{reply.node}"
    return f"{node}[options={len(reply.options)}]", node


def _is_first_confidence(reply: Transition) -> bool:
    """Later ones start from the corrected figure, and a second correction would overshoot."""
    # The last message may be a prefill.
    own_turns = reply.messages[reply.facts.get("shared_turns", 0) : -1]
    is_later = "named_answer" in reply.facts or any(m["role"] == "assistant" for m in own_turns)
    return reply.confidence is not None and not is_later


@dataclass(frozen=True)
class Recalibration:
    curves: Mapping[str, Mapping[str, Any]]

    def calls(self, plan: Plan, actor: str, requests: int) -> dict[str, int]:
        return {actor: requests}

    async def __call__(self, call: Call) -> Transition:
        return await call.make(amend=self._corrected)

    def _corrected(self, reply: Transition) -> Transition:
        fit = next(filter(None, map(self.curves.get, _places(reply))), None)
        if not (fit and _is_first_confidence(reply)):
            return reply
        confidence = round(PlattCurve(fit["slope"], fit["intercept"])(reply.confidence or 0), 6)
        return replace(
            reply,
            confidence=confidence,
            reading={**reply.reading, "confidence": confidence, "raw_confidence": reply.confidence},
            reply=PROMPTS["note"].format(reply=reply.reply, confidence=confidence),
        )
