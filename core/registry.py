"""How users name a method with its options: `cca` or `cca(n_components=6, ridge=0.1)`."""

import ast
import inspect
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any, NamedTuple

from .errors import InputError, unknown_name


class Method(NamedTuple):
    name: str
    options: dict[str, Any]


def parse_method(text: str) -> Method:
    """Split `name(key=value, ...)`. The values are TOML or Python literals, so text goes in quotes."""
    found = re.fullmatch(r"(.+?)\((.*=.*|)\)", text.strip())
    if not found:
        return Method(text.strip(), {})
    with suppress(tomllib.TOMLDecodeError):
        return Method(found[1].strip(), tomllib.loads(f"options = {{{found[2]}}}")["options"])
    try:
        return Method(found[1].strip(), _python_options(found[2]))
    except (SyntaxError, ValueError, TypeError):
        raise InputError(
            f"The options of {text} cannot be read. Write them as name(number=3, flag=true, text='a')."
        ) from None


def _python_options(text: str) -> dict[str, Any]:
    """Options with values that TOML lacks, such as None or (50, 20). Only literals are read."""
    call = ast.parse(f"method({text})", mode="eval").body
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name) or call.args:
        raise ValueError(text)
    options = {
        each.arg: ast.literal_eval(_TomlFlags().visit(each.value)) for each in call.keywords if each.arg
    }
    if len(options) < len(call.keywords):
        raise ValueError(text)
    return options


class _TomlFlags(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(node.id == "true") if node.id in ("true", "false") else node


def split_chain(text: str) -> list[str]:
    """The steps of `stack+cca(ridge=1e+2)`."""
    steps, depth = [""], 0
    for piece in re.findall(r""""[^"]*"|'[^']*'|.""", text, re.DOTALL):
        depth += (piece == "(") - (piece == ")")
        if piece == "+" and not depth:
            steps.append("")
        else:
            steps[-1] += piece
    return [step.strip() for step in steps]


def resolve(kind: str, text: str, registry: Mapping[str, str], package: str) -> tuple[Any, dict[str, Any]]:
    """The class or function that `text` names in a registry, and its checked options.

    A registry maps names to `module:attribute` within `package`, so that looking at it imports nothing.
    """
    name, options = parse_method(text)
    if name not in registry:
        if kind in ("fusion", "classifier") and "." in name:
            module, _, attribute = name.rpartition(".")
            raise InputError(f"Put a colon between the module and the class: {module}:{attribute}.")
        raise unknown_name(kind, name, registry)
    target = import_entry(registry[name], package)
    known = [p.name for p in inspect.signature(target).parameters.values() if p.default is not p.empty]
    for key in options:
        if key not in known:
            raise unknown_name(f"option of {name} called", key, known)
    return target, options


def lazy_exports(package: str, entries: Iterable[str]) -> Callable[[str], Any]:
    """A package's `__getattr__` that imports each `module:attribute` only when it is asked for."""
    by_name = {entry.partition(":")[2]: entry for entry in entries}

    def export(name: str) -> Any:
        if name not in by_name:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return import_entry(by_name[name], package)

    return export


def import_entry(entry: str, package: str) -> Any:
    module, attribute = entry.split(":")
    return getattr(import_module(f".{module}", package), attribute)
