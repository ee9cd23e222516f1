"""How a method from outside fusebank is named: `package.module:Class(option=1)`, or a Python object."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, Self

from ..digests import digest_of
from ..errors import InputError
from ..registry import parse_method, split_chain

PLAIN_VALUE = r"-?[\d.]+(e[-+]\d+)?|True|False|None|'[\w.-]{,20}'"


class ForeignMethod(str):
    """A method's name, with what is needed to build it on a worker and to key its fits.

    It is text so that settings, tables and reports can treat it like the name of any other method.
    """

    pickled: bytes
    """The estimator, where the user gave an object. Otherwise empty, and the text says what to import."""
    recipe: str
    """A hash of that object's parameters, and of the code that travels with it."""
    sources: Mapping[str, str]
    """The hash of each package that the method runs, by its name."""

    @classmethod
    def of(cls, name: str, pickled: bytes, recipe: str, sources: Mapping[str, str]) -> Self:
        method = cls(name)
        method.pickled, method.recipe, method.sources = pickled, recipe, sources
        return method


def is_object(text: str) -> bool:
    return isinstance(text, ForeignMethod) and bool(text.pickled)


def import_path(step: str) -> tuple[str, str] | None:
    """The module and attribute of `module:Class(...)`, or None for any other name."""
    module, colon, attribute = parse_method(step).name.rpartition(":")
    return (module.strip().removesuffix(".py"), attribute.strip()) if colon else None


def modules_named(text: str) -> list[str]:
    """The modules that building this method, or this chain of methods, would import."""
    return [path[0] for path in map(import_path, split_chain(text)) if path]


def is_foreign(text: str) -> bool:
    return is_object(text) or bool(modules_named(text))


def pin_source(text: str) -> str:
    """A method's name, which for a foreign one also records its code as it is now. Nothing is imported."""
    if not is_foreign(text):
        return text.strip()
    from .sources import source_hashes

    if isinstance(text, ForeignMethod):
        return ForeignMethod.of(text, text.pickled, text.recipe, source_hashes(text.sources))
    return ForeignMethod.of(text.strip(), b"", "", source_hashes(modules_named(text)))


def method_key(text: str) -> str:
    """What stands in the cache for a method that `pin_source` gave."""
    return digest_of([text, text.recipe, text.sources]) if isinstance(text, ForeignMethod) else text


def method_names(given: Any) -> list[str]:
    """A name for each method that the user gave, as text or as an estimator, alone or in a list."""
    seen, names = Counter[str](), []
    for each in given if isinstance(given, list | tuple | set) else [given]:
        if isinstance(each, str):
            names.append(each)
            continue
        if not hasattr(each, "fit"):
            raise InputError(f"{each!r} is neither a method's name nor an estimator with a fit method.")
        if isinstance(each, type):
            raise InputError(f"{each.__name__} is a class. Give an object of it, as {each.__name__}().")
        from .packing import pack_estimator

        title, options = _describe(each)
        seen[title + options] += 1
        number = f"#{seen[title + options]}" if seen[title + options] > 1 else ""
        pickled, recipe, modules = pack_estimator(each)
        names.append(ForeignMethod.of(title + number + options, pickled, recipe, dict.fromkeys(modules, "")))
    return names


def _describe(estimator: Any) -> tuple[str, str]:
    """Its class, with a pipeline's steps, and in brackets those of its changed options that are short."""
    from inspect import signature

    title = type(estimator).__name__
    if isinstance(steps := getattr(estimator, "steps", None), list):
        parts = [step[1] if isinstance(step, tuple) else step for step in steps]
        return f"{title}[{', '.join(type(part).__name__ for part in parts if hasattr(part, 'fit'))}]", ""
    changed = [
        f"{name}={value}"
        for name, parameter in signature(type(estimator)).parameters.items()
        if (value := repr(getattr(estimator, name, parameter.default))) != repr(parameter.default)
        and re.fullmatch(PLAIN_VALUE, value)
    ]
    return title, f"({', '.join(changed)})" if changed else ""
