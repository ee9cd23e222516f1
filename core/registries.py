"""Importing a registry's classes from their package, each only when it is asked for."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any


def class_named(name: str, entries: Iterable[str], package: str) -> Any:
    """The class among `module:Class` entries. It serves as a package's `__getattr__`."""
    for entry in entries:
        module, attribute = entry.split(":")
        if attribute == name:
            return getattr(import_module(f".{module}", package), name)
    raise AttributeError(f"module {package!r} has no attribute {name!r}")
