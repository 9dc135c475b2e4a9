"""The settings and sentences of troubleshooting cases."""

import random
from dataclasses import dataclass

from tasks.cases.domains._inference import forms
from tasks.cases.domains._inference.claims import Observation, Statement
from tasks.cases.domains._inference.forms import capital, listed

from .model import Site, System

_FORMS = (forms.LOG, forms.TICKET, forms.CHAT, forms.HANDOVER, forms.EMAIL, forms.MEMO)


@dataclass(frozen=True)
class Setting:
    title: str
    writer: str
    reader: str
    event: str
    site_noun: str
    places: tuple[str, ...]
    """Each with its preposition."""
    check_noun: str
    parts: tuple[str, ...]
    checks: tuple[str, ...]
    alarm: str
    colours: tuple[str, ...]


SETTINGS = (
    Setting(
        "Errors after the platform upgrade",
        "on-call engineer",
        "incident lead",
        "last night's upgrade",
        "region",
        tuple(f"in the {name} region" for name in ("north", "south", "east", "west", "central")),
        "probe",
        ("cache", "queue", "database", "gateway", "token store", "object store"),
        (
            *("search", "checkout", "login", "export", "billing", "upload"),
            *("reporting", "messaging", "profile", "feed", "inbox"),
        ),
        "latency alert",
        ("The status page has been updated.", "Support has a holding reply ready for customers."),
    ),
    Setting(
        "Office networks after the power cut",
        "network technician",
        "service desk lead",
        "the power cut",
        "office",
        tuple(f"at the {name} office" for name in ("Harbour", "Mill", "Park", "Quay", "Bridge")),
        "check",
        ("firewall", "core switch", "resolver", "proxy", "router", "file server"),
        (
            *("mail", "printing", "voice", "backup", "intranet", "wiki"),
            *("payroll", "video", "calendar", "scanning", "timesheet"),
        ),
        "packet loss alert",
        ("The van is booked for the afternoon.", "Facilities want their key fob back."),
    ),
    Setting(
        "Restart of the bottling lines",
        "shift fitter",
        "maintenance planner",
        "the annual shutdown",
        "line",
        tuple(f"on line {number}" for number in range(1, 8)),
        "test",
        ("compressor", "chiller", "boiler", "vacuum pump", "transformer", "controller"),
        (
            *("filler", "capper", "labeller", "washer", "sealer", "mixer"),
            *("dryer", "palletiser", "coder", "wrapper", "conveyor"),
        ),
        "overload alarm",
        ("The stores counter closes early today.", "The floor by bay four is being repainted."),
    ),
    Setting(
        "Red builds since the migration",
        "build engineer",
        "release manager",
        "the migration",
        "runner pool",
        tuple(f"in the {name} pool" for name in ("amber", "cobalt", "slate", "violet", "ivory")),
        "job",
        (
            "base image",
            "package mirror",
            "signing agent",
            "artifact store",
            "licence server",
            "linker",
        ),
        (
            *("lint", "docs", "unit", "fuzz", "release", "benchmark"),
            *("installer", "nightly", "coverage", "smoke", "audit"),
        ),
        "timeout alert",
        ("The changelog still needs a proofread.", "Stand-up has moved to half past ten."),
    ),
    Setting(
        "Pumping stations after the storm",
        "field engineer",
        "control room supervisor",
        "the storm",
        "station",
        tuple(f"at the {name} station" for name in ("Weir", "Marsh", "Ford", "Lock", "Ridge")),
        "test",
        ("inverter", "radio link", "battery bank", "controller", "signal hub", "relay board"),
        (
            *("level", "flow", "pressure", "valve", "siren", "camera"),
            *("dosing", "heater", "sluice", "lighting", "telemetry"),
        ),
        "watchdog alarm",
        ("The access road has reopened.", "Someone has left waders in the mess room."),
    ),
)


def word_statement(
    draws: random.Random, setting: Setting, place: str, statement: Statement, affirmed: bool
) -> str:
    subject, noun = statement.subject, setting.check_noun
    if statement.kind == "check":
        verb = "fail" if affirmed else "pass"
        return f"If run now, the {subject} {noun} {place} would {verb}."
    if statement.kind == "contract":
        return f"The fault {place} is {'the vendor' if affirmed else 'our own team'}'s to fix."
    negation = "" if affirmed else "not "
    return draws.choice(
        (
            f"The {subject} {place} is {'faulty' if affirmed else 'sound'}.",
            f"{capital(place)}, the fault is {negation}in the {subject}.",
        )
    )


def word_argument(
    setting: Setting, place: str, system: System, statement: Statement, hypothesis: int
) -> str:
    holds, check = statement.percent[hypothesis] > 50, f"{statement.subject} {setting.check_noun}"
    link = {
        "fault": "",
        "check": f", which the {check} {'depends' if holds else 'does not depend'} on",
        "contract": f", which is {'the vendor' if holds else 'our own team'}'s to fix",
    }[statement.kind]
    return (
        f"Strike out what the results {place} clear and weigh the rest, and no suspect is "
        f"likelier than the {system.parts[hypothesis]}{link}."
    )


def word_observation(
    draws: random.Random, setting: Setting, place: str, observation: Observation
) -> str:
    check = f"{observation.subject} {setting.check_noun}"
    verb = "pass" if observation.outcome else "fail"
    return draws.choice(
        (
            f"The {check} {place} has just {verb}ed.",
            f"{capital(place)}, the {check} is {verb}ing.",
            f"Run a moment ago, the {check} {place} {verb}ed.",
        )
    )


def word_vignette(
    draws: random.Random, setting: Setting, system: System, sites: dict[str, Site]
) -> str:
    form = draws.choice(_FORMS)
    noun, site_noun = setting.check_noun, setting.site_noun
    count = {3: "three", 4: "four"}[len(sites)]
    opening = draws.choice(
        (
            f"{capital(count)} {site_noun}s have had trouble since {setting.event}.",
            f"We are down to {count} problem {site_noun}s after {setting.event}.",
            f"Since {setting.event}, {count} {site_noun}s have been misbehaving.",
        )
    )
    rule = draws.choice(
        (
            f"A {noun} passes if everything it needs is working, and fails otherwise.",
            f"A {noun} fails exactly when something it needs is faulty or failing.",
        )
    )
    results = [_results(draws, setting, place, site) for place, site in sites.items()]
    lead = draws.choice(
        ("Only a little has been run.", "Here is what we have.", "Now the results.")
    )
    (detail,) = (_detail(setting, place, site) for place, site in sites.items() if site.detail)
    paragraphs = [
        _fault_rates(draws, setting, system),
        _alarm_and_contract(draws, setting, system),
        f"{rule} {_dependencies(draws, noun, system, form.has_tables)}",
        ("\n- " if form.has_tables else " ").join([lead, *results]),
    ]
    colour = draws.choice(setting.colours)
    report = forms.Report(
        setting.title, setting.writer, setting.reader, opening, paragraphs, detail, colour
    )
    return form.lay_out(draws, report)


def _fault_rates(draws: random.Random, setting: Setting, system: System) -> str:
    pairs = sorted(zip(system.parts, system.shares, strict=True))
    shares = listed(f"{part} {share}%" for part, share in pairs)
    return draws.choice(
        (
            "They are built alike, and each has exactly one faulty component, independently of "
            f"the others. Before any evidence, the runbook's chances are: {shares}.",
            f"Every {setting.site_noun} has the same design and a single fault, independent of "
            f"the rest. Such faults break down as follows: {shares}.",
        )
    )


def _alarm_and_contract(draws: random.Random, setting: Setting, system: System) -> str:
    alarming = listed(sorted(system.named(system.alarming)), "or")
    likely, unlikely = system.alarm_rates
    alarm = draws.choice(
        (
            f"A fault in the {alarming} sets off the {setting.alarm} {likely}% of the time; "
            f"any other fault, {unlikely}%.",
            f"The {setting.alarm} fires for {likely}% of faults in the {alarming}, and for "
            f"{unlikely}% of faults in each other component.",
        )
    )
    contracted = listed(sorted(system.named(system.contracted)))
    return f"{alarm} The vendor fixes the {contracted}; the rest are ours."


def _dependencies(draws: random.Random, noun: str, system: System, as_table: bool) -> str:
    needs = [
        (check, listed(f"the {n}" if n in system.parts else f"the {n} {noun}" for n in direct))
        for check, direct in sorted(system.needs.items())
    ]
    if as_table:
        return "The full dependency map:\n\n" + forms.table([capital(noun), "Needs"], needs)
    lead = draws.choice((f"Taking the {noun}s in turn:", "The full dependency map:"))
    return f"{lead} {'; '.join(f'{check} needs {names}' for check, names in needs)}."


def _results(draws: random.Random, setting: Setting, place: str, site: Site) -> str:
    noun = setting.check_noun
    clauses = []
    for passed in draws.sample([True, False], 2):
        if checks := sorted(check for check, result in site.results.items() if result == passed):
            plural = "s" * (len(checks) > 1)
            clauses.append(f"the {listed(checks)} {noun}{plural} {'pass' if passed else 'fail'}ed")
    alarm = "fired" if site.alarmed else "stayed quiet"
    return f"{capital(place)}, {' but '.join(clauses)}; the {setting.alarm} {alarm}."


def _detail(setting: Setting, place: str, site: Site) -> str:
    if site.detail == "stale":
        return (
            f"The result shown for the {next(iter(site.results))} {setting.check_noun} {place} "
            f"dates from before {setting.event}, and tells us nothing about today."
        )
    part = f"The {site.odd_part} {place}"
    if site.detail == "sound":
        return f"{part} has since been cleared by a direct inspection."
    return f"{part} is an old version, so its odds of being the culprit are five times the usual."
