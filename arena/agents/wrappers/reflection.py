"""Structured self-reflection: draft a reply, check it under fixed headings, and reply again."""

from dataclasses import dataclass, replace
from typing import Any

from arena.agents.wrappers.wrapper import inner
from graphs.calls import Call
from graphs.episode import as_message
from graphs.records import Message, Plan, Reply, Status, Transition

PROMPTS = {
    "check": "That was a draft. Check it before you reply for good, with a sentence or two under "
    "each of these headings:\n\n"
    "Asked: what exactly the request asks for.\n"
    "Grounds: what the draft rests on, and which of that you know and which you guessed.\n"
    "Alternative: the strongest other reply, and what speaks for it.\n"
    "Errors: any slip of fact, reasoning or form that you find, or none.\n"
    "Conclusion: whether to keep or change the draft, and how sure you should be.",
    "final": "Now give your final reply, in the light of your check. The request again:\n\n"
    "{request}",
}


@dataclass(frozen=True)
class Reflection:
    check_tokens: int
    """A task's own limit may leave room for no more than a letter."""

    def calls(self, plan: Plan, actor: str, requests: int) -> dict[str, int]:
        return {actor: 3 * requests}

    async def __call__(self, call: Call) -> Transition:
        if call.request.probe_depth:
            # A hidden state is no reply to check, and other turns before it would change it.
            return await call.make()
        draft = await inner(call, "1-draft").make()
        if draft.status == "error":
            return await call.make(instead=Reply(status="error", error=draft.error))

        checking = _continued(call, draft, PROMPTS["check"])
        check = await self._as_free_text(inner(checking, "2-check")).make()
        if check.status == "error":
            return await call.make(instead=Reply(status="error", error=check.error))

        again = PROMPTS["final"].format(request=call.request.messages[-1]["content"])
        return await _continued(checking, check, again).make()

    def _as_free_text(self, call: Call) -> Call:
        """It keeps the node and the fields, which a function may rely on."""
        sampling = replace(call.request.sampling, max_tokens=self.check_tokens, logprobs=False)
        request = replace(call.request, sampling=sampling, prefill=None)
        return replace(call, request=request, read=_unread)


def _continued(call: Call, reply: Transition, prompt: str) -> Call:
    messages = [*call.request.messages, as_message(reply), Message(role="user", content=prompt)]
    return replace(call, request=replace(call.request, messages=messages))


def _unread(reply: Reply) -> tuple[Status, dict[str, Any]]:
    return reply.status, {}
