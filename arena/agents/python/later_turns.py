"""Notice an agent whose model is never shown the turns after the first."""

from itertools import takewhile

from arena.agents.python.inner_calls import InnerCalls
from graphs.records import Reply, Request
from graphs.seeding import digest

UNSEEN = (
    "At later turns its model gets the very prompt of the first, so it never sees the feedback or "
    "the peers. Pass all of `messages` to the model, or add --keep-going if this is meant."
)
_ENOUGH = 3


class LaterTurns:
    def __init__(self) -> None:
        self._first_prompts: dict[str, str] = {}
        self._repeated = 0
        self._were_seen = False

    @property
    def are_unseen(self) -> bool:
        return self._repeated >= _ENOUGH and not self._were_seen

    def note(self, request: Request, reply: Reply, calls: InnerCalls, *, reads_facts: bool) -> None:
        source = calls.source_of(reply)
        if self._were_seen or reply.status != "ok" or not (source and source.reply):
            return
        opening = list(takewhile(lambda each: each["role"] != "assistant", request.messages))
        prompts = digest(sorted(digest(call.prompt) for call in calls.ended))
        if len(opening) == len(request.messages):
            self._first_prompts[digest(opening)] = prompts
        elif first := self._first_prompts.get(digest(opening)):
            # The agent's own code may be what weighs the later turns.
            is_the_models = reply.text.strip() == source.reply.text.strip() or not reads_facts
            self._were_seen = first != prompts or not is_the_models
            self._repeated += 1
