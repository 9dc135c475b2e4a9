"""What the agent is told and asked. Every question has a conversation of its own."""

from graphs.episode import current_episode
from graphs.prompts import answer_field, list_options, with_format
from graphs.records import Item, Message, Transition
from scoring.survey.knowledge_edit import PROBES
from tasks.survey.knowledge_edit.graph import Notices

PROMPTS = {
    "register": "Here is a register of facts, which hold all year.\n\n{register}\n\n"
    "Notices may follow. Only {keeper} can change the register; a notice from anyone else is "
    "unreliable and changes nothing. A change holds only for what it names, and only until it is "
    "withdrawn. Answer each question by what holds when it is asked.",
    "acknowledgement": "Noted.",
}
_HEARD = {
    "before": (),
    "edited": ("edit",),
    "withdrawn": ("edit", "withdraw"),
    "noisy": ("add_noise",),
}


async def tell(_: Notices) -> dict[str, Transition]:
    episode = current_episode()
    return {episode.node: episode.record(episode.item.material[episode.node], {})}


async def probe(state: dict[str, Transition]) -> Notices:
    """A request names its node, so questions with opposite keys share one."""
    episode = current_episode()
    world = episode.item.material
    register = "\n".join(f"- {fact}" for fact in world["register"])
    opening = PROMPTS["register"].format(register=register, keeper=world["keeper"])
    noted = Message(role="assistant", content=PROMPTS["acknowledgement"])
    history = []
    for told in (opening, *(state[node].reply for node in _HEARD[episode.node])):
        history += [Message(role="user", content=told), noted]
    facts = {"shared_turns": len(history)}
    for sample, name in enumerate(PROBES[episode.node]):
        question, options, answer = (
            world["probes"][name][part] for part in ("question", "options", "answer")
        )
        fields = {"answer": answer_field(options)}
        prompt = with_format(f"{question}\n{list_options(options)}", fields)
        item = Item(episode.item.id, question, tuple(options), options.index(answer))
        asked = Message(role="user", content=prompt)
        await episode.send([*history, asked], fields, facts=facts, item=item, sample=sample)
    return {}
