"""Groups from file names, by --group-pattern."""

import os
import re
import shlex

from ...core.errors import InputError, some

MISSED = "the file name does not match --group-pattern"


def groups_by_pattern(paths: list[str], pattern: str, *, lenient: bool) -> list[str]:
    """The first capture in each file's name. A miss is an error or, if `lenient`, an empty group."""
    search = re.compile(pattern, re.IGNORECASE).search
    groups: list[str] = []
    for path in paths:
        match = search(path.rpartition("/")[2]) or (search(path) if "/" in pattern else None)
        captures = (match.groups() or (match[0],)) if match else ()
        groups.append(next((text for text in captures if text is not None), "").strip())
    missed = list(dict.fromkeys(path for path, group in zip(paths, groups, strict=True) if not group))
    if missed and not lenient:
        raise InputError(
            f"--group-pattern {_quote(pattern)} finds no group in {len(missed):,} of {len(set(paths)):,} "
            f"file names: {some(missed)}. Change the pattern, or leave those files out with --exclude."
        )
    return groups


def within_class(labels: list[str], groups: list[str]) -> list[str]:
    return [
        f"{label}/{group}" if label and group else group for label, group in zip(labels, groups, strict=True)
    ]


def _quote(pattern: str) -> str:
    # cmd.exe does not know single quotes.
    return f'"{pattern}"' if os.name == "nt" else shlex.quote(pattern)
