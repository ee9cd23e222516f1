"""A manifest: a table with a row for each picture, region or whole slide."""

from collections import defaultdict

from ...core.errors import InputError, some
from ...core.settings.sources import SourceSettings
from ..tabular.file_kinds import SLIDES, extension
from ..tabular.headings import IDS, MASK, PATH
from ..tabular.joining import join_all
from ..tabular.names import is_absolute, normal
from ..tabular.roles import complete_ids, read_roles, read_side_tables, read_table
from ..tabular.table import Table
from .include_exclude import nothing_left, select_paths
from .listing import COLUMNS, UNUSED, Listing, PassedOver, text_rows
from .locating import Locator
from .region_checks import refuse_per_cent, refuse_unread_regions
from .regions import read_boxes

_FILES = (*PATH, *IDS["slide"])


def list_manifest(settings: SourceSettings) -> Listing:
    table = read_table(settings.data, settings, _FILES)
    passed_over: PassedOver = defaultdict(list)
    files = _files(table, settings)
    boxes = read_boxes(table, settings.crop)
    complete_ids(table, settings)
    table.add_key("path", files["path"])
    join_all(table, read_side_tables(settings), settings)
    files["box"] = boxes or [""] * len(table)

    rows = _usable_rows(table, files["path"], boxes, passed_over)
    taken = set(select_paths(list(dict.fromkeys(files["path"][row] for row in rows)), settings, passed_over))
    rows = [row for row in rows if files["path"][row] in taken]
    locator = Locator((settings.image_root or settings.data.parent).absolute())
    try:
        if not locator.root.is_dir():
            raise InputError(f"--image-root {settings.image_root} is not a folder. Is its drive mounted?")
        rows = _locate(files, rows, locator, table, passed_over if settings.skip_missing else None)
    except OSError as error:
        raise InputError(
            f"{error.filename}, which {settings.data} names, cannot be read: {error.strerror}."
        ) from None

    keys = [""] * len(table)
    for row in rows:
        keys[row] = f"{files['path'][row]} at {boxes[row]}" if boxes else files["path"][row]
    masks = table.find(MASK)[:1]
    for column in masks:
        column.cells = files["mask"]
    firsts = table.merge_repeats(keys)
    if repeats := len(rows) - len(firsts):
        if not boxes:
            refuse_unread_regions(table, repeats)
        table.notes.append(f"Rows that repeat an earlier one count once ({repeats:,} of them).")
    columns = {name: [files[name][row] for row in firsts] for name in ("path", "box")}
    start = str(locator.root / "_")[:-1]
    columns |= {"mask": table.take(masks, "mask", str), "file": [start + path for path in columns["path"]]}
    roles = read_roles(table, settings, labelled=not settings.unlabelled)
    table.check()
    if not firsts:
        raise nothing_left(settings.data, passed_over)
    if boxes:
        refuse_per_cent(table, columns["file"], columns["box"])

    columns |= roles.columns
    unused = [name.removeprefix(UNUSED) for name in columns if name.startswith(UNUSED)]
    if unused and not any(columns["label"]) and not settings.unlabelled:
        cure = f"If they are in another column ({some(unused, 10)}), pass --label-column."
        table.notes.append(f"No labels were found. {cure}")
    whole_slides = not boxes and all(extension(path) in SLIDES for path in columns["path"])
    if whole_slides and roles.about.get("labelled_by") == "image":
        roles.about["labelled_by"] = "slide"
    return Listing(
        locator.root,
        text_rows(columns, tuple(dict.fromkeys([*COLUMNS, *columns]))),
        roles.group_kind,
        dict(passed_over),
        table.notes + locator.notes,
        about=roles.about,
        roles=[*table.describe()],
        patient_columns=roles.patient_columns,
    )


def _files(table: Table, settings: SourceSettings) -> dict[str, list[str]]:
    """The `path` and `mask` of each row, as the table gives them."""
    if not (paths := table.find(_FILES, settings.path_column, "--path-column")):
        raise table.lacks("path", "--path-column")
    if not len(table):
        raise InputError(f"{table.path} has a header and no rows.")
    cells = {"path": table.take(paths, "file name"), "mask": table.take(table.find(MASK), "mask")}
    return {name: list(map(normal, column)) for name, column in cells.items()}


def _usable_rows(
    table: Table, paths: list[str], boxes: list[str] | None, passed_over: PassedOver
) -> list[int]:
    rows = []
    for row, path in enumerate(paths):
        if not path:
            table.problems.add("Rows without a file name", table.where(row), "Fill it in, or remove the row.")
        elif boxes and not boxes[row]:
            passed_over["empty box"].append(f"{path.rpartition('/')[2]} ({table.where(row)})")
        else:
            rows.append(row)
    if empty := passed_over.get("empty box"):
        table.notes.append(f"These rows are left out because their boxes are empty: {some(empty, 20)}.")
    return rows


def _locate(
    files: dict[str, list[str]],
    rows: list[int],
    locator: Locator,
    table: Table,
    passed_over: PassedOver | None,
) -> list[int]:
    """Make `files` relative, and give the rows that have one. Without `passed_over`, all must."""
    wanted = {
        path: row for row in reversed(rows) for path in (files["mask"][row], files["path"][row]) if path
    }
    found = locator.locate(list(wanted))
    for path in sorted(wanted.keys() - found.keys(), key=lambda path: (wanted[path], path)):
        if passed_over is None:
            cure = (
                f"Paths start from {locator.root}; --image-root names another folder, "
                "and --skip-missing goes on without these."
            )
            table.problems.add("Missing files", f"{path} ({table.where(wanted[path])})", cure)
        else:
            passed_over["missing"].append(path.rpartition("/")[2] if is_absolute(path) else path)
    relative = locator.relative(list(found.values())) if found else {}
    for name in ("path", "mask"):
        files[name] = [relative.get(found.get(path, ""), "") for path in files[name]]
    return [row for row in rows if files["path"][row]]
