"""A folder of pictures, with the classes, groups and split that its nesting gives."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ...core.errors import some
from ...core.settings.sources import SourceSettings
from ..tabular.file_kinds import CONTAINERS, matcher
from ..tabular.spelling import heading
from .include_exclude import nothing_left, select_paths
from .layouts import Earlier, Layout, given_layout, read_layout
from .listing import Listing, PassedOver, text_rows
from .mask_content import masks_by_content
from .masks import find_masks
from .walk import picture_paths


class FolderContents(NamedTuple):
    """What lies under a folder. Paths are relative to it."""

    root: Path
    pictures: list[str]
    masks: dict[str, str]
    """For each mask, its picture or nothing."""
    passed_over: PassedOver
    notes: list[str]


def find_pictures(root: Path, settings: SourceSettings, skip: Sequence[Path]) -> FolderContents:
    passed_over: PassedOver = defaultdict(list)
    paths = picture_paths(root, skip=skip, excluded=matcher(settings.exclude), passed_over=passed_over)
    masks = find_masks(paths)
    masks |= masks_by_content(root, [path for path in paths if path not in masks])
    if masks:
        passed_over["mask"] = list(masks)
    return FolderContents(root, [path for path in paths if path not in masks], masks, passed_over, [])


def list_folder(found: FolderContents, settings: SourceSettings, earlier: Earlier | None = None) -> Listing:
    """With `earlier`, the listing is for a dataset, and folders that read two ways are an error."""
    root, pictures, masks, passed_over, _ = found
    paths = select_paths(pictures, settings, passed_over)
    if not paths:
        raise nothing_left(settings.data, passed_over)

    folders = [path.rpartition("/")[0] for path in paths]
    if settings.layout:
        layout = given_layout(set(folders), settings.layout)
        if settings.unlabelled:
            layout.columns.pop("label", None)
    else:
        sure = earlier is not None and not settings.manifest
        layout = read_layout(set(folders), earlier or Earlier(), labelled=not settings.unlabelled, sure=sure)
    mask_of = {picture: mask for mask, picture in reversed(masks.items())}
    start = str(root / "_")[:-1]
    columns = {
        name: [values.get(folder, "") for folder in folders] for name, values in layout.columns.items()
    }
    columns |= {
        "file": [start + path for path in paths],
        "path": paths,
        "mask": [mask_of.get(path, "") for path in paths],
    }
    notes = [*found.notes, *layout.notes, *_mixed_kinds(set(folders))]
    roles = [] if settings.pattern else list(_roles(layout))
    return Listing(root, text_rows(columns), layout.group_kind, dict(passed_over), notes, [*roles])


def _roles(layout: Layout) -> Iterator[str]:
    if layout.group_kind:
        names = some(sorted(set(layout.columns["group"].values()) - {""}), 3)
        yield f"The folders {names} are taken as {layout.group_kind}s. If they are not, pass --layout."


def _mixed_kinds(folders: Collection[str]) -> Iterator[str]:
    for folder in sorted(folders):
        above, _, name = folder.rpartition("/")
        if above in folders and heading(name) in CONTAINERS:
            yield (
                f"There are pictures both in {folder} and just above it. If those are of different kinds, "
                "such as cells and whole fields, choose with --include or --exclude."
            )
            return
