"""What becomes of an agent's recorded answers when the agent has changed."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from arena.agents.changes.fingerprint import DEFINITION, FIXED
from arena.agents.token_limit import DEFAULT_MAX_TOKENS
from arena.runner.experiment import Experiment
from arena.store.manifest import AgentRecord, Manifest
from arena.store.reading import RunReader
from arena.store.writing import Outdated, RunWriter
from tasks.errors import InputError

_MOST_NAMED = 5
_MANY_INPUTS = 500
_UNPROVEN = "it was recorded by an earlier release, which cannot show that it is unchanged"


class Change(NamedTuple):
    settings: list[str]
    """Differences that are part of what the scores mean, and so are never harmless."""
    code: list[str]


def differences(subject: str, before: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[str]:
    for name in {**before, **now}:
        if before.get(name) != now.get(name):
            old, new = (repr(side[name]) if name in side else "not set" for side in (before, now))
            shown = "system prompt" if name == "system" else name
            yield f"{subject} {shown} was {old} and is now {new}".lstrip()


def change_in(before: AgentRecord, now: AgentRecord) -> Change:
    old, new = ({"spec": each.spec, **each.settings} for each in (before, now))
    if _limit(now) >= _limit(before):
        old["max_tokens"] = new["max_tokens"] = None
    places = [{"base_url": side.pop("base_url", None)} for side in (old, new)]
    if len({each.spec.partition("@http")[0] for each in (before, now)}) == 1:
        for place, side in zip(places, (old, new), strict=True):
            place["spec"] = side.pop("spec")
    settings = list(differences("", old, new))
    code = [] if "spec" in old else [*differences("", *places), *_code_changes(before, now)]
    return Change(settings, code)


def _limit(agent: AgentRecord) -> int:
    if agent.token_limit is not None:
        return agent.token_limit
    return int(agent.settings.get("max_tokens", DEFAULT_MAX_TOKENS))


def _code_changes(before: AgentRecord, now: AgentRecord) -> Iterator[str]:
    if before.parts is None and now.parts is not None:
        yield _UNPROVEN
    elif found := now.changed_since(before):
        # `agent` is the object itself, and `agent.style` a value that it holds.
        plain = (name.removeprefix(DEFINITION) for name in found)
        names = list(dict.fromkeys("its code" if name == "agent" else name for name in plain))
        more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        yield f"{', '.join(names[:_MOST_NAMED])}{more} changed"


def reconcile(
    run: RunReader, experiment: Experiment, folder: Path, inputs: Sequence[Mapping[str, str]]
) -> tuple[dict[str, AgentRecord], Outdated]:
    """The records of all the run's agents, and the replies that no longer stand.

    `inputs` are the hashes of what the agents read, from each machine that will call them.
    """
    options, warn = experiment.options, experiment.progress.warn
    agents = dict(run.manifest().agents)
    outdated, undecided = Outdated([], {}), {}
    for label, now in experiment.manifest.agents.items():
        before = agents.get(label, now)
        traits = {"family": now.family or before.family, "size": now.size or before.size}
        agents[label] = now = now.model_copy(update=traits)
        found = {
            name: was and next((each[name] for each in inputs if each[name] != was), was)
            for name, was in before.inputs.items()
        }
        now.inputs = {}
        change = change_in(before, now.model_copy(update={"inputs": found}))
        if any(change) and not run.has_answers(label):
            outdated.agents.append(label)
        elif any(change) and options.ask_again:
            warn(f"{label} has changed, and is asked again. Its earlier replies are set aside.")
            outdated.agents.append(label)
        elif change.settings or (change.code and not options.keep_answers):
            undecided[label] = change
        else:
            now.changed = before.changed or bool(change.code)
            now.inputs = found
            now.parts = _continued(before, now) if change.code else before.parts
            if change.code:
                warn(f"{label} keeps its recorded answers, though {'; '.join(change.code)}.")
            if _limit(now) > _limit(before) and run.has_cut_off(label):
                warn(f"{label} may now use more tokens, and is asked again what was cut off.")
                outdated.cut_off[label] = _limit(now)
    if undecided:
        raise InputError(_explain(undecided, folder))
    # A wrapped copy that this command leaves out holds the old agent's replies too.
    for label, each in agents.items():
        if each.wrapper and label not in outdated.agents and each.wrapper.bare in outdated.agents:
            outdated.agents.extend([label] * (label not in experiment.entrants))
    return agents, outdated


def _continued(before: AgentRecord, now: AgentRecord) -> dict[str, str | None] | None:
    """The new fingerprint, with what is already known to be the agent's working state."""
    if not (before.parts and now.parts):
        return now.parts
    state = [name for name, digest in before.parts.items() if digest is None]
    inside = tuple(name + mark for name in state for mark in ".[")
    kept = {n: h for n, h in now.parts.items() if n in before.parts or not n.startswith(inside)}
    return kept | dict.fromkeys(state)


def _explain(changes: Mapping[str, Change], folder: Path) -> str:
    lines = [f"The run in {folder} holds answers of an agent that may no longer give them:"]
    for label, change in changes.items():
        lines += [f"  - agent {label}: {each}" for each in (*change.settings, *change.code)]
    lines += ["No call was made. Choose another --out, or add:"]
    lines += ["  --ask-again (ask_again=True)        to set those answers aside and ask again"]
    if not any(change.settings for change in changes.values()):
        lines += [
            "  --keep-answers (keep_answers=True)  if the change is harmless; the scores say so"
        ]
    return "\n".join(lines)


def note_inputs(
    store: RunWriter, manifest: Manifest, label: str, hashes: Mapping[str, str | None]
) -> None:
    """The first hash stands, so that an edit during a run is found when it is resumed."""
    known = manifest.agents[label].inputs
    before = len(known)
    new = {n: h for n, h in hashes.items() if n not in known or (known[n] and h is None)}
    known |= new
    # An agent may read another file for each item, and the manifest is written whole.
    if new and (before < _MANY_INPUTS or before // 100 != len(known) // 100):
        store.save_manifest(manifest)


def note_state(manifest: Manifest, fingerprints: Mapping[str, Mapping[str, str]]) -> None:
    """What differs after the agent's own calls, such as a counter or a cache, is not compared."""
    for label, now in fingerprints.items():
        parts = manifest.agents[label].parts or {}
        for name, digest in parts.items():
            if now.get(name) != digest and not name.startswith(FIXED):
                parts[name] = None
