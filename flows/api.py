"""What Python programs and the command line call. Keywords are the settings."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from ..core.settings.base import PipelineSettings
from ..core.settings.comparison import CompareSettings, ComparisonOptions
from ..core.settings.contrast import ContrastSettings
from ..core.settings.explaining import ExplainSettings
from ..core.settings.extraction import ExtractSettings
from ..core.settings.jobs import PretrainSettings, RunSettings, ScheduleSettings
from ..core.settings.prediction import PredictSettings, SegmentSettings
from ..evaluation.grid.warm_start import warm_start
from .recipes import recipe_settings
from .steps import check_request, perform

if TYPE_CHECKING:
    from .comparison import Comparison
    from .explaining.step import Explanation
    from .extraction import Extraction
    from .prediction import Prediction
    from .pretraining import Pretraining
    from .segmentation import Segmentation

Place: TypeAlias = str | os.PathLike[str]


class Run(NamedTuple):
    extraction: "Extraction"
    comparison: "Comparison | None"
    """None after a dry run."""


def extract(data: Place, *, recipe: Place | None = None, **options: Any) -> "Extraction":
    """Compute the features that the store lacks for a folder or a manifest, and record the dataset."""
    return _start_job(
        "extract", ExtractSettings.of(recipe_settings(recipe, ExtractSettings), options, {"data": data})
    )


def compare(name: str, *, recipe: Place | None = None, **options: Any) -> "Comparison":
    """Score every fusion with every classifier on a stored dataset, and write the results."""
    return _start_job(
        "compare", CompareSettings.of(recipe_settings(recipe, ComparisonOptions), options, {"name": name})
    )


def run(data: Place, *, recipe: Place | None = None, **options: Any) -> Run:
    """Extract what is missing, then compare."""
    return Run(
        *_start_job("run", RunSettings.of(recipe_settings(recipe, RunSettings), options, {"data": data}))
    )


def demo(**options: Any) -> Run:
    """Draw a small synthetic cytology set into ./fusebank-demo, and run it."""
    from .demo_data import draw_demo

    settings = RunSettings.of({"name": "demo", "data": "fusebank-demo"}, options)
    draw_demo(settings.data)
    return Run(*_start_job("run", settings))


def contrast(results: Place, a: str, b: str, **options: Any) -> dict[str, Any]:
    """The paired difference between two candidates or methods of a finished comparison. Nothing is fitted."""
    from ..evaluation.results import contrast as planned

    given = ContrastSettings.of(options, {"results": results, "a": a, "b": b})
    return planned.contrast(given.results.expanduser(), a, b, given.other and given.other.expanduser())


def predict(results: Place, data: Place, **options: Any) -> "Prediction":
    """Apply a comparison's winner to images. The store is only read."""
    return _start_job("predict", PredictSettings.of(options, {"results": results, "data": data}))


def segment(results: Place, data: Place, **options: Any) -> "Segmentation":
    """Write a mask and an overlay for each image that a comparison's winner classes as abnormal."""
    return _start_job("segment", SegmentSettings.of(options, {"results": results, "data": data}))


def explain(results: Place, data: Place, **options: Any) -> "Explanation":
    """Write a page with maps of the parts of images or slides that a comparison's winner relies on."""
    return _start_job("explain", ExplainSettings.of(options, {"results": results, "data": data}))


def pretrain(data: Place, **options: Any) -> "Pretraining":
    """Train an encoder on images with SimCLR, without labels, into a file that serves as a backbone."""
    return _start_job("pretrain", PretrainSettings.of(options, {"data": data}))


def schedule(data: Place, *, recipe: Place | None = None, **options: Any) -> None:
    """Serve a Prefect deployment that extracts what is new, until interrupted."""
    settings = ScheduleSettings.of(recipe_settings(recipe, ScheduleSettings), options, {"data": data})
    from .scheduling import serve

    serve(settings, Path.cwd())


def _start_job(job: str, settings: PipelineSettings) -> Any:
    with warm_start(settings):
        check_request(settings)
        if not settings.track or getattr(settings, "dry_run", False):
            return perform(job, settings)
        from .tracking import run_tracked

        return run_tracked(job, settings)
