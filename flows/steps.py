"""Each job as a plain function of its settings. Prefect wraps the same steps, or stays out."""

from collections.abc import Callable
from typing import Any

from ..core.files import status_of
from ..core.full_disk import naming_full_disks
from ..core.registry import import_entry
from ..core.settings.base import Settings
from ..core.settings.comparison import CompareSettings, ComparisonOptions
from ..core.settings.jobs import RunSettings
from ..core.settings.prediction import PredictSettings
from ..core.settings.sources import SourceSettings
from ..store.format.storage import Storage
from ..store.format.versions import find_version

STEPS = {
    "extract": "extraction:extract_dataset",
    "compare": "comparison:compare_dataset",
    "predict": "prediction:predict_images",
    "segment": "segmentation:segment_images",
    "explain": "explaining.step:explain_predictions",
    "pretrain": "pretraining:pretrain_weights",
}


def step(name: str, settings: Any) -> Any:
    with naming_full_disks(settings.store, getattr(settings, "out", None)):
        return import_entry(STEPS[name], __package__ or "")(settings)


def check_request(settings: Settings) -> None:
    """Catch the cheap mistakes before Prefect starts, and a mistyped method before the extraction."""
    # A model may also be applied to a stored dataset, by its name.
    if isinstance(settings, SourceSettings) and not isinstance(settings, PredictSettings):
        status_of(settings.data)
    if isinstance(settings, CompareSettings):
        find_version(Storage(settings.store), settings.name)
    if isinstance(settings, ComparisonOptions) and (settings.fusions or settings.classifiers):
        from .comparison import check_methods

        check_methods(settings)


def perform(job: str, settings: Any, step: Callable[[str, Any], Any] = step) -> Any:
    if not isinstance(settings, RunSettings):
        return step(job, settings)
    extraction = step("extract", settings)
    if not extraction.version or not getattr(settings, "compare", True):
        return extraction, None
    return extraction, step("compare", settings.comparison(f"{extraction.name}@{extraction.version}"))
