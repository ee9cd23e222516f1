"""An annotation file, or a folder that holds some, as a listing."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ....core.errors import InputError, counted, some
from ....core.settings.sources import SourceSettings
from ...tabular.file_kinds import extension, matcher
from ...tabular.joining import join_all
from ...tabular.roles import ignore_columns, read_roles, read_side_tables
from ...tabular.spelling import heading, split_named
from ...tabular.table import Table
from ..folders import FolderContents, find_pictures
from ..include_exclude import select_paths
from ..layouts import Earlier, given_layout, has_classes, patient_folders
from ..listing import COLUMNS, Listing, Outline, PassedOver, text_rows
from ..walk import NOT_A_PICTURE
from .drawing import CLASS, Drawing
from .formats import EXTENSIONS, YOLO, format_among, not_annotations, read_drawings
from .pictures import PictureIndex, folder_above
from .qupath import read_measurement_table
from .regions import Region, place_regions


def list_annotation_file(settings: SourceSettings, skip: Sequence[Path]) -> Listing | None:
    """The listing, if DATA is an annotation file or a YOLO dataset's description."""
    file = settings.data.absolute()
    if (drawings := read_measurement_table(file, settings)) is not None:
        name = "QuPath"
    elif extension(file.name) in ("yaml", "yml"):
        found = find_pictures(file.parent, settings, skip)
        if not (read := read_drawings(YOLO, _files_in(found, settings), file)):
            raise InputError(
                f"{file.parent} holds no YOLO label files. Put {file.name} in the dataset's folder."
            )
        return _listing(YOLO, _taken(read, found), found, settings, skip)
    elif name := format_among([file]):
        drawings = read_drawings(name, [file])[file]
    elif extension(file.name) in EXTENSIONS - {"txt"}:
        raise not_annotations(file)
    else:
        return None
    found = (
        find_pictures(file.parent, settings, skip)
        if not settings.image_root
        else FolderContents(file.parent, [], {}, defaultdict(list), [])
    )
    return _listing(name, drawings, found._replace(passed_over=defaultdict(list)), settings, skip)


def list_annotated_folder(
    found: FolderContents, settings: SourceSettings, skip: Sequence[Path], earlier: Earlier | None
) -> Listing | None:
    """The listing, if the folder holds annotation files and is not one of class folders."""
    files = _files_in(found, settings)
    if not (name := format_among(files)):
        return None
    folders = {path.rpartition("/")[0] for path in found.pictures}
    if settings.layout:
        wanted = "label" not in given_layout(folders or {settings.layout}, settings.layout).columns
    elif earlier and earlier.annotated is not None:
        wanted = earlier.annotated
    else:
        beside = {file.parent for file in files} >= {found.root / folder for folder in folders}
        wanted = not folders or not has_classes(folders, named_only=not beside)
    if not wanted:
        found.notes.append(
            f"The {name} files in this folder are not read, and each picture is used whole. "
            "To use the objects in those files instead, pass --layout skip."
        )
        return None
    return _listing(name, _taken(read_drawings(name, files), found), found, settings, skip)


def _files_in(found: FolderContents, settings: SourceSettings) -> list[Path]:
    paths = [path for path in found.passed_over.get(NOT_A_PICTURE, []) if extension(path) in EXTENSIONS]
    excluded = matcher(settings.exclude)
    return [found.root / path for path in sorted(paths) if not excluded(path)]


def _taken(read: dict[Path, list[Drawing]], found: FolderContents) -> list[Drawing]:
    """The drawings of these files, which then no longer count as passed over."""
    found.passed_over[NOT_A_PICTURE] = [
        p for p in found.passed_over[NOT_A_PICTURE] if found.root / p not in read
    ]
    return [drawing for drawings in read.values() for drawing in drawings]


def _listing(
    name: str, drawings: list[Drawing], found: FolderContents, settings: SourceSettings, skip: Sequence[Path]
) -> Listing:
    passed_over, notes = found.passed_over, []
    if not (drawings := [drawing for drawing in drawings if drawing.shapes]):
        raise InputError(f"{settings.data} holds {name} annotations, but no objects.")
    found, paths = _pictures(drawings, found, settings, skip)
    if missing := [drawing.names[0] for drawing, path in zip(drawings, paths, strict=True) if not path]:
        if not settings.skip_missing or len(missing) == len(drawings):
            raise InputError(
                f"{counted(len(missing), 'annotated picture')} cannot be found in {found.root}: "
                f"{some(missing)}. --image-root names another folder, and --skip-missing goes on "
                "without these."
            )
        passed_over["missing"] += missing
    if settings.data.is_dir():
        passed_over["picture without objects"] += sorted(set(found.pictures) - set(paths))
    taken = set(select_paths(sorted(set(paths) - {""}), settings, passed_over))
    placed = [(path, drawing) for path, drawing in zip(paths, drawings, strict=True) if path in taken]
    _add_folder_columns(placed, settings)
    regions = _distinct(place_regions(found.root, placed, settings, passed_over, notes), passed_over)
    if not regions:
        reasons = some(f"{reason} ({len(items):,})" for reason, items in passed_over.items() if items)
        raise InputError(f"None of the objects in {settings.data} can be used. Passed over: {reasons}.")
    listing = _list_regions(found.root, regions, settings)
    listing.passed_over = {reason: items for reason, items in passed_over.items() if items}
    listing.notes += notes
    listing.roles.insert(
        0, f"Read as {name}: {counted(len(regions), 'object')} on {counted(len(taken), 'picture')}."
    )
    listing.about["annotations"] = name
    return listing


def _pictures(
    drawings: list[Drawing], found: FolderContents, settings: SourceSettings, skip: Sequence[Path]
) -> tuple[FolderContents, list[str]]:
    """The folder that holds the drawings' pictures, and the path of each in it or nothing."""
    if settings.image_root:
        found = find_pictures(settings.image_root.absolute(), settings, skip)
    excluded = matcher(settings.exclude)

    def located(where: FolderContents) -> list[str]:
        # An excluded picture is no rival to another of its name, but is not missing either.
        kept, rest = (
            PictureIndex(where.root, [p for p in where.pictures if excluded(p) == out])
            for out in (False, True)
        )
        return [kept.find(drawing) or rest.find(drawing) for drawing in drawings]

    paths = located(found)
    if not any(paths) and not settings.image_root and (above := folder_above(found.root)):
        found = find_pictures(above[0], settings, [*skip, *above[1]])
        paths = located(found)
    return found, paths


def _add_folder_columns(placed: list[tuple[str, Drawing]], settings: SourceSettings) -> None:
    """Give the drawings the split and the patient that the names of their folders and files show."""
    folders = {path.rpartition("/")[0] for path, _ in placed}
    given = given_layout(folders, settings.layout).columns if settings.layout and folders else None
    patients = patient_folders(folders) if given is None else given.get("group", {})
    splits = [_split_of(path, drawing) for path, drawing in placed]
    is_split = len(set(splits)) > 1
    for (path, drawing), split in zip(placed, splits, strict=True):
        own = {"patient": patients.get(path.rpartition("/")[0], ""), "split": split if is_split else ""}
        said = set(map(heading, drawing.fields))
        drawing.fields |= {name: value for name, value in own.items() if value and name not in said}


def _split_of(path: str, drawing: Drawing) -> str:
    """From a folder such as `val2017`, or a file for many pictures such as `instances_train.json`."""
    names = path.split("/")[:-1]
    if drawing.file.stem not in drawing.names:
        names.append(drawing.file.stem)
    return next(filter(None, (split_named(re.sub(r"[-_]?\d+$", "", name)) for name in names)), "")


def _distinct(regions: list[Region], passed_over: PassedOver) -> list[Region]:
    """Each region once. One that was given two classes has none that can be trusted."""
    same: dict[tuple[object, ...], list[Region]] = defaultdict(list)
    for region in regions:
        same[region.path, region.box, *(ring.tobytes() for ring in region.outline)].append(region)
    kept = []
    for first, *others in same.values():
        names = {region.fields.get(CLASS, "") for region in (first, *others)}
        if len(names) > 1:
            passed_over["box with two classes"].append(first.path)
        elif names.pop().endswith("*") and not first.outline:
            passed_over["of a class that QuPath ignores"].append(first.path)
        else:
            kept.append(first)
    return kept


def _list_regions(root: Path, regions: list[Region], settings: SourceSettings) -> Listing:
    """A row for each region, and one for each slide with outlines, with the roles of their columns."""
    headings = dict.fromkeys(name for region in regions for name in region.fields)
    table = Table.of(
        settings.data, len(regions), {n: [r.fields.get(n, "") for r in regions] for n in headings}
    )
    ignore_columns(table, settings)
    table.add_key("path", [region.path for region in regions])
    join_all(table, read_side_tables(settings), settings)
    roles = read_roles(table, settings, labelled=not settings.unlabelled)
    table.check()
    columns = roles.columns | {
        "path": [region.path for region in regions],
        "file": [str(root / region.path) for region in regions],
        "box": ["" if region.outline else region.box for region in regions],
    }
    outlines: dict[str, list[Outline]] = defaultdict(list)
    for region, label in zip(regions, columns["label"], strict=True):
        if region.outline:
            outlines[region.path].append(Outline(label, region.box, region.outline))
    rows = text_rows(columns, tuple(dict.fromkeys([*COLUMNS, *columns]))).drop_duplicates(["path", "box"])
    rows["label"] = rows["label"].mask(rows["path"].isin(outlines) & (rows["box"] == ""), "")
    described = table.describe() if settings.manifest or headings.keys() - {CLASS, "split"} else []
    return Listing(
        root,
        rows,
        roles.group_kind,
        {},
        table.notes,
        [*described],
        roles.about,
        roles.patient_columns,
        dict(outlines),
    )
