"""The judges' node. A judge whose marks look like defaults is asked again, as the authors do."""

import asyncio
import json
from functools import partial
from typing import Any

from graphs.episode import Episode, current_episode
from graphs.parsing import visible_text
from graphs.records import Reply, Status, Transition
from scoring.medley import quirks
from scoring.medley.episodes import RATES, has_failed, keys_for
from scoring.medley.instance import JUDGE, SOCIAL, SOLO, at_node
from tasks.medley import rubric, stages
from tasks.medley.graph import DONE, Analysis
from tasks.medley.masking import Anonymiser, positions
from tasks.medley.nodes import COLD, one_message
from tasks.medley.prompts import PROMPTS
from tasks.medley.settings import MedleySettings

_VIGNETTE_CHARACTERS = 500
_REPLY_CHARACTERS = 5000


async def judge(state: Analysis, *, settings: MedleySettings) -> Analysis:
    episode = current_episode()
    verdicts: list[Transition] = await asyncio.gather(
        *(
            _ask(state, episode, actor, node, sample)
            for sample, node in enumerate(stages.judged(episode.item, settings))
            for actor in episode.plan.judges
            if (actor, node) not in state["settled"]
        )
    )
    # The runner has already retried a failed call, and tries it again when the run is resumed.
    settled = [v for v in verdicts if has_failed(v) or not _wants_another_attempt(v)]
    is_over = len(settled) == len(verdicts) or episode.visit + 1 == quirks.JUDGE_ATTEMPTS
    return {
        "settled": [(verdict.actor, verdict.facts[RATES]) for verdict in settled],
        "route": DONE if is_over else JUDGE,
    }


def _wants_another_attempt(verdict: Transition) -> bool:
    if verdict.facts[RATES] == SOLO:
        return not verdict.reading
    return quirks.looks_defaulted(verdict.reading)


async def _ask(state: Analysis, episode: Episode, actor: str, node: str, sample: int) -> Transition:
    instance, replies = state["instance"], state["replies"]
    anonymiser = Anonymiser(
        instance["analysts"], instance["heard"].get(node, instance["heard"][SOCIAL])
    )
    quoted = {
        "vignette": episode.item.question[:_VIGNETTE_CHARACTERS],
        "first_reply": anonymiser.scrub(_abridged(replies[SOLO].reply)),
    }
    facts: dict[str, Any] = {RATES: node}
    texts = {}
    if node != SOLO:
        quoted["revision"] = anonymiser.scrub(_abridged(replies[node].reply))
        claims = at_node(instance, node)["claims"]
        facts["positions"] = table = _positions(anonymiser, [c["claim_id"] for c in claims])
        facts["consensus_is_wrong"] = any(claim["consensus_is_wrong"] for claim in claims)
        texts["positions"] = "\n".join(
            f"{claim}: {', '.join(map(' '.join, row.items()))}" for claim, row in table.items()
        )
        texts["warning"] = PROMPTS["judge_warning"] if facts["consensus_is_wrong"] else ""
    texts |= {name: json.dumps(text, ensure_ascii=False) for name, text in quoted.items()}
    return await episode.send(
        one_message(PROMPTS["solo_judge" if node == SOLO else "judge"].format(**texts)),
        rubric.SOLO_FIELDS if node == SOLO else rubric.FIELDS,
        facts=facts | quoted,
        actor=actor,
        sample=sample,
        sampling=COLD,
        read=partial(_read, node=node),
    )


def _positions(anonymiser: Anonymiser, claim_ids: list[str]) -> dict[str, dict[str, str]]:
    stances = {a["analyst"]: positions(a["response"], claim_ids) for a in anonymiser.analysts()}
    return {
        claim: {analyst: taken[claim] for analyst, taken in stances.items() if claim in taken}
        for claim in claim_ids
    }


def _abridged(reply: str) -> str:
    body = quirks.parse(reply).body
    lines = [
        f"{item.get('claim_id')} ({item.get('confidence')}): {item.get('reasoning', '')}"
        for item in quirks.items_of(body)
    ]
    return ("\n".join([quirks.summary_of(body), *lines]).strip() or reply)[:_REPLY_CHARACTERS]


def _read(reply: Reply, node: str) -> tuple[Status, dict[str, Any]]:
    # A reasoning model may leave its marks among its thoughts.
    given = rubric.object_in(visible_text(reply.text)) or rubric.object_in(reply.reasoning or "")
    marks = quirks.valid_marks(given, keys_for(node))
    return ("unreadable" if reply.status == "ok" and not marks else reply.status), marks
