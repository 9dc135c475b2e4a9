"""The `participants` command."""

import json
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option, confirm

from arena.cli import Anonymise, AsJson, Folder
from arena.cli.study import design_lines, report_if_scored
from arena.formatting import counted, listed
from arena.store import REPORT_NAME
from arena.terminal import aligned, one_line, say
from tasks.errors import InputError

if TYPE_CHECKING:
    from arena.study.participants import Summary
    from arena.study.roster import Design

_IDENTIFYING = ("pseudonym", "code", "consented", "finished", "link")


def participants(
    folder: Folder,
    exclude: Annotated[
        list[str] | None,
        Option(metavar="ID", help="Leave them out of all results. Repeat for several."),
    ] = None,
    reason: Annotated[str | None, Option(metavar="TEXT", help="Why they are excluded.")] = None,
    include: Annotated[list[str] | None, Option(metavar="ID", help="Undo an exclusion.")] = None,
    withdraw: Annotated[
        list[str] | None, Option(metavar="ID", help="Erase their answers, for good.")
    ] = None,
    yes: Annotated[bool, Option("--yes", help="Erase without asking.")] = False,
    design: Annotated[
        bool, Option("--design", help="Show the stored design, texts and amendments instead.")
    ] = False,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV, with every column.")] = False,
    as_json: AsJson = False,
    anonymise: Anonymise = False,
) -> None:
    """See how a study's participants are doing, exclude some, or erase those who withdraw.

    It works while the study runs.
    """
    from arena.store.schema import file_in
    from arena.study.participants import stored_roster, summarise
    from arena.study.site import preview_path

    folder = file_in(folder).parent
    if sum(map(bool, (exclude, include, withdraw, design, as_csv, as_json))) > 1:
        raise InputError(
            "Give one of --exclude, --include, --withdraw, --design, --csv and --json."
        )
    if bool(exclude) != bool(reason and reason.strip()):
        raise InputError("--exclude ID and --reason TEXT go together. Give both.")
    if anonymise and not (as_csv or as_json):
        raise InputError("--anonymise is for --csv or --json.")
    if names := exclude or include or withdraw:
        had_report = (folder / REPORT_NAME).exists()
        if withdraw:
            _withdraw(folder, names, yes)
        else:
            _exclude(folder, names, reason)
        if had_report:
            report_if_scored(folder)
        return None
    with stored_roster(folder) as roster:
        if design:
            return say("\n\n".join("\n".join(_design(each)) for each in roster.designs()))
        studies = summarise(folder, roster)
        if as_csv or as_json:
            everyone = [each for _, people in studies for each in people]
            return _print_rows(everyone, as_csv=as_csv, anonymise=anonymise)
        for stored, people in studies:
            path = preview_path(roster.cookie_and_secret(stored.name)[1])
            # An earlier release's study gets its secret when it is next opened.
            preview = [f"Preview, which records nothing: the study's address and {path}"]
            say("\n".join([*_table(stored, people), *(preview if stored.instructions else [])]))
            print(end="\n" * (stored is not studies[-1][0]))
    return None


def _withdraw(folder: Path, names: list[str], yes: bool) -> None:
    from arena.study.participants import named, stored_roster, withdraw

    with stored_roster(folder) as roster:
        named(roster, names)
    question = f"Erase every answer of {listed(names)}? That cannot be undone"
    if not (yes or sys.stdin.isatty()):
        raise InputError(f"{question}. Add --yes to go ahead.")
    if not yes:
        confirm(question, abort=True, err=True)
    withdraw(folder, names)
    say(f"Erased the answers of {listed(names)}. Delete any exports or copies that hold them.")


def _exclude(folder: Path, names: list[str], reason: str | None) -> None:
    from arena.study.participants import exclude

    exclude(folder, names, reason)
    say(f"{'Excluded' if reason else 'Included'} {listed(names)}.")


def _table(design: "Design", people: Sequence["Summary"]) -> Iterator[str]:
    from arena.study.payment import money

    def share(count: int | None, total: int | None) -> str:
        return f"{count}/{total}" if total else "-"

    def paid(person: "Summary") -> str:
        if person.points is None:
            return "-"
        return f"{person.points:g}" if person.bonus is None else money(design, person.bonus)

    statuses = [
        "excluded" if each.excluded and not each.has_withdrawn else each.status for each in people
    ]
    counts = ", ".join(f"{count} {status}" for status, count in Counter(statuses).items())
    title = f"{listed(design.tasks)}: {counted(len(people), 'participant')}"
    yield f"{title} ({counts})" if people else title
    if not people:
        return
    last = "bonus" if design.bonus_per_point else "points"
    header = f"participant status answered minutes accuracy attention comprehension {last}"
    rows = [["", "", "", "", "", "failed", "failed", ""], header.split()] + [
        [
            each.participant,
            status,
            share(each.answered, each.questions),
            "-" if each.minutes is None else f"{each.minutes:.1f}",
            "-" if each.accuracy is None else f"{each.accuracy:.0%}",
            share(each.attention_failed, each.attention_checks),
            share(each.comprehension_failed, each.comprehension_checks),
            paid(each),
        ]
        for each, status in zip(people, statuses, strict=True)
    ]
    # A column with nothing in it is left out.
    used = [n for n in range(len(rows[0])) if any(row[n] != "-" for row in rows[2:])]
    yield from aligned([row[n] for n in used] for row in rows)
    yield ""
    if design.bonus_per_point:
        yield f"Bonuses in all: {money(design, sum(each.bonus or 0 for each in people))}"
    for each in people:
        if each.excluded:
            yield f"{each.participant} is excluded: {one_line(each.excluded)}"


def _design(design: "Design") -> Iterator[str]:
    from arena.study.roster import in_utc

    yield from design_lines(design)
    given = (
        design.model_dump(include={"items", "limit", "seed"}, exclude_none=True) | design.settings
    )
    yield f"Options: {', '.join(f'{name}={value}' for name, value in given.items())}"
    yield f"\nConsent:\n{design.consent or 'not stored'}"
    for task, each in design.instructions.items():
        check = f"{each.check.question} ({each.check.right})"
        yield f"\nInstructions of {task}:\n{each.text}"
        yield f"\nPractice: {each.practice.item.question}\nComprehension check: {check}"
    yield f"\nDebriefing:\n{design.debriefing_for(design.tasks) or 'none'}"
    for change in design.amendments:
        when = f"{in_utc(change.time)}, after {counted(change.joined, 'participant')}"
        was = (
            " with Arena's release."
            if change.name == "instructions"
            else f". It was:\n{change.was or 'none'}"
        )
        yield f"\nOn {when}, the {change.name} changed{was}"


def _print_rows(people: Sequence["Summary"], *, as_csv: bool, anonymise: bool) -> None:
    from dataclasses import fields

    from arena.analysis.export import write_csv_table
    from arena.study.participants import Summary

    left_out = _IDENTIFYING if anonymise else ("link",)
    columns = [each.name for each in fields(Summary) if each.name not in left_out]
    rows: list[dict[str, Any]] = [
        {name: getattr(each, name) for name in columns}
        | ({"participant": each.pseudonym} if anonymise else each.link)
        for each in people
    ]
    for row, each in zip(rows, people, strict=True):
        if anonymise and each.has_withdrawn:
            row |= dict.fromkeys(row.keys() - {"tasks", "status"})
    if as_csv:
        write_csv_table(columns, rows, sys.stdout.buffer)
    else:
        print(json.dumps(rows, indent=2))
