"""Each job as a plain function of its settings. Prefect wraps the same steps, or stays out."""

from collections.abc import Callable
from typing import Any

from ..core.methods import imported
from ..core.settings import ComparisonOptions, RunSettings

STEPS = {
    "extract": "extraction:extract_dataset",
    "compare": "comparison:compare_dataset",
    "predict": "prediction:predict_images",
    "segment": "segmentation:segment_images",
    "pretrain": "pretraining:pretrain_weights",
}


def step(name: str, settings: Any) -> Any:
    return imported(STEPS[name], __package__ or "")(settings)


def check_names(settings: object) -> None:
    """Catch a mistyped fusion or classifier before the extraction, not after it."""
    if isinstance(settings, ComparisonOptions) and (settings.fusions or settings.classifiers):
        from .comparison import check_methods

        check_methods(settings)


def perform(job: str, settings: Any, step: Callable[[str, Any], Any] = step) -> Any:
    if not isinstance(settings, RunSettings):
        return step(job, settings)
    check_names(settings)
    extraction = step("extract", settings)
    if not extraction.version or not getattr(settings, "compare", True):
        return extraction, None
    return extraction, step("compare", settings.comparison(f"{extraction.name}@{extraction.version}"))
