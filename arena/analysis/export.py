"""Write transitions as JSON Lines, CSV or Parquet, or as rewards and preference pairs for TRL."""

import csv
import io
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, groupby, islice
from typing import Any, BinaryIO, NamedTuple

from arena.analysis.rewards import not_drawn, rate_episode, weighs_options
from arena.store.manifest import AgentRecord
from arena.store.reading import RunReader
from arena.terminal import safe
from graphs.records import PARTICIPANT, Message, Transition
from graphs.seeding import digest
from tasks.errors import InputError

_COLUMNS = list(Transition.__dataclass_fields__)
_NUMERIC = {
    **dict.fromkeys(("repeat", "step", "visit", "sample"), "int64"),
    **dict.fromkeys(("confidence", "seconds", "started"), "float64"),
    "correct": "bool",
}
_TYPES = {bool: "bool", int: "int64", float: "float64", object: "string"}
_BATCH = 10_000
_TYPED = ("messages", "facts", "reply", "reading", "answer")
_SHORTEST_DISTINCTIVE = 8
Row = dict[str, Any]
Kinds = Mapping[str, type]
"""The types of the columns beyond a transition's own."""


def transition_table(
    run: RunReader, transitions: Iterable[Transition], *, excluded: bool, anonymise: bool
) -> tuple[Iterator[Row], Kinds]:
    """`excluded` adds a column of that name, for a run that was opened with such participants."""
    identifying = set(run.participants.columns) - {PARTICIPANT} if anonymise else set()

    def rows() -> Iterator[Row]:
        for transition in transitions:
            row, person = run.export_row(transition), run.participants.of(transition)
            if excluded:
                row["excluded"] = bool(person and person.excluded)
            if anonymise and person:
                row |= _with_pseudonym(row, person.pseudonym)
            yield (
                {n: value for n, value in row.items() if n not in identifying} if anonymise else row
            )

    kinds = {name: kind for name, kind in run.export_kinds.items() if name not in identifying}
    return rows(), kinds | ({"excluded": bool} if excluded else {})


def _with_pseudonym(row: Row, pseudonym: str) -> Row:
    """People paste their ID into text boxes. One that could be a word or an answer stays there."""
    name = row[PARTICIPANT]
    changed = {PARTICIPANT: pseudonym, "factors": {**row["factors"], PARTICIPANT: pseudonym}}
    if len(name) >= _SHORTEST_DISTINCTIVE and not name.isalpha():
        hide = partial(re.compile(re.escape(name), re.IGNORECASE).sub, pseudonym)
        changed |= {column: _in_texts(hide, row[column]) for column in _TYPED}
    return changed


def _in_texts(change: Callable[[str], str], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _in_texts(change, each) for key, each in value.items()}
    if isinstance(value, list):
        return [_in_texts(change, each) for each in value]
    return change(value) if isinstance(value, str) else value


def write_jsonl(rows: Iterable[Row], kinds: Kinds, file: BinaryIO) -> None:
    write_json_lines(rows, file)


def write_json_lines(rows: Iterable[Row], file: BinaryIO) -> None:
    file.writelines(json.dumps(row).encode() + b"\n" for row in rows)


def write_csv(rows: Iterable[Row], kinds: Kinds, file: BinaryIO) -> None:
    header = [*_COLUMNS, *kinds]
    write_csv_rows(chain([header], (map(row.get, header) for row in _flat(rows, kinds))), file)


def write_csv_table(
    columns: Iterable[str], rows: Sequence[Mapping[str, Any]], file: BinaryIO
) -> None:
    """With these columns first, and then any other that a row has."""
    header = list(dict.fromkeys(chain(columns, *rows)))
    write_csv_rows([header, *(map(row.get, header) for row in rows)], file)


def write_csv_rows(rows: Iterable[Iterable[Any]], file: BinaryIO) -> None:
    text = io.TextIOWrapper(file, encoding="utf-8", newline="")
    try:
        csv.writer(text).writerows(map(safe_cell, row) for row in rows)
    finally:
        text.detach()


def safe_cell(value: Any) -> Any:
    """A spreadsheet would run text that begins like a formula, and a terminal an escape code."""
    if not isinstance(value, str):
        return value
    risky = value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith("\t")
    return f"'{safe(value)}" if risky else safe(value)


def write_parquet(rows: Iterable[Row], kinds: Kinds, file: BinaryIO) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    own = [(name, _NUMERIC.get(name, "string")) for name in _COLUMNS]
    schema = pa.schema([*own, *((name, _TYPES[kind]) for name, kind in kinds.items())])
    rows = _flat(rows, kinds)
    with parquet.ParquetWriter(file, schema) as writer:
        while batch := list(islice(rows, _BATCH)):
            writer.write_table(pa.Table.from_pylist(batch, schema))


def _flat(rows: Iterable[Row], kinds: Kinds) -> Iterator[Row]:
    """Lists and objects become JSON text, and so do numbers in an item column that has text."""
    mixed = {name for name, kind in kinds.items() if kind is object}

    def flat(name: str, value: Any) -> Any:
        is_other = name in mixed and not isinstance(value, str | None)
        return json.dumps(value) if is_other or isinstance(value, list | dict) else value

    for row in rows:
        yield {name: flat(name, value) for name, value in row.items()}


WRITERS = {"jsonl": write_jsonl, "csv": write_csv, "parquet": write_parquet}


class _Example(NamedTuple):
    reply: Transition
    reward: float
    episode_reward: float

    @property
    def prompt(self) -> Sequence[Message]:
        """Without a prefill, with which the reply begins anyway."""
        messages = self.reply.messages
        return messages[:-1] if messages[-1]["role"] == "assistant" else messages

    @property
    def completion(self) -> list[Message]:
        return [Message(role="assistant", content=self.reply.reply)]


def training_rows(
    run: RunReader,
    form: str,
    where: Sequence[str] | None,
    simulated: bool,
    note: Callable[[str], None],
) -> list[Row]:
    """`form` is `rewards` or `preferences`."""
    left_out: Counter[str] = Counter()
    examples = list(_examples(run, where, simulated, left_out))
    reasons = "".join(f"\n  {count:,} left out: {why}" for why, count in left_out.most_common())
    if not examples:
        raise InputError(f"No episode of this run has a reply to train on.{reasons}")
    rows = list(map(_with_reward, examples)) if form == "rewards" else list(_pairs(examples))
    if not rows:
        raise InputError(
            "No prompt has two replies with different rewards. Run with --repeats at a "
            f"temperature above 0, or with several agents.{reasons}"
        )
    note(f"{len(rows):,} rows from {len({e.reply.episode for e in examples}):,} episodes.{reasons}")
    return rows


def _examples(
    run: RunReader, where: Sequence[str] | None, simulated: bool, left_out: Counter[str]
) -> Iterator[_Example]:
    agents, seed = run.manifest().agents, run.manifest().seed
    for _, group in groupby(run.transitions(ended=True, where=where), key=lambda t: t.episode):
        episode = list(group)
        for actor in dict.fromkeys(t.actor for t in episode if t.role == "subject"):
            part = [t for t in episode if t.role != "subject" or t.actor == actor]
            total, rated = rate_episode(part)
            if reason := _why_not(agents[actor], part, simulated) or total.note:
                left_out[reason] += 1
            else:
                # Trainers ignore a column of weights.
                skipped = not_drawn(part, seed)
                yield from (_Example(t, own, total) for t, own in rated if t.slot not in skipped)


def _why_not(agent: AgentRecord, episode: Iterable[Transition], simulated: bool) -> str | None:
    if agent.simulated and not simulated:
        return "the agent is simulated; --simulated takes those too"
    if agent.wrapper and agent.wrapper.kind != "reflect":
        return f"under --wrap {agent.wrapper.kind} the replies are partly the harness's"
    if any(map(weighs_options, episode)):
        return "the agent weighs options, and writes no reply"
    return None


def _with_reward(example: _Example) -> Row:
    reply = example.reply
    return {
        "prompt": example.prompt,
        "completion": example.completion,
        "reward": example.reward,
        "episode_reward": example.episode_reward,
        "episode": reply.episode,
        "agent": reply.actor,
        **_place(reply),
    }


def _pairs(examples: Iterable[_Example]) -> Iterator[Row]:
    """The best and the worst reply to each prompt, so that no prompt outweighs another."""
    by_prompt = defaultdict(list)
    for example in examples:
        by_prompt[digest(example.prompt, example.reply.key)].append(example)
    for alike in by_prompt.values():
        best, worst = (pick(alike, key=lambda each: each.reward) for pick in (max, min))
        if best.reward > worst.reward and best.completion != worst.completion:
            yield {
                "prompt": best.prompt,
                "chosen": best.completion,
                "rejected": worst.completion,
                "chosen_reward": best.reward,
                "rejected_reward": worst.reward,
                "chosen_agent": best.reply.actor,
                "rejected_agent": worst.reply.actor,
                **_place(best.reply),
            }


def _place(reply: Transition) -> Row:
    return {"task": reply.task, "item": reply.item, "node": reply.node}
