"""The errors that reach users as a message instead of a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something that the user can mend. The message names the cause and the cure."""


class DamageError(InputError):
    """A file of the store is missing or fails its checksum."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a mistyped name, with the nearest right ones."""
    names = sorted(known)
    if nearest := get_close_matches(name.lower(), names, n=3, cutoff=0.6):
        hint = f"Did you mean {' or '.join(nearest)}?"
    else:
        hint = f"There are: {some(names, 15)}." if names else "There are none yet."
    return InputError(f'There is no {kind} "{name}". {hint}')


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(items: Iterable[object], limit: int = 5) -> str:
    """The first few items for a message, and a count of the rest."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest
