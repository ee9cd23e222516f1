"""Telling what kind of source each file or folder of an import is, and reading it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...core.errors import InputError, some
from ...core.settings.sources import ColumnSettings
from ..tabular.file_kinds import extension, is_system
from ..tabular.headings import KNOWN_HEADINGS, ROW_NAMES, among
from ..tabular.names import match_names, portable
from ..tabular.sheets import SPREADSHEETS, reading
from ..tabular.spelling import heading
from ..tabular.table import Table
from .bundle import read_bundle
from .exported import bundle_source
from .feature_columns import Source, ViewPart, divide
from .matrices import ARRAYS, MATRICES, FeatureFile, read_array, read_feature_file
from .slide_features import SLIDE_FILES, read_slides

CLAM_FOLDERS = ("h5_files", "pt_files")
FEWEST_SLIDES = 12
"""This many arrays of one width are slides, not views, where no table says which they are."""


def open_sources(
    paths: Sequence[Path], manifests: Sequence[Table], settings: ColumnSettings, notes: list[str]
) -> list[Source]:
    sources: list[Source] = []
    files: dict[Path, list[Path]] = defaultdict(list)
    folders: dict[Path, Path] = {}
    for path in paths:
        if bundle := read_bundle(path):
            sources.append(bundle_source(path, bundle, settings))
            continue
        for file in _files_in(path, [table.path for table in manifests], notes):
            files[file.absolute().parent].append(file)
            folders[file.absolute().parent] = path if path.is_dir() else file.absolute().parent
    by_slide: list[Source] = []
    for folder, found in files.items():
        slides = _slide_files(found, manifests, settings)
        for file in found:
            if file not in slides and not (slides and extension(file.name) in ARRAYS):
                sources.append(divide(_view_name(file.stem), read_feature_file(file, settings), settings))
        if slides:
            by_slide.append(_slide_source(folders[folder], slides, notes))
    sources += by_slide
    views: dict[str, Source] = {}
    for source in sources:
        for part in source.parts:
            if (other := views.setdefault(part.view.casefold(), source)) is not source:
                raise InputError(
                    f'{other.path} and {source.path} would both be the view "{part.view}". Rename one.'
                )
    if not sources:
        raise InputError("Name at least one file or folder of features besides the manifest.")
    return sources


def _view_name(name: str) -> str:
    return re.sub(r"[^\w.+-]+", "_", name).strip(".") or "features"


def _files_in(source: Path, manifests: list[Path], notes: list[str]) -> list[Path]:
    """The files of a folder that can hold features, or the file itself."""
    with reading(source):
        source.stat()
        is_folder = source.is_dir()
        files = (
            sorted(file for file in source.iterdir() if not is_system(file.name)) if is_folder else [source]
        )
    kinds = MATRICES | SLIDE_FILES | (frozenset() if is_folder else SPREADSHEETS)
    usable = [file for file in files if extension(file.name) in kinds and not file.is_dir()]
    # Tables beside slides are the extractor's logs.
    slides = [file for file in usable if extension(file.name) in SLIDE_FILES]
    if is_folder and not slides and (inner := [source / n for n in CLAM_FOLDERS if (source / n).is_dir()]):
        return _files_in(inner[0], manifests, notes)
    if not usable:
        raise InputError(f"{source} is not, and does not hold, a CSV, TSV, Parquet, .npy, .pt or HDF5 file.")
    named = {path.resolve() for path in manifests}
    usable = [file for file in slides or usable if file.resolve() not in named]
    others = [file.name for file in sorted({*files} - {*usable}) if file.resolve() not in named]
    if others := [name for name in others if name not in CLAM_FOLDERS]:
        notes.append(f"Passed over in {source}: {some(others)}.")
    return usable


def _slide_files(files: list[Path], manifests: Sequence[Table], settings: ColumnSettings) -> list[Path]:
    """The files of one folder that hold a slide each. An array may be a slide, or a whole view."""
    if slides := [file for file in files if extension(file.name) in SLIDE_FILES]:
        return slides
    arrays = [f for f in files if extension(f.name) in ARRAYS and heading(f.stem) not in KNOWN_HEADINGS]
    if not arrays:
        return []
    stems = [file.stem for file in arrays]
    for table in manifests:
        for column in table.columns:
            if column.heading in among(ROW_NAMES) or column.name == settings.path_column:
                listed = portable([cell for cell in dict.fromkeys(column.cells) if cell])
                if 2 * np.sum(match_names(stems, listed) >= 0) > min(len(stems), len(listed)):
                    return arrays
    found = [read_array(file) for file in arrays[:FEWEST_SLIDES]]
    shapes = [array.shape for array in found if not isinstance(array, dict)]
    if len(shapes) < len(found) or all(len(shape) == 3 and shape[0] == 1 < shape[2] for shape in shapes):
        return arrays
    if len(arrays) < len(files) or len({shape[-1:] for shape in shapes}) > 1:
        return []
    a_row_each = any(shapes[0][:1] == (len(table),) for table in manifests)
    many = len(arrays) >= FEWEST_SLIDES and (not a_row_each or len(shapes[0]) == 1)
    return arrays if many or (len(set(shapes)) > 1 and len(arrays) > 2) else []


def _slide_source(folder: Path, files: list[Path], notes: list[str]) -> Source:
    """A row for each slide, with the mean of its tiles."""
    slides = read_slides(files, notes)
    names = [slide.path.stem for slide in slides]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"{folder} has two files for the slide {twice}. Keep one kind of file in a folder.")
    with np.errstate(over="ignore"):
        means = np.array([slide.mean for slide in slides], np.float32)
    part = ViewPart(
        _view_name(folder.resolve().name), FeatureFile.of(folder, means), list(range(means.shape[1])), slides
    )
    return Source(Table.of(folder, len(slides), {}), [part], names)
