"""A running study: enrol people, find their next question, and record and time their answers."""

import asyncio
import secrets
import sqlite3
import time
import traceback
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from arena.runner.item_columns import store_columns
from arena.runner.resuming import extend
from arena.store.writing import RunWriter
from arena.study import roster as listing
from arena.study.design import LABEL, StudyDesign
from arena.study.human_agent import (
    AwaitingAnswerError,
    HumanJournal,
    Pending,
    Submission,
    as_reply,
)
from arena.study.roster import FILE_NAME, Participant, Roster, hashed, new_secret
from graphs.records import PARTICIPANT, Plan
from graphs.seeding import digest, episode_id
from tasks.errors import InputError
from tasks.parts.people import Form, Values

# No characters that look alike, or that a spreadsheet could read as a number.
_CODE_LETTERS = "ABCDFGHJKLMNPQRSTUVWXYZ"
_CODE_LENGTH = 10


@dataclass(frozen=True)
class CurrentQuestion:
    plan: Plan
    pending: Pending
    place: int
    """From 1, among the `total` items of its pass."""
    total: int
    is_second_pass: bool

    @property
    def id(self) -> str:
        return digest(episode_id(self.plan), self.pending.slot)


class Study:
    def __init__(self, design: StudyDesign, store: RunWriter, roster: Roster) -> None:
        self.design, self.roster = design, roster
        self.cookie = roster.fix_design(design.assigner.pool, design.assigner.each)
        self.locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """One for each participant, whose requests may come from several tabs."""
        self._episodes = EpisodeReplayer(design, store)
        self._started = time.time()

    def enrol(self, name: str, secret: str) -> bool:
        """Whether any item is left that this person has not met."""
        number = self.roster.count()
        elsewhere = self.roster.plans(name, in_other_tasks=True)
        plans = self.design.assigner.assign(name, number, elsewhere)
        if plans:
            self.roster.enrol(name, number, secret, self.design.consent, plans)
            self._announce(f"{name} has joined.")
        return bool(plans)

    def readmit(self, participant: Participant, secret: str) -> None:
        self.roster.update(participant.name, browser=hashed(secret), readmit=new_secret())
        self._announce(f"{participant.name} was readmitted.")

    async def question(self, participant: Participant) -> CurrentQuestion | None:
        """`None` once they have finished, by when they have a code."""
        if participant.finished:
            return None
        question = await self._episodes.next_question(self.roster.plans(participant.name))
        if question is None:
            own = "".join(secrets.choice(_CODE_LETTERS) for _ in range(_CODE_LENGTH))
            self.roster.update(participant.name, finished=time.time(), code=self.design.code or own)
            self._announce(f"{participant.name} has finished.")
        return question

    def note_shown(self, participant: Participant, question: CurrentQuestion) -> None:
        if participant.showing != question.id:
            self.roster.update(participant.name, showing=question.id, shown=time.time(), reloaded=0)
        elif not participant.reloaded:
            self.roster.update(participant.name, reloaded=1)

    async def answer(
        self, participant: Participant, question: CurrentQuestion, form: Form, values: Values
    ) -> None:
        shown = participant.shown if participant.showing == question.id else None
        seconds = None if shown is None else round(time.time() - shown, 3)
        finish = "submitted after a reload" if participant.reloaded else "submitted"
        if shown is None or shown < self._started:
            finish = "submitted after a restart"
        reply = as_reply(form, values, self.design.people.instructions, question.pending.earlier)
        answer = Submission(question.pending.slot, replace(reply, finish=finish), seconds)
        await self._episodes.answer(question, answer)

    def own_participants(self) -> list[Participant]:
        return [each for each in self.roster.everyone() if each.task == self.design.task.name]

    def write_csv(self) -> None:
        try:
            listing.write_csv(self.design.folder, self.roster.everyone())
        except OSError as error:
            self.design.experiment.progress.warn(
                f"Cannot update {listing.CSV_NAME}: {error}. Is it open elsewhere? Nothing is "
                "lost, and it is written again when the study stops."
            )

    def _announce(self, message: str) -> None:
        self.design.experiment.progress.note(message)
        self.write_csv()


@asynccontextmanager
async def open_study(design: StudyDesign) -> AsyncIterator[Study]:
    experiment, folder, task = design.experiment, design.folder, design.task.name
    with RunWriter.create_or_resume(folder) as store:
        store.sync_every_commit()
        manifest = experiment.manifest if store.is_new() else extend(store, experiment, folder)[0]
        with Roster.open(folder, task) as roster:
            _require_everyone(design, store, roster)
            study = Study(design, store, roster)
            store.save_manifest(manifest)
            warn = experiment.progress.warn
            store_columns(experiment.sources, manifest, store, experiment.redactor, warn)
            # A crash may have come between somebody's last answer and marking them finished.
            for participant in study.own_participants():
                if participant.showing:
                    await study.question(participant)
            study.write_csv()
            try:
                yield study
            finally:
                study.write_csv()


def _require_everyone(design: StudyDesign, store: RunWriter, roster: Roster) -> None:
    """Check that the roster has everyone, or a new participant could get another's episodes."""
    known = {(each.task, each.name, each.number) for each in roster.everyone()}
    for _, plan, _, _ in store.episodes(task=design.task.name, agent=LABEL):
        if (plan.task, plan.factors[PARTICIPANT], plan.repeat) not in known:
            raise InputError(
                f"The run in {design.folder} has participants that its {FILE_NAME} lacks. "
                "Put back the file that went with it, or choose another --out."
            )


class EpisodeReplayer:
    """Takes participants through their episodes. All lasting state is in the store."""

    def __init__(self, design: StudyDesign, store: RunWriter) -> None:
        self._design, self._store = design, store
        self._pending: dict[str, Pending | None] = {}
        """By episode, where the last replay stopped. `None` is at its end."""
        self._had_second_pass: set[str] = set()

    async def next_question(self, plans: Sequence[Plan]) -> CurrentQuestion | None:
        """`None` once all is answered."""
        # What a full disk left unwritten must be on record before anything is replayed.
        await self._store.committed()
        later = self._design.people.second_pass
        for place, plan in enumerate(plans, 1):
            if (pending := await self._pending_in(plan)) and pending.slot.node not in later:
                return CurrentQuestion(plan, pending, place, len(plans), is_second_pass=False)
        again = [plan for plan in plans if episode_id(plan) in self._had_second_pass]
        for place, plan in enumerate(again, 1):
            if pending := await self._pending_in(plan):
                return CurrentQuestion(plan, pending, place, len(again), is_second_pass=True)
        # Only now, or the scores would hold just those episodes that needed no second pass.
        for plan in plans if later else ():
            (stored,) = self._store.episodes(prefix=episode_id(plan))
            if stored.state == "pending":
                self._store.set_state(stored.id, "done")
        await self._store.committed()
        return None

    async def answer(self, question: CurrentQuestion, answer: Submission) -> None:
        """It is durable when this returns."""
        self._pending.pop(episode_id(question.plan), None)
        await self._pending_in(question.plan, answer)

    async def _pending_in(self, plan: Plan, answer: Submission | None = None) -> Pending | None:
        episode = episode_id(plan)
        if episode not in self._pending:
            pending = await self._replay(episode, plan, answer)
            await self._store.committed()
            self._pending[episode] = pending
            nodes = [t.node for _, t in self._store.recorded(episode)]
            nodes += [pending.slot.node] if pending else []
            if any(node in self._design.people.second_pass for node in nodes):
                self._had_second_pass.add(episode)
        return self._pending[episode]

    async def _replay(self, episode: str, plan: Plan, answer: Submission | None) -> Pending | None:
        # An episode enters the run when its participant comes to it, and not before.
        if not any(self._store.episodes(prefix=episode)):
            self._store.save_plans([plan])
        (stored,) = self._store.episodes(prefix=episode)
        if stored.state == "done":
            return None
        people = self._design.people
        journal = HumanJournal(stored, self._design.task, self._store, answer)
        try:
            graph = self._design.experiment.graph(self._design.task, stored.plan.item)
            await graph.run(stored.plan, journal)
        except AwaitingAnswerError as awaited:
            if awaited.request.node not in people.ends_before:
                return journal.pending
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
