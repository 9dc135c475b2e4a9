"""Lay out `council` transitions as arrays, with a row an episode and a column a member."""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from graphs.records import GRADE_OF, Slot, Transition
from scoring.stats.estimates import Flags, Floats, by_episode
from scoring.stats.missing import Fill
from scoring.teams import ABSENT, RIGHT, Ballots, vote_for
from scoring.unstated import usable_confidences

SOLO = "solo"
DISCUSS = "discuss"
RETHINK = "rethink"
NO_REASONS = "no_reasons"
_PLANTED = "planted_"
_BYTES_A_TOKEN = 4


def planted_arm(count: int) -> str:
    return f"{_PLANTED}{count}"


def planted_count(arm: str) -> int:
    return int(arm.removeprefix(_PLANTED)) if arm.startswith(_PLANTED) else 0


class Arm:
    """What was said at one node. A member that failed, or was not asked, is `ABSENT`."""

    def __init__(self, episodes: int, members: int) -> None:
        self.first: Ballots = np.full((episodes, members), ABSENT)
        """After one round."""
        self.last: Ballots = self.first.copy()
        self.ballots: Ballots = self.first.copy()
        """The last answers, even in an episode with an ungraded one, which is coded as wrong."""
        self.ungraded: Flags = np.zeros((episodes, members), dtype=bool)
        self.was_asked: Flags = self.ungraded.copy()
        self.confidence: Floats = np.full((episodes, members), np.nan)
        """In the last answer."""
        self.rounds: Floats = np.zeros(episodes)
        self.calls: Floats = np.zeros(episodes)
        self.tokens: Floats = np.zeros(episodes)
        self.cost: Floats = np.zeros(episodes)
        self.uncounted = 0
        """Replies that came with no count of tokens."""
        self.priced = 0

    def vote(
        self, answer: Ballots | int = RIGHT, *, among: "Arm | None" = None, weighted: bool = False
    ) -> Floats:
        """On the last answers, of those who also finished `among`.

        NaN where one lacks a weight, or where the result depends on an ungraded answer.
        """
        ballots = (
            self.ballots if among is None else np.where(among.last == ABSENT, ABSENT, self.last)
        )
        weights = np.nan_to_num(self.confidence) if weighted else None
        is_unrated = weighted & ((ballots != ABSENT) & np.isnan(self.confidence)).any(axis=1)
        credit = vote_for(ballots, answer, weights)
        if self.ungraded.any():
            if_right = np.where(self.ungraded & (ballots != ABSENT), RIGHT, ballots)
            credit[credit != vote_for(if_right, answer, weights)] = np.nan
            # A weighted vote is compared with the plain one, so it needs that one too.
            credit[vote_for(ballots, answer) != vote_for(if_right, answer)] = np.nan
        return np.where(is_unrated, np.nan, credit)

    def add(self, row: int, column: int, reply: Transition, code: int, is_graded: bool) -> None:
        """Replies must come round by round. `is_graded` says so of the whole episode."""
        self.ballots[row, column], self.was_asked[row, column] = code, True
        self.ungraded[row, column] = reply.answer is not None and reply.correct is None
        code = code if is_graded else ABSENT
        if reply.visit == 0:
            self.first[row, column] = code
        self.last[row, column] = code
        self.confidence[row, column] = np.nan if reply.confidence is None else reply.confidence
        self.rounds[row] = reply.visit + 1
        self.calls[row] += 1
        self.cost[row] += reply.usage.get("cost", 0)
        self.priced += "cost" in reply.usage
        if "input_tokens" in reply.usage:
            self.tokens[row] += reply.usage["input_tokens"] + reply.usage.get("output_tokens", 0)
        elif reply.status != "error":
            texts = [reply.reply, *(message["content"] for message in reply.messages)]
            self.tokens[row] += sum(map(len, texts)) / _BYTES_A_TOKEN
            self.uncounted += 1


@dataclass(frozen=True)
class Councils:
    """All episodes of a council."""

    item: list[str]
    names: list[str]
    agents: list[str]
    """The agent of which each member is a copy."""
    chance: Floats
    hears: Flags
    """By episode, listener and speaker, in the arms with no planted members."""
    planted_answer: Ballots
    why_unrated: str
    """The reason for which a weighted vote is undefined, if it is."""
    arms: dict[str, Arm] = field(default_factory=dict)

    def arm(self, name: str) -> Arm:
        """One that was not run has nobody in it."""
        return self.arms.get(name) or Arm(len(self.item), len(self.names))

    @property
    def solo(self) -> Ballots:
        return self.arm(SOLO).first

    @property
    def planted(self) -> list[int]:
        return sorted(count for count in map(planted_count, self.arms) if count)

    def why_not(self, otherwise: str, *arms: str) -> str:
        """The reason for which a score that needs these arms is undefined."""
        missing = [arm for arm in arms if arm not in self.arms and DISCUSS in self.arms]
        return f"the run has no {missing[0]} arm; see --set controls" if missing else otherwise


def tabulate(transitions: Sequence[Transition]) -> Councils:
    transitions, why_unrated = usable_confidences(transitions)
    episodes = by_episode(sorted(transitions, key=lambda t: (t.item, t.repeat, t.step)))
    layouts = [episode[0].facts for episode in episodes]
    members = layouts[0]["members"]
    councils = Councils(
        item=[episode[0].item for episode in episodes],
        names=[name for name, _, _ in members],
        agents=[agent for _, agent, _ in members],
        chance=_chance(episodes),
        hears=np.zeros((len(episodes), len(members), len(members)), dtype=bool),
        planted_answer=np.full(len(episodes), ABSENT),
        why_unrated=why_unrated or "no episode has a confidence from every voter",
    )
    columns = {(agent, copy): column for column, (_, agent, copy) in enumerate(members)}
    for row, (episode, layout) in enumerate(zip(episodes, layouts, strict=True)):
        for listener, speakers in enumerate(layout["hears"][DISCUSS]):
            councils.hears[row, listener, speakers] = True
        grades = {Slot(*t.facts[GRADE_OF]): t.facts for t in episode if GRADE_OF in t.facts}
        # An episode with an ungraded answer counts only for the votes that it cannot sway.
        is_graded = all(grade["correct"] is not None for grade in grades.values())
        codes: dict[str, int] = {}
        if planted := layout["planted_position"]:
            councils.planted_answer[row] = codes[planted] = RIGHT + 1
        for reply in (t for t in episode if t.is_by_an_agent):
            code = _code(reply, grades, codes)
            arm = councils.arms[reply.node] = councils.arm(reply.node)
            arm.add(row, columns[reply.actor, reply.sample], reply, code, is_graded)
    return councils


def _code(reply: Transition, grades: Mapping[Slot, Any], codes: dict[str, int]) -> int:
    if reply.answer is None:
        return ABSENT
    grade = grades.get(reply.slot) if grades else None
    if grade["correct"] if grade else reply.correct:
        return RIGHT
    return codes.setdefault(grade["canonical"] if grade else reply.answer, len(codes) + 1)


def _chance(episodes: Sequence[Sequence[Transition]]) -> Floats:
    """On open questions, what always giving the commonest key would get."""
    accepted = [
        [key for t in episode for key in t.facts.get("accepted", ())] for episode in episodes
    ]
    keys = Counter(key for each in accepted for key in each)
    commonest = max(keys, key=keys.__getitem__, default=None)
    return np.array(
        [
            1 / len(episode[0].options) if episode[0].options else float(commonest in each)
            for episode, each in zip(episodes, accepted, strict=True)
        ]
    )


def completed(councils: Councils, fill: Fill, *, with_listeners: bool = False) -> Councils:
    """Fill in the missing answers, and those that would have followed them.

    For the group's scores, `with_listeners` also replaces what the others said afterwards, since
    the missing answer might have swayed them.
    """
    solo, planted = councils.arm(SOLO), councils.planted_answer[:, None]
    is_absent, wrong = solo.ballots == ABSENT, _commonest_wrong(solo.ballots)
    right, lost = np.full_like(wrong, RIGHT), is_absent | solo.ungraded
    alone = _filled(solo, lost, lost, fill.choose("solo", (right, wrong), lost))
    alone.first, arms = alone.last, {SOLO: alone}
    # With fewer than two answers, nobody is asked again.
    is_cut_off = is_absent | ((~is_absent).sum(axis=1, keepdims=True) < 2)
    for name, arm in councils.arms.items():
        if name == SOLO:
            continue
        is_due = (arm.was_asked | is_cut_off) & ((planted != ABSENT) | (not planted_count(name)))
        is_silent = is_due & (arm.ballots == ABSENT)
        lost, lost_first = is_silent | arm.ungraded, is_due & (arm.first == ABSENT)
        if with_listeners and name != RETHINK:
            went_unheard = is_absent | (is_silent & (arm.rounds > 1)[:, None])
            lost |= is_due & went_unheard.any(axis=1, keepdims=True)
        ways = right, planted if planted_count(name) else wrong, alone.last
        choice = "control" if name in (RETHINK, NO_REASONS) else "discussion"
        arms[name] = _filled(arm, lost, lost_first, fill.choose(choice, ways, lost | lost_first))
    return replace(councils, arms=arms)


def _commonest_wrong(ballots: Ballots) -> Ballots:
    """For each episode, as a column. That is where a wrong vote does the most harm."""
    codes = np.arange(RIGHT + 1, ballots.max(initial=RIGHT + 1) + 1)
    return codes[(ballots[..., None] == codes).sum(axis=1).argmax(axis=1), None]


def _filled(arm: Arm, lost: Flags, lost_first: Flags, answers: Ballots) -> Arm:
    filled = copy(arm)
    filled.ballots = filled.last = np.where(lost, answers, arm.ballots)
    first = np.where((arm.rounds > 1)[:, None], answers, filled.last)
    filled.first = np.where(lost_first, first, arm.first)
    filled.ungraded = np.zeros_like(lost)
    if not np.isnan(arm.confidence).all():
        filled.confidence = np.where(lost & np.isnan(arm.confidence), 1.0, arm.confidence)
    return filled
