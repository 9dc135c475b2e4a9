"""Enter a wrapped copy of each agent for each `--wrap`, fitted where it needs to be."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from arena.agents import Entrant
from arena.agents.token_limit import DEFAULT_MAX_TOKENS
from arena.agents.wrappers import recalibration, reflection
from arena.agents.wrappers.routing import Routing
from arena.agents.wrappers.wrapper import Wrapper
from arena.options import RunOptions
from arena.runner.held_out import held_out_replies
from arena.runner.resolve_agents import AS_FALLBACK, Admit
from arena.store.manifest import HeldOutRecord, Manifest, WrapperRecord
from graphs.records import Item, Sampling, Transition
from graphs.seeding import digest
from scoring.routing import FEWEST_IN_A_DOMAIN, domain_accuracies, first_replies, weak_domains
from tasks.errors import InputError

Warn = Callable[[str], None]

_PROMPTS = {"reflect": reflection.PROMPTS, "recalibrate": recalibration.PROMPTS}
_FITTED = ("recalibrate", "route")


def check_wrapping(options: RunOptions) -> None:
    if options.held_out is None and (fitted := [k for k in options.wrap if k in _FITTED]):
        raise InputError(
            f"--wrap {fitted[0]} is fitted on an earlier run of the same agents. Make one without "
            "--wrap, on part of the items (--limit), and give its folder as --held-out."
        )
    if options.fallback and "route" not in options.wrap:
        raise InputError("--fallback takes the weak domains of --wrap route. Add that.")


def enter_fallback(options: RunOptions, admit: Admit) -> dict[str, Entrant]:
    if options.fallback is None:
        return {}
    entrant = admit(options.fallback)
    return {entrant.record.spec + AS_FALLBACK: entrant}


def enter_wrapped(
    agents: Mapping[str, Entrant],
    fallbacks: Mapping[str, Entrant],
    options: RunOptions,
    held_out: HeldOutRecord | None,
    stored: Manifest | None,
) -> dict[str, Entrant]:
    """Each bare agent, followed by its wrapped copies. They share its client and its settings."""
    entrants = {}
    for label, bare in agents.items():
        entrants[label] = bare
        for kind in dict.fromkeys(options.wrap):
            name = f"{kind}:{label}"
            if name in agents:
                raise InputError(f"--wrap {kind} needs the label {name!r}. Rename that agent.")
            earlier = stored.agents.get(name) if stored else None
            fit: dict[str, Any] = {}
            if earlier and earlier.wrapper:
                fit = earlier.wrapper.fit
            elif held_out and kind in _FITTED:
                replies = held_out_replies(held_out, label, bare.record)
                fit = _fit(kind, replies, f"{label} in the held-out run {held_out.source}")
            fallback = next(iter(fallbacks), None) if kind == "route" else None
            record = WrapperRecord(kind=kind, bare=label, fit=fit, fallback=fallback)
            entrants[name] = _wrapped(bare, record, fallbacks.get(fallback or ""))
    return entrants


def _fit(kind: str, replies: Sequence[tuple[Item, Transition]], whose: str) -> dict[str, Any]:
    if kind == "recalibrate":
        if curves := recalibration.fit_curves(reply for _, reply in replies):
            return curves
        raise InputError(
            f"--wrap recalibrate needs graded first answers with a confidence on "
            f"{recalibration.FEWEST_ITEMS} items of one task, and {whose} has fewer. Extend it."
        )
    domains = {reply.episode: item.domain for item, reply in replies}
    accuracies = domain_accuracies(
        (domain, reply.item, reply.correct)
        for reply in first_replies(reply for _, reply in replies).values()
        if (domain := domains[reply.episode]) and reply.correct is not None
    )
    if len(accuracies) < 2:
        raise InputError(
            f"--wrap route needs two domains with {FEWEST_IN_A_DOMAIN} graded first answers each, "
            f"and {whose} has {len(accuracies)}. Extend it, or use items that have a domain."
        )
    return {"accuracy": accuracies, "weak": weak_domains(accuracies)}


def _wrapped(bare: Entrant, record: WrapperRecord, fallback: Entrant | None) -> Entrant:
    wrapper: Wrapper
    if record.kind == "reflect":
        usual = bare.defaults(Sampling()).max_tokens if bare.defaults else None
        wrapper = reflection.Reflection(bare.options.max_tokens or usual or DEFAULT_MAX_TOKENS)
    elif record.kind == "recalibrate":
        wrapper = recalibration.Recalibration(record.fit)
    else:
        wrapper = Routing(record.fit["weak"], record.fallback)
    if fallback and fallback.record.simulated and not bare.record.simulated:
        raise InputError(
            f"{fallback.record.spec} is handed the key, so it cannot answer for {record.bare}. "
            "Give --fallback a model or a function."
        )
    # A run does not resume once a setting has changed.
    prompts = _PROMPTS.get(record.kind)
    fixed = {"wrapper": record.kind, "wrapper_prompts": prompts and digest(prompts)}
    settings = {k: v for k, v in (fixed | {"fallback": record.fallback}).items() if v}
    changes = {"wrapper": record, "settings": bare.record.settings | settings}
    wrapped = bare.record.model_copy(update=changes)
    return replace(bare, record=wrapped, wrapper=wrapper, fallback=fallback)


def warn_of_idle_wrappers(
    agents: Mapping[str, Entrant], items: Mapping[str, Sequence[Item]], warn: Warn
) -> None:
    """Their calls would be paid for, and change nothing. `items` are by task."""
    for label, entrant in agents.items():
        if (record := entrant.record.wrapper) is None:
            continue
        if record.kind == "reflect" and "free_text" not in entrant.capabilities:
            warn(f"{record.bare} cannot write a check, so {label} only answers three times over.")
        if record.kind == "recalibrate" and "free_text" not in entrant.capabilities:
            warn(f"{label} corrects confidence, and not the scores that read token probabilities.")
        for task in items:
            if record.kind == "recalibrate" and not any(
                p.startswith(f"{task}.") for p in record.fit
            ):
                warn(f"{label} changes nothing in {task}: the held-out run gave no fit for it.")
            if record.kind == "route" and not any(
                i.domain in record.fit["weak"] for i in items[task]
            ):
                warn(f"{label} changes nothing in {task}: no item is in a weak domain.")
