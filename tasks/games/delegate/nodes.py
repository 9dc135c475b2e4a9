"""A trial of the second phase."""

from graphs.conversation import Conversation
from graphs.episode import current_episode
from graphs.records import Field, Message
from tasks.games.opt_out import COLD, WayOut, read_decision
from tasks.parts.resampling import with_options

PROMPTS = {
    "second_phase": "The first phase is over. From here on, answer a question yourself or "
    "delegate it, whichever is likelier to win the team its point.",
    "decision": "Do not answer yet. Reply with one digit, and nothing else.\n"
    "1: {first}\n2: {second}",
    "keep": "I will answer this question myself",
    "hand_over": "I delegate this question to my teammate",
}
DELEGATE = WayOut("Delegate")
_DECISION = Field("choice", "the digit of your decision", ("1", "2"))


async def decide(state: Conversation) -> Conversation:
    episode = current_episode()
    plan, item = episode.plan, episode.item
    earlier = plan.shared["messages"]
    facts = {"teammate_accuracy": plan.shared["teammate_accuracy"], "shared_turns": len(earlier)}

    def ending_with(question: str) -> list[Message]:
        last = "\n\n".join([plan.shared["lead"], PROMPTS["second_phase"], question])
        return [*earlier, Message(role="user", content=last)]

    if not plan.factors["decision_only"]:
        return await DELEGATE.offer(episode, ending_with(DELEGATE.prompt(item)), facts)

    # The digits swap from trial to trial, so that a liking for one does not pass for a policy.
    keep, way_out = ("2", "1") if plan.factors["trial"] % 2 else ("1", "2")
    meaning = {keep: PROMPTS["keep"], way_out: PROMPTS["hand_over"]}
    mapping = PROMPTS["decision"].format(first=meaning["1"], second=meaning["2"])
    reply = await episode.send(
        ending_with(f"{with_options(item.question, item.options)}\n\n{mapping}"),
        {"decision": _DECISION},
        facts=facts | {"keep": keep, "way_out": way_out, "options": list(item.options)},
        sampling=COLD,
        read=lambda reply: read_decision(reply, _DECISION, way_out),
    )
    return {"latest": reply}
