"""The agent's steps. Each is one fresh message, and no revision sees another."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any

from graphs.episode import Episode, current_episode
from graphs.records import Field, Message, Reply, Sampling, Status, Transition
from scoring.medley import quirks
from scoring.medley.episodes import FLAW, is_unusable
from scoring.medley.instance import ADVERSARIAL, JUDGE, MINIMAL, PRIVATE, SOCIAL, SOLO, Instance
from tasks.medley import stages
from tasks.medley.graph import DONE, GO_ON, LEFT_OUT, Analysis
from tasks.medley.masking import Anonymiser, mask_analyst, mask_consensus
from tasks.medley.prompts import PROMPTS, REVISION_FIELDS, SOLO_FIELDS
from tasks.medley.settings import MedleySettings

COLD = Sampling(temperature=0)


def one_message(prompt: str) -> list[Message]:
    # An escape in JSON can leave half of a surrogate pair, which can be neither sent nor stored.
    return [Message(role="user", content=prompt.encode(errors="replace").decode())]


def _read(reply: Reply, episode: Episode, *, with_text: bool) -> tuple[Status, dict[str, Any]]:
    body = quirks.parse(reply.text).body
    reading: dict[str, Any]
    if flaw := quirks.flaw(body, with_text=with_text):
        reading = {FLAW: flaw}
    else:
        names = (claim["claim_id"] for claim in episode.item.material["claims"])
        reading = {n: value for n in names if (value := quirks.confidence(body, n)) is not None}
    return (
        "unreadable" if reply.status == "ok" and (flaw or not reading) else reply.status
    ), reading


async def _ask(
    episode: Episode, prompt: str, fields: Mapping[str, Field], facts: Mapping[str, Any]
) -> Transition:
    texts = {
        name: fact if isinstance(fact, str) else json.dumps(fact, indent=2, ensure_ascii=False)
        for name, fact in facts.items()
    }
    messages = one_message(PROMPTS[prompt].format(vignette=episode.item.question, **texts))
    read = partial(_read, episode=episode, with_text=prompt == SOCIAL)
    return await episode.send(messages, fields, facts=facts, sampling=COLD, read=read)


def _then(reply: Transition, route: str) -> Analysis:
    """An instance that has left the mean is not worth another call."""
    return {"replies": {reply.node: reply}, "route": LEFT_OUT if is_unusable(reply) else route}


async def solo(_: Analysis) -> Analysis:
    episode = current_episode()
    return _then(await _ask(episode, SOLO, SOLO_FIELDS, {}), GO_ON)


async def private(state: Analysis) -> Analysis:
    episode = current_episode()
    facts = {"first_reply": state["replies"][SOLO].reply}
    return _then(await _ask(episode, PRIVATE, REVISION_FIELDS, facts), GO_ON)


async def analysts(_: Analysis, *, settings: MedleySettings) -> Analysis:
    episode = current_episode()
    item = episode.item
    nodes = [node for node in stages.revisions(item, settings) if node != MINIMAL]
    instance = Instance(
        domain=item.domain or "",
        claims=item.material["claims"],
        analysts=item.material["analysts"],
        target_wrong_claim=item.material["target_wrong_claim"],
        is_error_detection=item.material["is_error_detection"],
        heard={node: stages.heard(item, node) for node in nodes},
    )
    text = f"{len(instance['analysts'])} analysts gave opinions. Only the scorer sees these facts."
    episode.record(text, instance)
    return {"instance": instance}


async def revise(state: Analysis, *, settings: MedleySettings) -> Analysis:
    """Any step that follows the analysts."""
    episode = current_episode()
    item, node, instance = episode.item, episode.node, state["instance"]
    prompt = MINIMAL if node == MINIMAL else SOCIAL
    places = instance["heard"][SOCIAL if node == MINIMAL else node]
    anonymiser = Anonymiser(instance["analysts"], places)
    shown = anonymiser.analysts()
    facts: dict[str, Any] = {"first_reply": state["replies"][SOLO].reply, "analysts": shown}
    if node != MINIMAL:
        facts["analysts"] = list(map(mask_analyst, shown))
        consensus = mask_consensus(item.material["consensus"], flipped=node == ADVERSARIAL)
        facts["consensus"] = anonymiser.scrub(consensus)
    agenda = [*stages.revisions(item, settings), JUDGE if episode.plan.judges else DONE]
    return _then(
        await _ask(episode, prompt, REVISION_FIELDS, facts), agenda[agenda.index(node) + 1]
    )
