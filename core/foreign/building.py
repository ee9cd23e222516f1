"""From a foreign method's name to an unfitted estimator, whose options are checked and seeds are set."""

import pickle
from importlib import import_module
from inspect import signature
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from ..arrays import Indices
from ..errors import InputError, unknown_name
from ..registry import parse_method
from .naming import ForeignMethod, import_path
from .sources import allow_working_folder


def build_estimator(text: str, needs: str, seed: int) -> Any:
    """The estimator that `text` stands for, which must have `fit` and the method `needs`.

    Each `random_state` in it that the user left alone is set to `seed`.
    """
    try:
        if isinstance(text, ForeignMethod) and text.pickled:
            estimator, options = pickle.loads(text.pickled), {}
        else:
            estimator = _construct(text, options := parse_method(text).options)
        for part in parts_of(estimator):
            if part is not estimator or "random_state" not in options:
                _seed(part, seed)
            if hasattr(part, "_parameter_constraints"):
                part._validate_params()
    except InputError:
        raise
    except Exception as error:  # noqa: BLE001 - importing and constructing run the user's own code
        raise InputError(f"{text} cannot be used. {type(error).__name__}: {error}") from None
    if not hasattr(estimator, needs):
        kind, other = ("classifier", "fusion") if needs == "predict" else ("fusion", "classifier")
        raise InputError(f"{text} has no {needs} method, so it cannot be a {kind}. Is it a {other}?")
    return estimator


def _construct(text: str, options: dict[str, Any]) -> Any:
    module_name, attribute = import_path(text) or ("", "")
    if not all(part.isidentifier() for part in (*module_name.split("."), attribute)):
        raise InputError(
            f"{text} cannot be imported. Write module:Class or module:Class(option=value), as in "
            "sklearn.naive_bayes:GaussianNB, or models.mine:Mine for the file models/mine.py."
        )
    allow_working_folder(module_name)
    try:
        module = import_module(module_name)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{text} cannot be imported: there is no module {error.name}. Install its package, or run "
            "fusebank in the folder that holds its file."
        ) from None
    # Only estimators count, so that a name can never stand for some other function to call.
    if not hasattr(found := getattr(module, attribute, None), "fit"):
        known = [name for name, value in vars(module).items() if hasattr(value, "fit")]
        raise unknown_name(f"estimator in {module_name} called", attribute, known)
    if not isinstance(found, type):
        return clone(found).set_params(**options) if options else clone(found, safe=False)
    parameters = signature(found).parameters
    if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        for key in options.keys() - parameters.keys():
            raise unknown_name(f"option of {attribute} called", key, parameters)
    return found(**options)


def parts_of(estimator: Any) -> list[Any]:
    """The estimator, and those nested in it, such as the steps of a pipeline or a chain."""
    values = list(estimator.get_params().values()) if hasattr(estimator, "get_params") else []
    values += [item for value in values if isinstance(value, list) for item in value]
    return [estimator, *(each for each in values if hasattr(each, "fit") and not isinstance(each, type))]


def _seed(part: Any, seed: int) -> None:
    parameter = signature(type(part)).parameters.get("random_state")
    if parameter and getattr(part, "random_state", None) in (None, parameter.default):
        part.random_state = seed


def group_arguments(estimator: Any, groups: Indices) -> dict[str, Indices]:
    """The keywords that hand `groups` to each part of an estimator that splits its rows by them."""
    if isinstance(estimator, Pipeline):
        return {
            f"{name}__{key}": groups
            for name, step in estimator.steps
            if hasattr(step, "fit")
            for key in group_arguments(step, groups)
        }
    # A search takes any keyword, and hands `groups` to its splitter.
    routing = getattr(getattr(estimator, "cv", None), "get_metadata_routing", None)
    searches = hasattr(estimator, "refit") and routing and routing().consumes("split", ["groups"])
    return {"groups": groups} if searches or has_fit_parameter(estimator, "groups") else {}
