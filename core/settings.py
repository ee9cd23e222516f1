"""The one validated model behind flags, TOML files and Python arguments.

A field's description is its help text. A list field is a flag that repeats, named in the singular.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from .errors import InputError, unknown_name

SINGULAR = {
    "backbones": "backbone",
    "filters": "filter",
    "views": "view",
    "fusions": "fusion",
    "classifiers": "classifier",
}
DEFAULT_BACKBONES = ("resnet18", "mobilenetv2_100", "resnet50")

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
            if given.keys() & {"folds", "holdout"}:
                values = {key: value for key, value in values.items() if key not in ("folds", "holdout")}
            values |= given
        for key in values:
            if key not in cls.model_fields:
                raise unknown_name("setting", key, cls.model_fields)
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError(" ".join(map(_explained, error.errors()))) from None


def _explained(problem: Mapping[str, Any]) -> str:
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


class SourceSettings(Settings):
    """Where the images are, and how to read their labels and groups."""

    data: Path = Field(description="folder of class folders, or a manifest (CSV, TSV, Parquet, xlsx)")
    group_pattern: str | None = Field(
        default=None, description="regular expression whose first capture in the file name is the group"
    )
    group_within_class: bool = Field(default=False, description="group numbers restart in each class")
    unlabelled: bool = Field(default=False, description="folders are not classes")
    include: Names = Field(default=[], description="take only files that match this glob")
    exclude: Names = Field(default=[], description="pass over files that match this glob")
    path_column: str | None = Field(default=None, description="manifest column with the file names")
    label_column: str | None = Field(default=None, description="manifest column with the classes")
    group_column: str | None = Field(default=None, description="manifest column with the groups")
    image_root: Path | None = Field(default=None, description="folder that manifest paths start from")
    skip_missing: bool = Field(default=False, description="go on without listed files that are missing")
    crop: int | None = Field(
        default=None, ge=4, le=8192, description="side in pixels of the square around each x, y"
    )

    @model_validator(mode="after")
    def _pattern_compiles(self) -> Self:
        try:
            re.compile(self.group_pattern or "")
        except re.error as error:
            raise ValueError(f"--group-pattern is not a regular expression: {error}.") from None
        return self


class ExtractSettings(SourceSettings, ClusterSettings):
    name: str | None = Field(default=None, description="name of the dataset (default: the stem of DATA)")
    backbones: Names = Field(
        default=[],
        description="timm name, hf-hub: id, torchvision: name, weights file, or texture "
        f"(default: the dataset's views, or {', '.join(DEFAULT_BACKBONES)})",
    )
    filters: Names = Field(default=[], description="filter applied before the backbones, in order")
    precision: Literal["fp32", "bf16", "fp16"] = Field(default="fp32", description="arithmetic of backbones")
    resize: Literal["stretch", "pad"] = Field(
        default="stretch", description="pad keeps the shape and scale of cut-out cells"
    )
    bit_depth: BitDepth = None
    orientations: Literal[1, 4, 8] = Field(
        default=1, description="average features over 4 quarter-turns, or 8 with flips"
    )
    augment: int = Field(default=0, ge=0, le=64, description="augmented training copies of each image")
    device: Device = None
    copies: bool = Field(default=True, description="skip the search for copies of one picture")
    replace: bool = Field(default=False, description="let unrelated images take over the dataset's name")
    dry_run: bool = Field(default=False, description="show classes, groups and files passed over, and stop")


class ComparisonOptions(ClusterSettings):
    views: Names = Field(
        default=[], description="view or glob to use; V:last is its final layer (default: all)"
    )
    fusions: Names = Field(default=[], description="fusion to try (default: the eight default ones)")
    classifiers: Names = Field(default=[], description="classifier to try (default: the eight default ones)")
    folds: int | None = Field(default=None, ge=2, description="folds (default: 5, or the data's own split)")
    repeats: int = Field(default=1, ge=1, description="repeat the folds with other shuffles")
    holdout: float | None = Field(default=None, gt=0, lt=1, description="share held out, instead of folds")
    test: str | None = Field(default=None, description="another dataset to score the winner on")
    merge_labels: Names = Field(
        default=[], description="regroup classes, as NEW=OLD,OLD with globs; the first match counts"
    )
    seed: int = Field(default=0, ge=0, lt=2**31, description="seed of the folds and the methods")
    timeout: float = Field(default=1800, gt=0, description="seconds that one fit may take")
    thumbnails: bool = Field(default=False, description="show pictures of mistakes and copies in the report")
    out: Path | None = Field(default=None, description="results folder (default: fusebank-results/NAME)")

    @model_validator(mode="after")
    def _one_kind_of_split(self) -> Self:
        if self.folds and self.holdout:
            raise ValueError("Give --folds or --holdout, not both.")
        return self


class CompareSettings(ComparisonOptions):
    name: str = Field(description="the dataset, or NAME@VERSION")


class RunSettings(ExtractSettings, ComparisonOptions):
    """An extraction and the comparison that follows it."""

    def comparison(self, name: str) -> CompareSettings:
        return CompareSettings(name=name, **self.model_dump(include=set(ComparisonOptions.model_fields)))


class ScheduleSettings(RunSettings):
    cron: str | None = Field(default=None, description='when to run, such as "0 2 * * *"')
    every: str | None = Field(default=None, description="interval between runs, such as 30s, 10m, 2h or 1d")
    timezone: str | None = Field(default=None, description="time zone of --cron (default: this machine's)")
    compare: bool = Field(default=False, description="compare again after each extraction")
    settle: float = Field(default=5, ge=0, description="seconds that a file must have been left alone")


class PredictSettings(SourceSettings, PipelineSettings):
    results: Path = Field(description="results folder of a comparison")
    out: Path | None = Field(default=None, description="CSV file to write (default: predictions.csv)")
    candidate: str | None = Field(
        default=None, description="FUSION/CLASSIFIER or VIEW/CLASSIFIER to use instead of the winner"
    )
    device: Device = None


class SegmentSettings(PredictSettings):
    out: Path | None = Field(default=None, description="folder to write (default: segmentation)")
    normal: Names = Field(default=[], description="class, or glob, that counts as normal (default: normal*)")


class PretrainSettings(SourceSettings, PipelineSettings):
    out: Path = Field(description="safetensors file to write")
    encoder: str = Field(default="resnet18", description="backbone to start from")
    size: int = Field(default=96, ge=16, description="side of the training crops in pixels")
    epochs: int = Field(default=30, ge=1, description="passes over the images")
    batch_size: int = Field(default=128, ge=2, description="images a step")
    bit_depth: BitDepth = None
    seed: int = Field(default=0, ge=0, description="seed of the augmentations and the order of images")
    device: Device = None
