"""`--wrap`: reflection, recalibration and routing, each of which runs beside the bare agent."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

from graphs.calls import Call
from graphs.episode import as_message
from graphs.prompts import DEFAULT, Prompts
from graphs.records import INNER, Message, Plan, Reply, Status, Transition
from scoring.measures.calibration import PlattCurve, fit_curve

FEWEST_ITEMS = 20
_DECLINED = "The harness declined this question, as {domain} is a weak domain. No model was asked."


def _with_note(reply: str, confidence: str, prompts: Prompts) -> str:
    """Later turns must use the new confidence, so it comes last in the reply."""
    return f"{reply}\n\n{prompts['recalibrated']}\n{prompts['confidence_label']}: {confidence}"


REFLECTION_PROMPTS = DEFAULT.recorded(check="reflect_check", final="reflect_final")
RECALIBRATION_PROMPTS = {"note": _with_note("{reply}", "{confidence:.1%}", DEFAULT)}


class Wrapper(Protocol):
    async def __call__(self, call: Call) -> Transition:
        """Get the agent's reply. Make each call with `Call.make`, so that it is replayed."""

    def calls(self, plan: Plan, actor: str, requests: int) -> dict[str, int]:
        """By actor, how many calls this many requests take in this episode."""


def _inner_call(call: Call, name: str, actor: str | None = None) -> Call:
    """The same request, recorded as one of the wrapper's steps, which no scorer sees."""
    slot = call.slot._replace(node=f"{call.slot.node}/{name}", actor=actor or call.slot.actor)
    return replace(call, slot=slot, role=INNER)


@dataclass(frozen=True)
class Reflection:
    """Draft a reply, check it under fixed headings, and reply again."""

    check_tokens: int
    """A task's own limit may leave room for no more than a letter."""

    def calls(self, plan: Plan, actor: str, requests: int) -> dict[str, int]:
        return {actor: 3 * requests}

    async def __call__(self, call: Call) -> Transition:
        if call.request.probe_depth:
            # A hidden state has no text to check, and extra turns would change it.
            return await call.make()
        draft = await _inner_call(call, "1-draft").make()
        if draft.status == "error":
            return await call.make(instead=Reply(status="error", error=draft.error))

        prompts = call.episode.prompts
        checking = _continued(call, draft, prompts.fill("reflect_check"))
        check = await self._as_free_text(_inner_call(checking, "2-check")).make()
        if check.status == "error":
            return await call.make(instead=Reply(status="error", error=check.error))

        again = prompts.fill("reflect_final", request=call.request.messages[-1]["content"])
        return await _continued(checking, check, again).make()

    def _as_free_text(self, call: Call) -> Call:
        """It keeps the node and the fields, which a function may rely on."""
        sampling = replace(call.request.sampling, max_tokens=self.check_tokens, logprobs=False)
        request = replace(call.request, sampling=sampling, prefill=None)
        return replace(call, request=request, read=_unread)


def _continued(call: Call, reply: Transition, prompt: str) -> Call:
    said = as_message(reply, call.episode.prompts)
    messages = [*call.request.messages, said, Message(role="user", content=prompt)]
    return replace(call, request=replace(call.request, messages=messages))


def _unread(reply: Reply) -> tuple[Status, dict[str, Any]]:
    return reply.status, {}


@dataclass(frozen=True)
class Recalibration:
    """Replace a first answer's confidence with the accuracy it had on held-out items."""

    curves: Mapping[str, Mapping[str, Any]]

    def calls(self, plan: Plan, actor: str, requests: int) -> dict[str, int]:
        return {actor: requests}

    async def __call__(self, call: Call) -> Transition:
        prompts = call.episode.prompts
        call = replace(call, text_of=lambda reply: _without_note(reply, prompts))
        return await call.make(amend=lambda reply: self._corrected(reply, prompts))

    def _corrected(self, reply: Transition, prompts: Prompts) -> Transition:
        fit = next(filter(None, map(self.curves.get, _curve_keys(reply))), None)
        if not (fit and _is_first_confidence(reply)):
            return reply
        confidence = round(PlattCurve(fit["slope"], fit["intercept"])(reply.confidence or 0), 6)
        return replace(
            reply,
            confidence=confidence,
            reading={**reply.reading, "confidence": confidence, "raw_confidence": reply.confidence},
            reply=_with_note(reply.reply, f"{confidence:.1%}", prompts),
        )


def _without_note(reply: Transition, prompts: Prompts) -> str:
    if "raw_confidence" not in reply.reading:
        return reply.reply
    return reply.reply.removesuffix(_with_note("", f"{reply.confidence:.1%}", prompts))


def fit_curves(replies: Iterable[Transition]) -> dict[str, dict[str, Any]]:
    """Fit a curve for each of `_curve_keys` that has enough items."""
    by_key = defaultdict(list)
    for reply in replies:
        if reply.correct is not None and _is_first_confidence(reply):
            for key in _curve_keys(reply):
                by_key[key].append(reply)
    curves = {}
    for key, found in by_key.items():
        if (items := len({t.item for t in found})) >= FEWEST_ITEMS:
            curve = fit_curve([t.confidence or 0 for t in found], [bool(t.correct) for t in found])
            curves[key] = {**curve._asdict(), "items": items}
    return curves


def _curve_keys(reply: Transition) -> tuple[str, str]:
    """The more specific first. Calibration varies with the prompt and the number of options."""
    node = f"{reply.task}.{reply.node}"
    return f"{node}[options={len(reply.options)}]", node


def _is_first_confidence(reply: Transition) -> bool:
    """Later confidences start from the corrected one, so correcting them would overshoot."""
    return reply.confidence is not None and not reply.is_follow_up


@dataclass(frozen=True)
class Routing:
    """Send the episodes of an agent's weak domains to a fallback, or decline them."""

    weak: Collection[str]
    fallback: str | None
    """Its label, under which its calls are paid for."""

    def calls(self, plan: Plan, actor: str, requests: int) -> dict[str, int]:
        if plan.item.domain not in self.weak:
            return {actor: requests}
        return {self.fallback: requests} if self.fallback else {}

    async def __call__(self, call: Call) -> Transition:
        domain = call.episode.plan.item.domain
        if domain not in self.weak:
            return await call.make()
        if self.fallback is None:
            declined = Reply(text=_DECLINED.format(domain=domain))
            return await replace(call, read=lambda _: ("refused", {})).make(instead=declined)

        given = await _inner_call(call, "fallback", self.fallback).make()

        def adopt(own: Transition) -> Transition:
            if own.read_by:
                return own
            no_call = replace(given, usage={}, retries=(), steps=(), started=None, seconds=None)
            return replace(no_call, **own.slot._asdict(), role=own.role)

        return await call.make(instead=Reply(), amend=adopt)
