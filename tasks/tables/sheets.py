"""Choose among the tables of one file, leaving none out in silence."""

from collections.abc import Mapping

from tasks.errors import InputError
from tasks.tables.rows import Source, listing

EVERY_SHEET = "*"


def choose_sheets(source: Source, has_header: Mapping[str, bool], noun: str) -> list[str]:
    """`has_header` covers every table that is not empty."""
    wanted = source.dialect.sheet
    choose = f"Choose one with {source.setting('sheet', 'NAME')}"
    if wanted and wanted != EVERY_SHEET:
        alike = [name for name in has_header if name.strip().lower() == wanted.strip().lower()]
        if not alike:
            raise InputError(
                f"{source.name} has no {noun} {wanted!r} with anything in it. "
                f"It has: {listing(has_header) or 'none'}. {choose}."
            )
        return [wanted] if wanted in alike else alike[:1]
    chosen = [name for name in has_header if has_header[name]] or list(has_header)
    if len(chosen) > 1 and not wanted:
        raise InputError(
            f"{source.name} has several {noun}s: {listing(chosen)}. {choose}, or all of them "
            f"with {source.setting('sheet', repr(EVERY_SHEET))}."
        )
    if others := [name for name in has_header if not has_header[name] and name not in chosen]:
        source.warnings.append(
            f"{source.name}: read the {noun} {listing(chosen)}, and not {listing(others)}, where "
            f"no header was recognised. {choose}."
        )
    return chosen
