"""The `study` command."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from arena.cli import SOURCE_HELP, AllowedHosts, Assignments, Host, Port, parse_assignments
from arena.terminal import command, say
from tasks.errors import InputError

if TYPE_CHECKING:
    from arena.study.design import StudyPlan
    from arena.study.roster import Design
    from arena.web.server import Listener


def study(
    task: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A task that people take. Repeat for several."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where to record. It may hold a run.")
    ] = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="A TOML file with these options.")
    ] = None,
    preview: Annotated[
        bool, Option("--preview", help="Try the study, and record nothing.")
    ] = False,
    items: Annotated[
        str | None, Option(metavar="SRC", help=f"{SOURCE_HELP} Default: builtin.")
    ] = None,
    limit: Annotated[
        int | None,
        Option(metavar="N", help="Items in the pool. Default: all, or 200 if ladder or generated."),
    ] = None,
    per_participant: Annotated[
        list[str] | None,
        Option(
            metavar="[TASK=]N",
            help="Items for each person in each task, or in one. Default: the task's.",
        ),
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="Fixes the order, conditions and draws. Default: 0.")
    ] = None,
    assignments: Assignments = None,
    consent: Annotated[
        Path | None, Option(metavar="FILE", help="Plain text for the consent page.")
    ] = None,
    debriefing: Annotated[
        Path | None,
        Option(metavar="FILE", help="Plain text for the last page. Default: what was scripted."),
    ] = None,
    code: Annotated[
        str | None,
        Option(metavar="TEXT", help="One completion code for all. Default: a random one each."),
    ] = None,
    return_url: Annotated[
        str | None,
        Option(
            metavar="URL", help="Where people go at the end. May hold {code} and {participant}."
        ),
    ] = None,
    attention_checks: Annotated[
        int | None, Option(metavar="N", help="How many to spread through the study. Default: 0.")
    ] = None,
    bonus_per_point: Annotated[
        str | None,
        Option(metavar="AMOUNT", help="What you promise for a point, such as £0.01."),
    ] = None,
    amend: Annotated[
        bool,
        Option("--amend", help="Change a text, the code or the return link after people joined."),
    ] = False,
    host: Host = "127.0.0.1",
    port: Port = 8710,
    allow_host: AllowedHosts = None,
) -> None:
    """Let people take tasks in a browser. --out alone resumes a study as it was stored."""
    import asyncio
    import signal
    from contextlib import suppress

    from arena.options import gather_options
    from arena.study.design import plan_study
    from arena.web.server import listening

    own = {
        "per_participant": _numbers(per_participant) if per_participant else None,
        "consent": consent,
        "debriefing": debriefing,
        "code": code,
        "return_url": return_url,
        "attention_checks": attention_checks,
        "bonus_per_point": bonus_per_point,
    }
    options = gather_options(
        config,
        tasks=task or None,
        items=items,
        limit=limit,
        seed=seed,
        settings=parse_assignments(assignments),
        out=out,
        study={name: value for name, value in own.items() if value is not None},
    )
    plan = plan_study(options, is_seed_given=seed is not None, amend=amend, preview=preview)
    with listening(host, port, allow_host or ()) as listener, suppress(KeyboardInterrupt):
        # A study ends by being stopped, so SIGTERM is treated like Ctrl-C.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        asyncio.run(_serve_preview(plan, listener) if preview else _serve(plan, listener))
    if plan.folder and not preview:
        say("The study has stopped. The same command resumes it.", stderr=True)
        if report_if_scored(plan.folder):
            say(f"See every score: {command('score', plan.folder)}")


def _numbers(given: list[str]) -> dict[str, int]:
    from arena.study.design import EVERY_TASK

    pairs = [each.rpartition("=") for each in given]
    for task, equals, number in pairs:
        if not (number.isdecimal() and int(number)):
            written = task + equals + number
            raise InputError(f"--per-participant takes N or TASK=N, from 1 up, not {written!r}.")
    return {task or EVERY_TASK: int(number) for task, _, number in pairs}


def design_lines(design: "Design") -> list[str]:
    """All but the long texts."""
    tasks = [f"{task} ({each} of {pool} items)" for task, (each, pool) in design.assigned.items()]
    return [
        f"Each person takes: {', '.join(tasks)}",
        f"Attention checks: {design.attention_checks or 'none'}",
        f"Bonus for a point: {design.bonus_per_point or 'none'}",
        f"Completion code: {design.code or 'a random one each'}",
        f"Return link: {design.return_url or 'none'}",
    ]


async def _serve_preview(plan: "StudyPlan", listener: "Listener") -> None:
    from arena.study.session import open_preview
    from arena.study.site import study_app

    with open_preview(plan) as preview:
        print(f"A preview is open at {listener.url}?participant=preview", flush=True)
        again = "Nothing is recorded. Another ID starts again, in the next order and conditions."
        say("\n".join([*design_lines(plan.design), again]), stderr=True)
        await listener.serve(study_app(preview))


async def _serve(plan: "StudyPlan", listener: "Listener") -> None:
    from arena.study.session import open_preview, open_study
    from arena.study.site import preview_path, study_app

    async with open_study(plan) as running:
        print(f"The study is open at {listener.url}", flush=True)
        joined = running.find()
        lines = [
            *design_lines(plan.design),
            "",
            f"Link for each person: {listener.url}?participant=ID",
            f"Preview, for you alone: {listener.url}{preview_path(running.secret)}",
            f"{len(joined)} have joined and {sum(bool(each.finished) for each in joined)} have "
            f"finished. See them: {command('participants', plan.folder)}",
            "Ctrl-C stops the study and writes the report.",
        ]
        say("\n".join(lines), stderr=True)
        if listener.is_beyond_loopback:
            running.progress.warn(
                "Other machines can reach the study, and it does not encrypt. Beyond a network "
                "that you trust, put an HTTPS proxy in front of it."
            )
        with open_preview(plan) as preview:
            await listener.serve(study_app(running, preview))


def report_if_scored(folder: Path) -> bool:
    from arena.report import report_on_run
    from arena.store.reading import RunReader

    with RunReader.open(folder) as run:
        has_scores = run.states()["done"] > 0
    warn = partial(say, style="yellow", stderr=True)
    if has_scores and (report := report_on_run(folder, warn)):
        say(f"Report: {report}")
    return has_scores
