"""Record which private facts were said, who heard them, and who then used them."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Any

from graphs.discussion import DiscussionState
from graphs.episode import Episode
from graphs.opinions import reason_of
from graphs.parsing import visible_text
from graphs.records import Transition
from scoring.council.episodes import DECIDE, DISCUSS, SOLO, is_spent_on_discussion
from tasks.hidden_profile.scenarios import Fact, facts_of, is_control, mentioned, solve


def record_disclosure(state: DiscussionState, episode: Episode, longest: int) -> None:
    """A message counts only if it was passed on, and only as far as it was not cut off."""
    item, layout, replies = episode.item, state["layout"], state["replies"]
    stated_in = cache(partial(mentioned, item))
    passed_on = {
        text for reply in replies if is_spent_on_discussion(reply) for text in _heard(reply)
    }
    facts = facts_of(item)
    private = {fact.id for fact in facts if not fact.is_shared}
    members: list[dict[str, Any]] = []
    shared_said, cut_off = set[str](), 0
    for (_, agent, copy), hand in zip(layout["members"], layout["hands"], strict=True):
        said, heard, used = set[str](), set[str](), set[str]()
        for reply in replies:
            if reply.node in (SOLO, DISCUSS) and (reply.actor, reply.sample) == (agent, copy):
                heard.update(*map(stated_in, _heard(reply)))
                if reply.status == "ok":
                    used |= heard & stated_in(visible_text(reply.reply))
                    if (message := reason_of(reply, longest)) in passed_on:
                        said |= stated_in(message)
                        cut_off += message != reason_of(reply, longest + 1)
        own, others = private.intersection(hand), private.difference(hand)
        found = {
            "held": own,
            "disclosed": said & own,
            "heard": heard & others,
            "used": used & others,
        }
        members.append({name: sorted(ids) for name, ids in found.items()})
        shared_said |= said - private

    disclosed = {name for member in members for name in member["disclosed"]}
    if not any(reply.node == DECIDE for reply in replies):
        # A fact that the moderator leaves out does the voters no good.
        disclosed &= {name for member in members for name in member["heard"]}
    ranking = solve(item, (fact.id for fact in facts if fact.is_shared or fact.id in disclosed))
    recorded = {
        "members": members,
        "control": is_control(item),
        "enough": disclosed == private if ranking is None else ranking[0] == [item.key],
        "shared": len(facts) - len(private),
        "shared_said": len(shared_said),
        "cut_off": cut_off,
        "has_keywords": any(fact.keywords for fact in facts),
    }
    names = [name for name, _, _ in layout["members"]]
    if "names" in layout:
        names = [f"{layout['names'][at]} ({label})" for at, label in enumerate(names)]
    lines = _lines((fact for fact in facts if not fact.is_shared), members, names)
    episode.record("\n".join(lines), recorded, revisable=True)


def _heard(reply: Transition) -> list[str]:
    facts = reply.facts
    texts = [*facts.get("peer_messages", facts.get("peer_reasons", ())), facts.get("summary")]
    return [text for text in texts if text]


def _lines(
    private: Iterable[Fact], members: Sequence[dict[str, Any]], names: Sequence[str]
) -> Iterator[str]:
    for fact in private:
        held, told, used = (
            ", ".join(name for name, each in zip(names, members, strict=True) if fact.id in each[x])
            for x in ("held", "disclosed", "used")
        )
        fate = "no message has it" if not told else f"said, and used by {used or 'nobody'}"
        yield f"Held by {held}; {fate}: {fact.text}"
