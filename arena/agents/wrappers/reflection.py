"""Structured self-reflection: draft a reply, check it under fixed headings, and reply again."""

from dataclasses import dataclass, replace
from typing import Any

from arena.agents.wrappers.wrapper import inner
from graphs.conversation import said
from graphs.episode import Turn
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

    async def __call__(self, turn: Turn) -> Transition:
        if turn.request.probe_depth:
            # A hidden state is no reply to check, and other turns before it would change it.
            return await turn.put()
        draft = await inner(turn, "1-draft").put()
        if draft.status == "error":
            return await turn.put(instead=Reply(status="error", error=draft.error))

        checking = _continued(turn, draft, PROMPTS["check"])
        check = await self._as_free_text(inner(checking, "2-check")).put()
        if check.status == "error":
            return await turn.put(instead=Reply(status="error", error=check.error))

        again = PROMPTS["final"].format(request=turn.request.messages[-1]["content"])
        return await _continued(checking, check, again).put()

    def _as_free_text(self, turn: Turn) -> Turn:
        """It keeps the node and the fields, which a function may rely on."""
        sampling = replace(turn.request.sampling, max_tokens=self.check_tokens, logprobs=False)
        request = replace(turn.request, sampling=sampling, prefill=None)
        return replace(turn, request=request, read=_unread)


def _continued(turn: Turn, reply: Transition, prompt: str) -> Turn:
    messages = [*turn.request.messages, said(reply), Message(role="user", content=prompt)]
    return replace(turn, request=replace(turn.request, messages=messages))


def _unread(reply: Reply) -> tuple[Status, dict[str, Any]]:
    return reply.status, {}
