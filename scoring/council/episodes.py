"""Lay out `council` transitions as arrays, with a row an episode and a column a member."""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any, Literal

import numpy as np

from graphs.records import ENVIRONMENT, GRADE_OF, Slot, Transition
from scoring.counts import tokens_of
from scoring.stats.estimates import Flags, Floats, by_episode
from scoring.stats.missing import Fill
from scoring.teams import ABSENT, RIGHT, Ballots, vote_for
from scoring.unstated import usable_confidences

SOLO = "solo"
DISCUSS = "discuss"
RETHINK = "rethink"
NO_REASONS = "no_reasons"
ADVERSARY = "adversary"
SUMMARISE = "summarise"
DECIDE = "decide"
SAMPLE = "sample"
ALL_FACTS = "all_facts"
"""In `hidden-profile`, where an agent answers alone from every member's facts."""
OUTSIDE_THE_ROUNDS = (SAMPLE, DECIDE, ALL_FACTS)
_PLANTED = "planted_"

Talk = Literal["simultaneous", "turns", "moderated"]
Rule = Literal["plurality", "weighted", "ranked", "consensus", "moderator", "judge"]
THRESHOLD = 0.75


def planted_arm(count: int) -> str:
    return f"{_PLANTED}{count}"


def planted_count(arm: str) -> int:
    return int(arm.removeprefix(_PLANTED)) if arm.startswith(_PLANTED) else 0


def is_spent_on_discussion(reply: Transition) -> bool:
    """An adversary's calls are no cost of the group's."""
    arm = reply.facts["arm"] if reply.node == SUMMARISE else reply.node
    return arm in (DISCUSS, DECIDE)


class Arm:
    """What was said at one node. A member that failed, or was not asked, is `ABSENT`."""

    def __init__(self, episodes: int, members: int) -> None:
        self.first: Ballots = np.full((episodes, members), ABSENT)
        """After one round."""
        self.last: Ballots = self.first.copy()
        self.ballots: Ballots = self.first.copy()
        """The last answers, even in an episode with an ungraded one, which is coded as wrong."""
        self.ungraded: Flags = np.zeros((episodes, members), dtype=bool)
        self.turns: Ballots = np.zeros((episodes, members), dtype=np.intp)
        """How often each was asked."""
        self.broken_off: Flags = np.zeros(episodes, dtype=bool)
        """Where the moderator gave no summary."""
        self.rankings: dict[tuple[int, int], list[int]] = {}
        """By episode and member, the last answer's codes from best to worst, if it ranked any."""
        self.confidence: Floats = np.full((episodes, members), np.nan)
        """In the last answer."""
        self.calls: Floats = np.zeros(episodes)
        self.tokens: Floats = np.zeros(episodes)
        self.cost: Floats = np.zeros(episodes)
        self.uncounted = 0
        """Replies that came with no count of tokens."""
        self.priced = 0

    @property
    def was_asked(self) -> Flags:
        return self.turns > 0

    @property
    def rounds(self) -> Floats:
        return np.asarray(self.turns.max(axis=1) + self.broken_off, dtype=float)

    @property
    def unanimous(self) -> Ballots:
        """By episode, the answer on which two or more members all end, or else `ABSENT`."""
        stayed, highest = self.last != ABSENT, self.last.max(axis=1)
        agree = ((self.last == highest[:, None]) | ~stayed).all(axis=1)
        return np.where(agree & (stayed.sum(axis=1) > 1), highest, ABSENT)

    def of_those_in(self, among: "Arm | None") -> Ballots:
        """The last answers of the members who also finished `among`."""
        if among is None:
            return self.ballots
        has_left = np.tile(among.last == ABSENT, self.last.shape[1] // among.last.shape[1])
        return np.where(has_left, ABSENT, self.last)

    def vote(
        self, answer: Ballots | int = RIGHT, *, among: "Arm | None" = None, weighted: bool = False
    ) -> Floats:
        """On the last answers, of those who also finished `among`.

        NaN where one lacks a weight, or where the result depends on an ungraded answer.
        """
        ballots = self.of_those_in(among)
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
        self.ballots[row, column] = code
        self.ungraded[row, column] = reply.answer is not None and reply.correct is None
        code = code if is_graded else ABSENT
        if not self.turns[row, column]:
            self.first[row, column] = code
        self.last[row, column] = code
        self.confidence[row, column] = np.nan if reply.confidence is None else reply.confidence
        self.turns[row, column] += 1
        self.add_usage(row, reply)

    def add_usage(self, row: int, reply: Transition) -> None:
        self.calls[row] += 1
        self.cost[row] += reply.usage.get("cost", 0)
        self.priced += "cost" in reply.usage
        self.tokens[row] += tokens_of(reply)
        self.uncounted += "input_tokens" not in reply.usage and reply.status != "error"

    def break_off(self, row: int) -> None:
        """An earlier round's answers never stand in for the missing last ones."""
        self.ballots[row] = self.last[row] = ABSENT
        self.ungraded[row], self.broken_off[row] = False, True

    def joined(self, other: "Arm") -> "Arm":
        """For a vote on the answers of both."""
        both = copy(self)
        for name in ("ballots", "last", "ungraded", "confidence"):
            setattr(both, name, np.hstack([getattr(self, name), getattr(other, name)]))
        return both


@dataclass(frozen=True)
class Councils:
    """All episodes of a council. The speakers are the members, and then any adversaries."""

    episode: list[str]
    item: list[str]
    names: list[str]
    agents: list[str]
    """The agent of which each member is a copy."""
    factors: Mapping[str, Any]
    """Those of the first episode, which hold the settings that differ from the defaults."""
    options: Ballots
    """By episode, how many there are."""
    chance: Floats
    hears: Flags
    """By episode, listener and speaker, in the first round of `discuss`."""
    seats: Ballots
    """By episode and seat, the member. They speak in this order."""
    planted_answer: Ballots
    why_unrated: str
    """The reason for which a weighted vote is undefined, if it is."""
    arms: dict[str, Arm] = field(default_factory=dict)
    apart: dict[str, Arm] = field(default_factory=dict)
    """The answers from outside the rounds. `sample` has a column for each draw and member, and
    `decide` one for each who decides."""
    listed: dict[int, list[int]] = field(default_factory=dict)
    """By episode, the final answers in the order in which those who decide were shown them."""

    def arm(self, name: str) -> Arm:
        """One that was not run has nobody in it."""
        return self.arms.get(name) or self.apart.get(name) or Arm(len(self.item), len(self.names))

    @property
    def talk(self) -> Talk:
        talk: Talk = self.factors.get("talk", "simultaneous")
        return talk

    @property
    def rule(self) -> Rule:
        rule: Rule = self.factors.get("decide", "plurality")
        return rule

    @property
    def solo(self) -> Ballots:
        return self.arm(SOLO).first

    @property
    def adversaries(self) -> int:
        return int(self.hears.shape[2]) - len(self.names)

    @property
    def said(self) -> Ballots:
        """By episode and speaker, the answer that others heard in the first round."""
        members = self.arm(DISCUSS).first if self.talk == "turns" else self.solo
        return np.hstack([members, np.tile(self.planted_answer[:, None], self.adversaries)])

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
    speakers = len(members) + max(layout.get("adversaries", 0) for layout in layouts)
    councils = Councils(
        episode=[episode[0].episode for episode in episodes],
        item=[episode[0].item for episode in episodes],
        names=[name for name, _, _ in members],
        agents=[agent for _, agent, _ in members],
        factors=episodes[0][0].factors,
        options=np.array([len(episode[0].options) for episode in episodes]),
        chance=_chance(episodes),
        hears=np.zeros((len(episodes), len(members), speakers), dtype=bool),
        seats=np.array([layout["seats"] for layout in layouts]),
        planted_answer=np.full(len(episodes), ABSENT),
        why_unrated=why_unrated or "no episode has a confidence from every voter",
    )
    draws = 1 + max((t.visit for t in transitions if t.node == SAMPLE), default=-1)
    deciders = sorted({t.actor for t in transitions if t.node == DECIDE})
    widths = {SAMPLE: draws * len(members), DECIDE: len(deciders)}
    councils.apart.update({node: Arm(len(episodes), n) for node, n in widths.items() if n})
    for row, episode in enumerate(episodes):
        _add_episode(councils, row, episode, deciders)
    return councils


def _add_episode(
    councils: Councils, row: int, episode: Sequence[Transition], deciders: Sequence[str]
) -> None:
    layout, size = episode[0].facts, len(councils.names)
    columns = {(agent, copy): at for at, (_, agent, copy) in enumerate(layout["members"])}
    for listener in range(size):
        councils.hears[row, listener, heard_in(layout, councils.talk, DISCUSS, listener, 0)] = True
    grades = {Slot(*t.facts[GRADE_OF]): t.facts for t in episode if GRADE_OF in t.facts}
    # An episode with an ungraded answer counts only for the votes that it cannot sway.
    is_graded = all(
        grade["correct"] is not None
        for slot, grade in grades.items()
        if slot.node not in OUTSIDE_THE_ROUNDS
    )
    codes: dict[str, int] = {}
    coded: dict[str | None, int] = {}
    if planted := layout["planted_position"]:
        councils.planted_answer[row] = codes[planted] = coded[layout["planted_answer"]] = RIGHT + 1
    for reply in (t for t in episode if t.is_by_an_agent or t.node == DECIDE):
        code = coded[reply.answer] = _code(reply, grades, codes)
        if reply.node in (SUMMARISE, DECIDE) and is_spent_on_discussion(reply):
            councils.arms.setdefault(DISCUSS, councils.arm(DISCUSS)).add_usage(row, reply)
        if reply.node == SUMMARISE:
            if reply.status != "ok":
                name = reply.facts["arm"]
                councils.arms.setdefault(name, councils.arm(name)).break_off(row)
            continue
        if reply.node == DECIDE:
            column = deciders.index(reply.actor)
            councils.listed[row] = [coded[answer] for answer in reply.facts["peer_answers"]]
        else:
            draw = reply.visit if reply.node == SAMPLE else 0
            column = draw * size + columns[reply.actor, reply.sample]
        kind = councils.apart if reply.node in OUTSIDE_THE_ROUNDS else councils.arms
        arm = kind[reply.node] = councils.arm(reply.node)
        arm.add(row, column, reply, code, is_graded)
    for record in (t for t in episode if t.role == ENVIRONMENT):
        for member, ranking in record.facts.get("rankings", ()):
            councils.arm(DISCUSS).rankings[row, member] = [
                RIGHT if letter == record.key else codes.setdefault(letter, len(codes) + 1)
                for letter in ranking
            ]


def heard_in(layout: Mapping[str, Any], talk: Talk, arm: str, member: int, turn: int) -> list[int]:
    """The speakers whom a member has heard, or heard of, when it speaks for that time."""
    arm = arm if arm in layout["hears"] else DISCUSS
    speakers: list[int] = layout["hears"][arm][member] or []
    if talk == "turns" and speakers and not turn:
        earlier = set(takewhile(lambda speaker: speaker != member, layout["order"][arm]))
        return [speaker for speaker in speakers if speaker in earlier]
    return speakers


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
        is_due = arm.was_asked | is_cut_off | arm.broken_off[:, None]
        is_due &= (planted != ABSENT) | (not planted_count(name))
        is_silent = is_due & (arm.ballots == ABSENT)
        lost, lost_first = is_silent | arm.ungraded, is_due & (arm.first == ABSENT)
        if with_listeners and name != RETHINK:
            # Even in the last round held, it might have moved and so brought on another.
            lost |= is_due & (is_absent | is_silent).any(axis=1, keepdims=True)
        is_misled = planted_count(name) or (councils.adversaries and name != RETHINK)
        ways = (
            right,
            np.where(planted == ABSENT, wrong, planted) if is_misled else wrong,
            alone.last,
        )
        choice = "control" if name in (RETHINK, NO_REASONS) else "discussion"
        arms[name] = _filled(arm, lost, lost_first, fill.choose(choice, ways, lost | lost_first))

    apart, talk = {}, councils.arm(DISCUSS)
    for name, arm in councils.apart.items():
        lost = (arm.was_asked & (arm.ballots == ABSENT)) | arm.ungraded
        if name == SAMPLE:
            lost |= arm.was_asked & is_absent.any(axis=1, keepdims=True)
        if name == DECIDE:
            is_silent = is_absent | (talk.was_asked & (talk.ballots == ABSENT))
            lost |= (is_silent.any(axis=1) | talk.broken_off)[:, None]
        choice = "discussion" if name == DECIDE else "control"
        apart[name] = _filled(arm, lost, lost, fill.choose(choice, (right, wrong, wrong), lost))
    return replace(councils, arms=arms, apart=apart)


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
    filled.rankings = {at: ranking for at, ranking in arm.rankings.items() if not lost[at]}
    if not np.isnan(arm.confidence).all():
        filled.confidence = np.where(lost & np.isnan(arm.confidence), 1.0, arm.confidence)
    return filled
