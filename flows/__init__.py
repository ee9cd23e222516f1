"""One Prefect flow a job: `from fusebank.flows import extract, compare, run`."""

from .api import compare, demo, extract, predict, pretrain, run, schedule, segment

__all__ = ["compare", "demo", "extract", "predict", "pretrain", "run", "schedule", "segment"]
