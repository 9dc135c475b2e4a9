"""Store the items' columns without credentials, and check the context that agents are to get."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from arena.agents import LoadedAgent
from arena.redaction import Redactor, is_credential
from arena.runner.resolve_items import Sources
from arena.store.columns import Columns, columns_of
from arena.store.manifest import Manifest
from arena.store.writing import RunWriter
from graphs.records import Item
from tasks.errors import InputError, unknown
from tasks.items.tables.rows import listing

_MAY_QUOTE_A_KEY = re.compile(r"://\S*(?:@|key=)|Bearer ")
_HEADERS = ("token", "auth", "cookie", "cookies", "jwt", "passwd", "pwd", "private_key")


def _holds_a_credential(name: str, value: Any) -> bool:
    if isinstance(value, Mapping):
        return any(_holds_a_credential(*each) for each in value.items())
    if isinstance(value, list):
        return any(_holds_a_credential(name, each) for each in value)
    if value is None or isinstance(value, bool):
        return False
    # A `token` may be a word of a text, and a `cookie` a product.
    is_long = len(text := str(value)) >= 16 and name.rpartition(".")[2].lower() in _HEADERS
    return is_long or is_credential(name, text)


def _credentials_in(rows: Iterable[Columns]) -> list[str]:
    return sorted({n for row in rows for n, value in row.items() if _holds_a_credential(n, value)})


def without_credentials(
    rows: Sequence[Columns], redactor: Redactor, warn: Callable[[str], None]
) -> list[dict[str, Any]]:
    """A column that looks like a credential in any row is left out of all."""
    if secret := _credentials_in(rows):
        warn(f"These item columns look like credentials, and are not kept: {listing(secret)}.")

    def cleaned(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(cleaned, value))
        if isinstance(value, dict):
            return {name: cleaned(each) for name, each in value.items() if name not in secret}
        is_suspect = isinstance(value, str) and _MAY_QUOTE_A_KEY.search(value)
        return redactor.error(value) if is_suspect else value

    return list(map(cleaned, redactor.data(rows)))


def store_columns(
    sources: Sources,
    manifest: Manifest,
    store: RunWriter,
    redactor: Redactor,
    warn: Callable[[str], None],
) -> None:
    """As the files now have them, also for the items and tasks of earlier commands."""
    on_the_bank = [name for name, task in manifest.tasks.items() if task.material is None]
    shared = [(sources.bank, on_the_bank)] if sources.taken.keys() & on_the_bank else []
    known = store.distinct("item")
    for (selection, _), tasks in [*shared, *((own, [name]) for name, own in sources.own.items())]:
        if not selection.whole:
            continue
        chosen = {item.id for item in (*selection.items, *selection.keyless_share())}
        items = [item for item in selection.whole if item.id in chosen or item.id in known]
        rows = without_credentials(list(map(columns_of, items)), redactor, warn)
        by_item = {item.id: row for item, row in zip(items, rows, strict=True)}
        for task in tasks:
            if not manifest.tasks[task].outline:
                store.save_columns(task, by_item)
            elif task in sources.taken:
                # A user's own nodes may read them, so they change only with a replay.
                store.save_columns(task, {n: by_item[n] for n in chosen}, replay=True)


def check_context(
    items: Sequence[Item],
    agents: Mapping[str, LoadedAgent],
    redactor: Redactor,
    warn: Callable[[str], None],
) -> None:
    contexts = [item.context for item in items]
    known = redactor.data(contexts)
    secret = {
        n for one, other in zip(contexts, known, strict=True) for n in one if one[n] != other.get(n)
    }
    if secret := secret.union(_credentials_in(contexts)):
        raise InputError(
            f"--set items.context names {listing(sorted(secret))}, which looks like a credential. "
            "A context is stored with the run, so pass an id and let the agent look its key up."
        )
    given = {name.casefold() for name in contexts[0]}
    for label, agent in agents.items():
        if missing := set[str](getattr(agent.backend, "context_columns", ())) - given:
            raise unknown(f"context column in the request of {label}:", min(missing), given)
    real = [label for label, agent in agents.items() if not agent.record.simulated]
    if unable := [n for n in real if not getattr(agents[n].backend, "takes_context", False)]:
        who = "No agent of this run can" if unable == real else f"{', '.join(unable)} cannot"
        warn(
            f"{who} receive items.context, which stays out of the prompt. A function reads "
            "request.context, and a runnable needs an input called context. To show a column to a "
            "model, use items.passage."
        )
