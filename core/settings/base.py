"""What all settings share.

A field's description is its help text. A list field is a flag that repeats, named in the singular.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ..errors import InputError, unknown_name

SINGULAR = {
    "backbones": "backbone",
    "filters": "filter",
    "views": "view",
    "fusions": "fusion",
    "classifiers": "classifier",
    "poolings": "pooling",
}
SPLITS = {"folds", "holdout", "hold_out_sites"}
"""Ways to split, of which a later layer's replaces an earlier layer's."""

Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Location = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, Path) else value)]
Device = Annotated[str | None, Field(description="cpu, mps, cuda or cuda:N (default: the best)")]
BitDepth = Annotated[int | None, Field(ge=8, le=16, description="bits really used in 16-bit files")]


def default_store() -> str:
    return os.environ.get("FUSEBANK_STORE") or "fusebank-store"


def flag(field: str) -> str:
    return "--" + SINGULAR.get(field, field).replace("_", "-")


def field_name(key: str) -> str:
    """A key may be spelled as its flag is."""
    return {one: many for many, one in SINGULAR.items()}.get(key, key).replace("-", "_")


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    store: Location = Field(
        default_factory=default_store,
        description="folder or URL of the store (default: FUSEBANK_STORE, or ./fusebank-store)",
    )

    @classmethod
    def of(cls, *layers: Mapping[str, Any]) -> Self:
        """Validate what a user gave. A later layer overrides an earlier one."""
        values: dict[str, Any] = {}
        for layer in layers:
            given = {field_name(key): value for key, value in layer.items()}
            if given.keys() & SPLITS:
                values = {key: value for key, value in values.items() if key not in SPLITS}
            values |= given
        for key in values:
            if key not in cls.model_fields:
                raise unknown_name("setting", key, cls.model_fields)
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError(" ".join(map(_explain_problem, error.errors()))) from None


def _explain_problem(problem: Mapping[str, Any]) -> str:
    if not problem["loc"]:
        return str(problem["ctx"]["error"])
    name = flag(str(problem["loc"][0]))
    if problem["type"] == "missing":
        return f"The setting {problem['loc'][0]} is needed."
    return f"{name} cannot be {problem['input']!r}. {problem['msg']}."


class PipelineSettings(Settings):
    track: bool = Field(default=True, description="run without Prefect and its start-up")
    workers: int | None = Field(default=None, ge=1, description="cores to use here (default: all)")


class ClusterSettings(PipelineSettings):
    scheduler: str | None = Field(default=None, description="address of an existing Dask cluster")
