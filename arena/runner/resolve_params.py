"""Decide whom each `--param` and `--structured-output` reaches.

What is given for the whole run goes to the agents under test. A judge or any other helper must
stay the same from one such run to the next, and so gets only its own.
"""

import json
import re
import tomllib
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from arena.agents import WHO_TAKES_PARAMS, InheritingOptions, LoadedAgent
from arena.agents.model_params import COMMON, checked, leaves, merged, stored_params, without_nulls
from arena.options import AgentOptions, RunOptions
from arena.runner.progress import Progress
from arena.steps.cleaning import REDACTED
from tasks.errors import InputError

_SETTINGS = {
    "temperature": "temperature",
    "structured_output": "structured_output",
    **dict.fromkeys(
        ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict"), "max_tokens"
    ),
}
"""The parameters that stand for an agent's settings."""
KNOWN_PARAMS = (*COMMON, *_SETTINGS)
_TABLES = ("thinking", "reasoning", "extra_headers", "extra_body", "chat_template_kwargs")
_NAME = re.compile(r"[\w-]+")


def parse_params(assignments: list[str] | None) -> dict[str, Any]:
    params = {}
    for assignment in assignments or ():
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            # What follows the name may be a secret.
            name = re.split(r"[^\w.-]", key)[0]
            raise InputError(f"--param {name} has no value. Write --param {name}=VALUE.")
        is_text = re.search(r"(?:^|\.)(?:extra_headers\.|api_version$)", key) and text != "null"
        params[key] = text if is_text else _value(text, key)
    return params


def _value(text: str, key: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text.lower() if text.lower() in ("true", "false") else text)
    if not text:
        raise InputError(f"--param {key} has no value. To take it out, write {key}=null.")
    if text[0] not in "{[":
        return float(text) if re.fullmatch(r"-?\.\d+", text) else text
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        raise InputError(
            f"The value of --param {key} is neither JSON nor TOML. Put it in single quotes, or "
            f"give each part as {key}.NAME=VALUE."
        ) from None


def assign_params(options: RunOptions) -> RunOptions:
    """Check all parameters, and put them into the options of those whom they are for."""
    labels = [label for label, _ in options.everyone]
    shared, by_label = _split(options.params, labels)
    run_wide = _as_settings(shared, "the run")
    if options.structured_output:
        run_wide["structured_output"] = True
    if run_wide and not options.agents:
        raise _reaches_nobody(next(iter(run_wide)))

    def assigned(label: str, agent: AgentOptions, inherits: bool = False) -> AgentOptions:
        own = _as_settings(_split(agent.params or {}, ())[0], label)
        for name, value in own.items():
            if name != "params" and getattr(agent, name) not in (None, value):
                raise InputError(f"{label} has {name} both as a setting and in params. Keep one.")
        own = merged(own, _as_settings(by_label.get(label, {}), label))
        inherited = {n: v for n, v in run_wide.items() if inherits and own.get(n, v) is not None}
        params = without_nulls(merged(inherited.get("params", {}), own.get("params", {})))
        headers = stored_params(checked(params, label)).get("extra_headers", {})
        if options.scheduler and REDACTED in headers.values():
            raise InputError(
                f"A header of {label} holds a secret, which would pass through the scheduler. "
                "Write ${NAME} in its place, and set that variable on the workers."
            )
        agent = agent.model_copy(update={"params": None} | own)
        return InheritingOptions(**vars(agent), run_wide=inherited) if inherited else agent

    update = {
        n: assigned(n, each) for n, each in vars(options).items() if isinstance(each, AgentOptions)
    }
    agents = {label: assigned(label, each, True) for label, each in options.agents.items()}
    judges = {label: assigned(label, each) for label, each in options.judges.items()}
    return options.model_copy(update={**update, "agents": agents, "judges": judges})


def _split(
    given: Mapping[str, Any], labels: Collection[str]
) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """Nest the dotted keys, and set those apart that begin with a label, which may have dots."""
    tables: dict[str | None, dict[str, Any]] = {}
    for key, value in given.items():
        fitting = [label for label in labels if f"{key}.".startswith(f"{label}.")]
        label = max(fitting, key=len, default=None)
        if label == key and not isinstance(value, Mapping):
            label = None
        rest = key[len(label) + 1 :] if label else key
        inner = {rest: value} if rest or not label else value
        if label and (
            list(labels).count(label) > 1
            or (label in _TABLES and any(str(k).split(".")[0] not in KNOWN_PARAMS for k in inner))
        ):
            raise InputError(
                f"{label!r} names more than one thing in the parameter {key}. "
                "Give the agent another label, with LABEL=SPEC."
            )
        for name, each in inner.items():
            tables[label] = merged(tables.get(label, {}), _nested(str(name), each))
    shared = tables.pop(None, {})
    for name, table in shared.items():
        is_a_table = isinstance(table, Mapping) and name not in _TABLES
        # A lenient server would take a mistyped label for one more parameter, and ignore it.
        if (
            is_a_table
            and labels
            and any(
                k.split(".")[-1] in KNOWN_PARAMS or k.split(".")[0] in COMMON
                for k, _ in leaves(table)
            )
        ):
            raise InputError(
                f"The parameters under {name!r} are for nobody. Begin with one of the labels "
                f"{', '.join(labels)}, or else with extra_body."
            )
    return shared, {label: table for label, table in tables.items() if label}


def _nested(key: str, value: Any) -> dict[str, Any]:
    name, dot, rest = key.partition(".")
    if name == "extra_headers" and rest:
        return {name: {rest: value}}
    if not name or re.search(r"\s|[:=] ", name):
        start = _NAME.match(name)
        raise InputError(
            f"The parameter that begins {start[0] if start else ''!r} has a bad name. "
            "Write it like top_p or thinking.type."
        )
    return {name: _nested(rest, value) if dot else value}


def _as_settings(params: Mapping[str, Any], where: str) -> dict[str, Any]:
    """The values for an agent's options. Arena sends some, such as `max_tokens`, by itself."""
    given = {_SETTINGS[name]: value for name, value in params.items() if name in _SETTINGS}
    try:
        settings = AgentOptions(**given).model_dump(include=set(given))
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(
            f"Bad value {problem['input']!r} for the parameter {problem['loc'][0]} of {where}. "
            f"{problem['msg']}."
        ) from None
    rest = checked({name: v for name, v in params.items() if name not in _SETTINGS}, where)
    return settings | ({"params": rest} if rest else {})


def check_reach(options: RunOptions, agents: Mapping[str, LoadedAgent], progress: Progress) -> None:
    """Refuse what was given for the run and reaches nobody, and say who goes without it."""
    inheriting = (each for each in options.agents.values() if isinstance(each, InheritingOptions))
    run_wide = {name: value for each in inheriting for name, value in each.run_wide.items()}
    records = {label: agents[label].record for label in options.agents}
    for name, value in run_wide.items():
        if not (value := without_nulls(value) if name == "params" else value) and value != 0:
            continue
        declined = [
            label for label, own in options.agents.items() if getattr(own, name) is not None
        ]
        without = [
            n for n, each in records.items() if name not in each.settings and n not in declined
        ]
        if len(without) == len(records):
            raise _reaches_nobody(name)
        if real := [label for label in without if not records[label].simulated]:
            progress.warn(f"{', '.join(real)} cannot take {_shown(name)}, and will run without.")
        taken = [pair for each in records.values() for pair in leaves(each.settings)]
        wanted = {name: stored_params(value) if name == "params" else value}
        for key, _ in (pair for pair in leaves(wanted) if pair not in taken):
            progress.warn(
                f"Every agent has its own {key.removeprefix('params.')}, so the run's is not used."
            )
    if run_wide and (others := [label for label, _ in options.everyone[len(options.agents) :]]):
        progress.note(
            f"The run's parameters are for the agents under test, and not for {', '.join(others)}. "
            f"For that, give --param {others[0]}.KEY=VALUE."
        )


def _shown(name: str) -> str:
    return {"params": "the run's parameters", "structured_output": "structured output"}.get(
        name, name
    )


def _reaches_nobody(name: str) -> InputError:
    return InputError(
        f"None of the agents under test can take {_shown(name)}. Give an --agent that can: "
        f"{WHO_TAKES_PARAMS}. For a judge or another helper, write --param LABEL.KEY=VALUE."
    )
