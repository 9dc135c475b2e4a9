"""The scores of the MetaLoop tasks (Burden, Petrova and Wynne, 2026), as fractions.

Each task has a module of its name. Here are the name suffix and the notes that they share.
"""

from dataclasses import replace

from scoring.stats.estimates import MIN_PER_OUTCOME, NOT_IN_THE_PAPER, Metric, Noted, with_note


def name_in_b(name: str) -> str:
    """A metric's name in condition B. Any breakdown in brackets stays last."""
    stem, bracket, breakdown = name.partition("[")
    return f"{stem}_b{bracket}{breakdown}"


def named_for_b(metric: Metric) -> Metric:
    return replace(metric, name=name_in_b(metric.name))


def not_in_paper(about: Noted) -> Noted:
    """Marks a metric of Arena's own."""
    return with_note(about, NOT_IN_THE_PAPER)


def note_few_errors(errors: int, about: Noted) -> Noted:
    """Marks a metric that rests on too few errors, which then fails any `--require`."""
    if errors >= MIN_PER_OUTCOME:
        return about
    counted = f"{errors} error{'s' * (errors != 1)}"
    note = f"{counted}, too few to conclude anything; use more or harder items"
    return with_note(replace(about, items=errors), note)
