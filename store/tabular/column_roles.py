"""What each column of a file was taken for, as the user is told."""

from collections.abc import Iterable
from dataclasses import dataclass

from ...core.errors import some


@dataclass
class ColumnRoles:
    file: str
    used: list[str]
    """Each as `title (role)`."""
    unused: list[str]

    def __str__(self) -> str:
        text = f"Columns of {self.file}: {', '.join(self.used)}." if self.used else ""
        if self.unused:
            text += f" Not used{'' if self.used else f' in {self.file}'}: {some(self.unused, 60)}."
        return text.strip()


def mark_used(described: Iterable[ColumnRoles | str], title: str, role: str) -> None:
    """Correct what is said of a column that got its role later, from what a dataset remembers."""
    for file in described:
        if isinstance(file, ColumnRoles) and title in file.unused:
            file.unused.remove(title)
            file.used.append(f"{title} ({role})")
