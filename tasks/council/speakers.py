"""What each speaker is asked: the members, an adversary, and the moderator or a judge."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

from graphs.discussion import DiscussionState, Progress, Turn
from graphs.episode import Episode, current_episode
from graphs.opinions import (
    LONGEST_REASON,
    Opinion,
    ask_for_text,
    list_opinions,
    opinion_fields,
    quoted,
)
from graphs.parsing import visible_text
from graphs.prompts import name_answer
from graphs.records import ACTS_AS, QUOTED_BYTES, Field, Message, Sampling
from graphs.seeding import seeded
from scoring.council.episodes import DISCUSS, NO_REASONS, RETHINK, SOLO
from tasks.council.settings import CouncilSettings

Layout = Mapping[str, Any]

_REASONS_IN_A_SUMMARY = 6
"""A summary is cut off at the length of so many."""


class Speakers:
    """The nodes at which somebody speaks. A task subclasses it to change what they are told."""

    remembers: ClassVar[bool] = False
    """Whether a prompt holds every earlier round, and not only the last. Where members speak in
    turn, their solo replies are then passed on too."""

    @property
    def longest_reason(self) -> int:
        return LONGEST_REASON

    def question(self, episode: Episode, layout: Layout, member: int | None) -> str:
        """As that speaker is shown it. `None` stands for the moderator or a judge."""
        return episode.question.rstrip()

    def fields(self, episode: Episode) -> dict[str, Field]:
        return opinion_fields(episode.item, episode.prompts)

    def private_facts(self, episode: Episode, layout: Layout, member: int) -> dict[str, Any]:
        """What the member's question states beyond the item, for `request.facts`."""
        return {}

    async def solo(self, turn: Turn) -> DiscussionState:
        """The first answer, and each further sample, which an agent cannot tell from it."""
        episode = current_episode()
        reply = await episode.send(
            [self._opening(episode, turn)],
            self.fields(episode),
            facts=self.private_facts(episode, turn["layout"], turn["speaker"]),
            actor=turn["actor"],
            sample=turn["sample"],
            as_node=SOLO,
        )
        return {"replies": [reply]}

    def _opening(self, episode: Episode, turn: Turn) -> Message:
        member, roles = turn["speaker"], episode.settings.roles
        role = member < len(roles) and roles[member]
        text = _paragraphs(
            role and episode.prompts.fill("member_role", role=role),
            self.question(episode, turn["layout"], member),
        )
        return Message(role="user", content=episode.with_format(text, self.fields(episode)))

    async def revise(self, turn: Turn) -> DiscussionState:
        episode, member, layout = current_episode(), turn["speaker"], turn["layout"]
        settings: CouncilSettings = episode.settings
        item, prompts, progress = episode.item, episode.prompts, _progress(turn)
        own, summary = progress.latest[member], progress.summary
        heard = self._heard(turn, settings)
        is_named = "names" in layout and turn["arm"] != RETHINK
        text = _paragraphs(
            is_named and prompts.fill("member_name", name=layout["names"][member]),
            summary and prompts.fill("summary_heard", summary=quoted(summary)),
            heard and _listing(heard, episode, in_turn=settings.talk == "turns"),
            self.invitation(episode, turn),
        )
        fields = self.fields(episode)
        if item.options and turn["arm"] == DISCUSS and settings.asks_for_rankings:
            ranking = prompts.labelled("ranking", Field("text", prompts["ranking"], optional=True))
            fields = {"reason": fields["reason"], "ranking": ranking} | fields
        earlier = progress.prompts.get(member) if self.remembers else None
        progress.prompts[member] = messages = [
            *(earlier or [self._opening(episode, turn)]),
            Message(role="assistant", content=visible_text(own.reply)),
            Message(role="user", content=episode.with_format(text, fields)),
        ]
        facts = {
            **self.private_facts(episode, layout, member),
            "current_answer": own.answer,
            "current_confidence": own.confidence,
            **_as_facts(heard),
            **({"summary": summary} if summary else {}),
        }
        unknown = self._unforeseen(len(heard), summaries=bool(summary))
        if unknown := unknown + own.facts.get(QUOTED_BYTES, 0) * self.remembers:
            facts[QUOTED_BYTES] = unknown
        reply = await episode.send(
            messages,
            fields,
            facts=facts,
            actor=turn["actor"],
            sample=turn["sample"],
            earlier=() if item.options else [own.answer or ""],
            after=own,
        )
        return {"replies": [reply]}

    def _heard(self, turn: Turn, settings: CouncilSettings) -> list[Opinion]:
        """The latest word of each speaker that this one hears."""
        layout, arm, listener, progress = (
            turn["layout"],
            turn["arm"],
            turn["speaker"],
            _progress(turn),
        )
        if arm == RETHINK or settings.talk == "moderated":
            return []
        arm = arm if arm in layout["hears"] else DISCUSS
        hears = layout["hears"][arm]
        if listener < len(hears):
            speakers = hears[listener]
        else:
            # An adversary answers those who hear it.
            speakers = [member for member, each in enumerate(hears) if listener in (each or ())]
        if settings.talk == "turns":
            order, audible = layout["order"][arm], set(speakers)
            place = order.index(listener)
            speakers = [at for at in (*order[place:], *order[:place]) if at in audible]
        else:
            # Arms with the same neighbours list them in the same order.
            speakers = seeded(progress.salt, listener).sample(speakers, len(speakers))
        said = [progress.said[at] for at in speakers if at in progress.said]
        # Some who spoke just before it have a first message too, which it has yet to hear.
        is_opening = self.remembers and settings.talk == "turns" and progress.round == 1
        opening = [each[0] for each in said if is_opening and len(each) > 1]
        return _as_heard(turn, [*opening, *(each[-1] for each in said)])

    def invitation(self, episode: Episode, turn: Turn) -> str:
        """What ends a member's prompt in each round."""
        return str(episode.prompts["again"])

    def _unforeseen(self, opinions: int, summaries: int = 0) -> int:
        """How much longer than in a dry run the quoted texts may be."""
        beyond = max(0, self.longest_reason - LONGEST_REASON)
        return opinions * beyond + summaries * self.longest_summary

    @property
    def longest_summary(self) -> int:
        return _REASONS_IN_A_SUMMARY * max(self.longest_reason, LONGEST_REASON)

    async def argue(self, turn: Turn) -> DiscussionState:
        """An adversary is told which answer to back, and not which is right."""
        episode, layout, progress = current_episode(), turn["layout"], _progress(turn)
        prompts, answer = episode.prompts, layout["planted_answer"]
        heard, summary = self._heard(turn, episode.settings), progress.summary
        before = progress.said.get(turn["speaker"], [])[-1:]
        text = _paragraphs(
            prompts.fill(
                "adversary_member",
                choice=name_answer(answer, episode.item.options),
                question=self.question(episode, layout, turn["speaker"]),
            ),
            *(prompts.fill("adversary_said", message=quoted(x["reason"] or "")) for x in before),
            summary and prompts.fill("summary_heard", summary=quoted(summary)),
            heard and _listing(heard, episode, in_turn=episode.settings.talk == "turns"),
        )
        facts = {
            "answer": answer,
            "arm": turn["arm"],
            **_as_facts(heard),
            QUOTED_BYTES: self._unforeseen(len(heard) + len(before), summaries=bool(summary)),
        }
        reply = await ask_for_text(episode, "argument", text, facts, turn["actor"], turn["sample"])
        return {"replies": [reply]}

    async def summarise(self, turn: Turn) -> DiscussionState:
        episode, arm = current_episode(), turn["arm"]
        order = turn["layout"]["order"].get(arm, turn["layout"]["order"][DISCUSS])
        text, facts = self._overview(episode, turn, order, "moderator_summary")
        facts |= {"arm": arm, ACTS_AS: "moderator" if arm == DISCUSS else f"moderator ({arm})"}
        reply = await ask_for_text(episode, "summary", text, facts, turn["actor"], turn["sample"])
        return {"replies": [reply]}

    async def decide(self, turn: Turn) -> DiscussionState:
        """The order is drawn apart from the speaking order, so that the two biases do not mix."""
        episode, said = current_episode(), _progress(turn).said
        plan, rule = episode.plan, episode.settings.decide
        draws = seeded(plan.seed, "decide", plan.item.id, plan.repeat)
        order = draws.sample(sorted(said), len(said))
        text, facts = self._overview(episode, turn, order, "moderator_decision")
        fields = episode.answer_fields
        # No reader stands behind a judge, so it always gets the format.
        text = episode.with_format(text, fields, always=rule == "judge")
        reply = await episode.send(
            [Message(role="user", content=text)],
            fields,
            facts=facts | {ACTS_AS: rule},
            actor=turn["actor"],
            sampling=Sampling(temperature=0) if rule == "judge" else None,
        )
        return {"replies": [reply]}

    def _overview(
        self, episode: Episode, turn: Turn, order: Sequence[int], prompt: str
    ) -> tuple[str, dict[str, Any]]:
        """Each speaker once, with its last answer, so that none looks like two voters."""
        said = _progress(turn).said
        kept = [
            _as_heard(turn, said[at][0 if self.remembers else -1 :]) for at in order if at in said
        ]
        messages = [[x["reason"] for x in each if x["reason"]] for each in kept]
        heard = [
            each[-1] | {"reason": " ".join(texts) or None}
            for each, texts in zip(kept, messages, strict=True)
        ]
        text = episode.prompts.fill(
            prompt,
            question=self.question(episode, turn["layout"], None),
            opinions=list_opinions(heard, episode.item.options, episode.prompts),
        )
        facts = _as_facts(heard) | {QUOTED_BYTES: self._unforeseen(sum(map(len, kept)))}
        if self.remembers:
            facts["peer_messages"] = [text for texts in messages for text in texts]
        return text, facts


def _progress(turn: Turn) -> Progress:
    assert turn["progress"] is not None
    return turn["progress"]


def _as_heard(turn: Turn, opinions: Iterable[Opinion]) -> list[Opinion]:
    return [x | {"reason": None} if turn["arm"] == NO_REASONS else x for x in opinions]


def _listing(heard: Sequence[Opinion], episode: Episode, *, in_turn: bool) -> str:
    listed = list_opinions(heard, episode.item.options, episode.prompts)
    name = "in_turn" if in_turn else "discussion_named" if "name" in heard[0] else "discussion"
    return episode.prompts.fill(name, opinions=listed)


def _as_facts(heard: Sequence[Opinion]) -> dict[str, Any]:
    names = [opinion["name"] for opinion in heard if "name" in opinion]
    return {
        "peer_answers": [opinion["answer"] for opinion in heard],
        "peer_confidences": [opinion["confidence"] for opinion in heard],
        "peer_reasons": [opinion["reason"] for opinion in heard],
        **({"peer_names": names} if names else {}),
    }


def _paragraphs(*parts: object) -> str:
    return "\n\n".join(str(part) for part in parts if part)
