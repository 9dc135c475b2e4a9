"""Take people through their episodes by replay. All lasting state is in the store."""

import sqlite3
import traceback
from collections.abc import Sequence

from arena.runner.experiment import Experiment
from arena.store.writing import RunWriter
from arena.study.assignment import Part
from arena.study.human_agent import AwaitingAnswerError, HumanJournal, Pending, Submission
from graphs.records import Plan
from graphs.seeding import episode_id


class EpisodeReplayer:
    """For one task."""

    def __init__(self, experiment: Experiment, part: Part, store: RunWriter) -> None:
        self._experiment, self._store = experiment, store
        self._task, self._people = part.task, part.people
        self._pending: dict[str, Pending | None] = {}
        """By episode, where the last replay stopped. `None` is at its end."""
        self._had_second_pass: set[str] = set()
        self._unclosed: set[str] = set()

    def has_begun(self, plan: Plan) -> bool:
        episode = episode_id(plan)
        return episode in self._pending or bool(self._store.episode_ids(prefix=episode))

    async def first_pass(self, plan: Plan) -> Pending | None:
        pending = await self.pending(plan)
        return pending if pending and pending.slot.node not in self._people.second_pass else None

    def second_pass(self, plans: Sequence[Plan]) -> list[Plan]:
        """Those that come back, once all have had their first pass."""
        return [plan for plan in plans if episode_id(plan) in self._had_second_pass]

    async def close(self, plans: Sequence[Plan]) -> None:
        """Not before, or the scores would hold just those episodes that needed no second pass."""
        if unclosed := self._unclosed.intersection(map(episode_id, plans)):
            for episode in unclosed:
                self._store.set_state(episode, "done")
            await self._store.committed()
            self._unclosed -= unclosed

    async def pending(self, plan: Plan, answer: Submission | None = None) -> Pending | None:
        """Where the episode waits, after any new answer. That is durable when this returns."""
        episode = episode_id(plan)
        if answer or episode not in self._pending:
            self._pending.pop(episode, None)
            # What a full disk left unwritten must be on record before anything is replayed.
            await self._store.committed()
            pending = await self._replay(episode, plan, answer)
            await self._store.committed()
            self._pending[episode] = pending
            if later := self._people.second_pass:
                nodes = [t.node for _, t in self._store.recorded(episode)]
                nodes += [pending.slot.node] if pending else []
                self._had_second_pass.update(episode for node in nodes if node in later)
        return self._pending[episode]

    async def _replay(self, episode: str, plan: Plan, answer: Submission | None) -> Pending | None:
        # An episode enters the run when its participant comes to it, and not before.
        if not self._store.episode_ids(prefix=episode):
            self._store.save_plans([plan])
        stored = self._store.episode(episode)
        if stored.state == "done":
            return None
        journal = HumanJournal(stored, self._task, self._store, answer)
        try:
            await self._experiment.graph(self._task, stored.plan.item).run(stored.plan, journal)
        except AwaitingAnswerError as awaited:
            if awaited.request.node not in self._people.ends_before:
                return journal.pending
        except sqlite3.Error:
            raise
        except Exception:
            # The participant goes on to their next item.
            self._store.set_state(episode, "fault", traceback.format_exc())
            self._experiment.progress.warn(f"The task's own code failed in {episode}.")
            return None
        if self._people.second_pass:
            self._unclosed.add(episode)
        else:
            journal.finish()
        return None
