"""Checking that a test dataset holds none of the training pictures."""

from ..core.errors import InputError, some
from ..evaluation.plan.cohort import Cohort
from ..store.exchange.imported import row_hashes
from ..store.format.dataset import file_ids


def check_apart(cohort: Cohort) -> list[str]:
    """Refuse a test dataset that holds pictures of the training one."""
    if len(cohort.datasets) < 2:
        return []
    first, second = cohort.datasets
    rows = cohort.rows.assign(file=file_ids(cohort.rows["id"]))
    imported = any(cohort.identity(name).imported for name in cohort.views)
    if imported:
        # An imported row's id covers all its views, also those that are not compared here.
        # A slide's first tile stands for the slide.
        rows = rows.drop_duplicates(["outside", "file"])
        matrices = [
            view.read(cohort.store, rows["id"].tolist(), rows["outside"].to_numpy())
            for view in cohort.views.values()
            if view.hash
        ]
        rows["file"] = row_hashes(matrices)
    own, outside = (part for _, part in rows.groupby("outside"))
    pairs = own.merge(outside.drop_duplicates("file"), on="file")[["path_x", "path_y"]].to_numpy().tolist()
    if not pairs:
        from ..extractors.copies.in_datasets import copies_between

        pairs = copies_between(cohort.store, first, second)
    # Imported features and slides have no sketches to search, so nothing was left undone for them.
    if pairs is None and not imported and not any("tiles" in dataset.about for dataset in cohort.datasets):
        return [
            f"{first.name} and {second.name} share no identical files. To look for turned, cropped or "
            "re-saved copies too, extract both again without --no-copies."
        ]
    if pairs:
        raise InputError(
            f"{second.name} is no fair test of {first.name}, because they hold the same pictures: "
            f"{some((f'{a} and {b}' for a, b in pairs), 3)}. Take those out of one of them, and extract it "
            "again."
        )
    return []
