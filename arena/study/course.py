"""Take a participant through their episodes. The store is the only memory that matters."""

import sqlite3
import traceback
from collections.abc import Sequence
from dataclasses import dataclass

from arena.store.writing import RunWriter
from arena.study.human_agent import Answer, AwaitedError, Pause, SittingJournal
from arena.study.preparing import Design
from graphs.records import Plan
from graphs.seeding import digest, episode_id


@dataclass(frozen=True)
class Question:
    plan: Plan
    pause: Pause
    place: int
    """From 1, among the `total` items of its pass."""
    total: int
    is_second_pass: bool

    @property
    def id(self) -> str:
        return digest(episode_id(self.plan), self.pause.slot)


class Course:
    def __init__(self, design: Design, store: RunWriter) -> None:
        self._design, self._store = design, store
        self._stands: dict[str, Pause | None] = {}
        """By episode, where the last replay stopped. `None` is at its end."""
        self._had_second_pass: set[str] = set()

    async def next_question(self, plans: Sequence[Plan]) -> Question | None:
        """`None` once all is answered."""
        # What a full disk left unwritten must be on record before anything is replayed.
        await self._store.committed()
        later = self._design.people.second_pass
        for place, plan in enumerate(plans, 1):
            if (pause := await self._where(plan)) and pause.slot.node not in later:
                return Question(plan, pause, place, len(plans), is_second_pass=False)
        again = [plan for plan in plans if episode_id(plan) in self._had_second_pass]
        for place, plan in enumerate(again, 1):
            if pause := await self._where(plan):
                return Question(plan, pause, place, len(again), is_second_pass=True)
        # Only now, or the scores would hold just those episodes that needed no second pass.
        for plan in plans if later else ():
            (stored,) = self._store.episodes(prefix=episode_id(plan))
            if stored.state == "pending":
                self._store.set_state(stored.id, "done")
        await self._store.committed()
        return None

    async def answer(self, question: Question, answer: Answer) -> None:
        """It is durable when this returns."""
        self._stands.pop(episode_id(question.plan), None)
        await self._where(question.plan, answer)

    async def _where(self, plan: Plan, answer: Answer | None = None) -> Pause | None:
        episode = episode_id(plan)
        if episode not in self._stands:
            pause = await self._replay(episode, plan, answer)
            await self._store.committed()
            self._stands[episode] = pause
            nodes = [t.node for _, t in self._store.recorded(episode)]
            nodes += [pause.slot.node] if pause else []
            if any(node in self._design.people.second_pass for node in nodes):
                self._had_second_pass.add(episode)
        return self._stands[episode]

    async def _replay(self, episode: str, plan: Plan, answer: Answer | None) -> Pause | None:
        # An episode enters the run when its participant comes to it, and not before.
        if not any(self._store.episodes(prefix=episode)):
            self._store.save_plans([plan])
        (stored,) = self._store.episodes(prefix=episode)
        if stored.state == "done":
            return None
        people = self._design.people
        journal = SittingJournal(stored, self._design.task, self._store, answer)
        try:
            graph = self._design.experiment.graph(self._design.task, stored.plan.item)
            await graph.run(stored.plan, journal)
        except AwaitedError as awaited:
            if awaited.request.node not in people.ends_before:
                return journal.pause
        except sqlite3.Error:
            raise
        except Exception:
            # The participant goes on to their next item.
            self._store.set_state(episode, "fault", traceback.format_exc())
            self._design.experiment.progress.warn(f"The task's own code failed in {episode}.")
            return None
        if not people.second_pass:
            journal.finish()
        return None
