"""Keep an agent from its weak domains: a fallback takes those episodes, or they are declined."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from arena.agents.wrappers.wrapper import inner
from graphs.calls import Call
from graphs.records import Plan, Reply, Transition

_DECLINED = "The harness declined this question, as {domain} is a weak domain. No model was asked."


@dataclass(frozen=True)
class Routing:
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

        given = await inner(call, "fallback", self.fallback).make()

        def adopt(own: Transition) -> Transition:
            return replace(
                given, **own.slot._asdict(), role=own.role, usage={}, retries=(), seconds=None
            )

        return await call.make(instead=Reply(), amend=adopt)
