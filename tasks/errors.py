"""The error for a user's mistake."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_LISTED = 40


class InputError(ValueError):
    """Bad input. The message gives the value, where it came from and what to do."""


class UnavailableError(InputError):
    """A task's material could not be fetched. A suite goes on without that task."""


def unknown(kind: str, name: str, known: Iterable[str], advice: str = "") -> InputError:
    choices = sorted(known)
    guess = "".join(f" Did you mean {c!r}?" for c in get_close_matches(name, choices, n=1))
    listed = ", ".join(choices[:_MOST_LISTED]) + (", ..." if choices[_MOST_LISTED:] else "")
    advice = advice or f"Choose from: {listed or 'none'}."
    return InputError(f"Unknown {kind} {name!r}.{guess} {advice}")
