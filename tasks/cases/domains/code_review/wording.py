"""How a change, the claims about it and the analysts' observations are put into words."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from .._engineering import forms
from .._engineering.phrases import Estimate, independence, scope
from .change import Change, Key
from .programs import Arguments


@dataclass(frozen=True)
class _Story:
    library: str
    titles: tuple[str, ...]
    backgrounds: tuple[str, ...]
    requirement: str


_STORIES = {
    "pagination": _Story(
        "pagekit",
        ("Paginate long result lists", "Add paging and previews", "Stop loading every row at once"),
        (
            "The order history screen times out for large accounts.",
            "Catalogue searches currently return every row in one response.",
            "The audit log has grown too long to show on one screen.",
        ),
        "`page_count` gives 1 for up to and including {single} rows, and otherwise the pages "
        "needed to show every row at `{first}` rows a page. `rows_on_page` counts the rows on one "
        "preview page; previews show only the first `{second}` rows, {preview} to a page, with "
        "pages numbered from 1.",
    ),
    "retries": _Story(
        "backoffkit",
        ("Back off between retries", "Replace the fixed retry delay", "Tidy up the retry policy"),
        (
            "Our webhook sender hammers receivers that are already struggling.",
            "The invoice sync retries instantly and made last month's outage worse.",
            "The courier's API team has asked us to slow our retries.",
        ),
        "`wait_ms` gives `{first}` for retry 1 and doubles with each later retry, but is capped "
        "at {ceiling}. `retries_left` gives `{second}` minus the retries used, never below 0, for "
        "status 429 and for 500 and above; any other status gets 0.",
    ),
    "discounts": _Story(
        "moneykit",
        ("Apply the spring promotion", "Rework checkout totals", "Move pricing rules into code"),
        (
            "The bookshop's checkout still applies promotions from a spreadsheet.",
            "Marketing wants a spend-and-save offer in the garden store.",
            "The spare parts shop is changing its prices next month.",
        ),
        "`amount_due` takes {rate}% off orders of `{first}` cents or more, rounding the discount "
        "to the nearest cent, halves up. `postage` is `{second}` for the first item plus {extra} "
        "for each further one, except that {bulk} or more items always cost exactly {flat}.",
    ),
    "rate_limits": _Story(
        "limitkit",
        ("Add per-client rate limits", "Throttle heavy API users", "Enforce token quotas"),
        (
            "One client's script slowed the search API for everyone last week.",
            "The geocoding endpoint has no limits at all today.",
            "Report exports are expensive, and a few accounts request them constantly.",
        ),
        "`tokens_used` takes the ages of past requests, in any order, and charges {cost} for each "
        "request strictly younger than `{first}`. `tokens_granted` gives as many of the wanted "
        "tokens as it can without total use exceeding `{second}` plus a burst of {burst}, and "
        "never fewer than 0.",
    ),
    "intervals": _Story(
        "spankit",
        ("Merge adjacent bookings", "Show bookings as blocks", "Simplify the booking calendar"),
        (
            "The meeting room calendar is cluttered with back-to-back entries.",
            "The rehearsal studio wants nearby bookings shown together.",
            "Lab staff find the microscope's schedule hard to read.",
        ),
        "`block_count` takes (start, end) bookings in any order and counts the blocks left after "
        "merging all that overlap or lie at most `{first}` minutes apart. `billed_minutes` is a "
        "booking's length, raised to `{second}` if shorter, with {setup} minutes of set-up then "
        "added.",
    ),
    "batching": _Story(
        "batchkit",
        ("Send records in batches", "Batch the uploader", "Cut the number of upload calls"),
        (
            "The log shipper makes one network call per record.",
            "Uploading meter readings one at a time is getting expensive.",
            "The warehouse scanners send each scan separately, which drains their batteries.",
        ),
        "`batch_count` counts the batches used when records are packed in order, starting a new "
        "batch only when the next record would take the total above `{first}`. "
        "`seconds_to_flush` gives 0 once {full} or more records are queued, and otherwise "
        "`{second}` minus the seconds waited, but at least 1.",
    ),
    "late_fees": _Story(
        "rentkit",
        ("Automate return charges", "Compute late fees and refunds", "Settle returns in code"),
        (
            "Staff at the tool hire desk still work out charges on paper.",
            "Customers keep disputing the charges on returned camera kit.",
            "The bike rental's branches each handle returns differently.",
        ),
        "`late_fee` counts every started 24 hours as a day, forgives the first `{first}` days and "
        "charges {daily} for each other day, up to {most} in all. `refund` is `{second}` minus "
        "the damage, minus another {cleaning} if the item was not cleaned, and never below 0.",
    ),
}
_FORMS = (forms.pull_request, forms.review_thread, forms.ticket, forms.email, forms.chat)
_LEAD_INS = ("The requirement:", "Here is the requirement.", "The agreed requirement is this:")
_HELPER_NOTES = (
    "`{call}` comes from {library}: it returns `{0}` in v{1} and `{2}` in v{3}.",
    "Note that {library} changed `{call}`, from `{0}` in v{1} to `{2}` in v{3}.",
    "The helper `{call}` from {library} evaluates `{0}` in v{1}, but `{2}` in v{3}.",
)
_GAPS = (
    "Settings and library versions are not in the repository, so we only have odds.",
    "We cannot see the live configuration, so these odds come from past audits.",
    "What is installed and configured there has not been checked yet.",
    "Operations could only give us odds on the live set-up.",
)
_SETTING_FACTS = (
    "On {site}, `{key}` is set to {value}.",
    "The live configuration on {site} has `{key}` at {value}.",
    "A shell on {site} printed {value} for `{key}`.",
    "Today's start-up log on {site} lists `{key}` as {value}.",
)
_VERSION_FACTS = (
    "On {site}, the installed {library} is v{version}.",
    "The package list on {site} shows {library} at v{version}.",
)
_RUN_FACTS = (
    "On {site}, `{call}` returned {result}.",
    "A shell on {site} printed {result} for `{call}`.",
)


def vignette(draws: random.Random, change: Change, sites: Sequence[str]) -> str:
    story, helper = _STORIES[change.program.name], change.program.helper
    requirement, source = change.fill(story.requirement), change.fill(change.template)
    older, newer = change.versions.values
    helper_note = draws.choice(_HELPER_NOTES).format(
        change.helper_bodies[older],
        older,
        change.helper_bodies[newer],
        newer,
        call=f"{helper.name}({helper.parameters})",
        library=story.library,
    )
    keys = [*change.keys, draws.choice(change.unread_keys)]
    estimates = [*map(setting_estimate, keys), version_estimate(change)]
    draws.shuffle(estimates)
    material = forms.Material(
        title=draws.choice(story.titles),
        background=draws.choice(story.backgrounds),
        design=f"{draws.choice(_LEAD_INS)} {requirement}\n\n```python\n{source}\n```",
        aside=helper_note,
        scope=scope(draws, "deployment", sites),
        gap=draws.choice(_GAPS),
        estimates=estimates,
        independence=independence(draws, "deployment", "setting or version"),
    )
    return draws.choice(_FORMS)(draws, material)


def setting_estimate(key: Key) -> Estimate:
    return Estimate(f"`{key.name}`", "{}", key.odds, separator="")


def version_estimate(change: Change) -> Estimate:
    library = _STORIES[change.program.name].library
    return Estimate(f"the installed {library}", "v{}", change.versions)


def traced(call: str, result: int) -> str:
    return f"I trace `{call}` to {result}"


def call_text(name: str, arguments: Arguments) -> str:
    return f"{name}({', '.join(map(repr, arguments))})"


def returns_exactly(call: str, value: int) -> tuple[str, str]:
    return _claims(call, f"returns {value}", f"does not return {value}")


def returns_more(call: str, value: int) -> tuple[str, str]:
    return _claims(call, f"returns more than {value}", f"returns at most {value}")


def meets_requirement(call: str) -> tuple[str, str]:
    return _claims(
        call,
        "returns what the requirement calls for",
        "returns something other than what the requirement calls for",
    )


def _claims(call: str, affirmed: str, denied: str) -> tuple[str, str]:
    opening = f"On the target deployment, `{call}`"
    return f"{opening} {affirmed}.", f"{opening} {denied}."


def setting_fact(draws: random.Random, site: str, key: str, value: int) -> str:
    return draws.choice(_SETTING_FACTS).format(site=site, key=key, value=value)


def version_fact(draws: random.Random, site: str, change: Change, version: int) -> str:
    library = _STORIES[change.program.name].library
    return draws.choice(_VERSION_FACTS).format(site=site, library=library, version=version)


def run_fact(draws: random.Random, site: str, call: str, result: object) -> str:
    return draws.choice(_RUN_FACTS).format(site=site, call=call, result=result)
