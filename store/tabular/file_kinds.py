"""What a file's name says about it."""

import fnmatch
import glob
import re
from collections.abc import Callable, Sequence

PICTURES = frozenset({"jpg", "jpeg", "jpe", "jfif", "png", "bmp", "tif", "tiff", "webp", "gif"})
SLIDES = frozenset({"svs", "ndpi", "mrxs", "scn", "vms", "vmu", "bif", "svslide", "avs"})
"""The whole-slide files that OpenSlide reads."""
OTHER_SLIDES = frozenset({"isyntax", "qptiff", "vsi", "kfb", "sdpc"})
OTHER_PICTURES = frozenset(
    {"dcm", "dicom", "nii", "mha", "mhd", "nrrd", "czi", "nd2", "lif", "lsm", "oib", "ims", "heic", "heif"}
    | {"avif", "jp2", "j2k", "jxl", "pgm", "ppm", "pbm", "psd", "eps", "cr2", "cr3", "nef", "arw", "dng"}
)
SYSTEM_NAMES = frozenset(
    {"thumbs.db", "desktop.ini", "__macosx", "__pycache__", "@eadir", "#recycle", "#snapshot"}
    | {"$recycle.bin", "system volume information", "lost+found"}
)
CONTAINERS = frozenset(
    {"images", "image", "imgs", "img", "pictures", "photos", "cropped", "tiles", "patches"}
)
"""Folder names that say nothing about what the pictures show."""
WHOLE_SLIDE = "a kind of whole-slide file that is not read; convert it to a pyramidal TIFF"
OTHER_FORMAT = "a picture format that is not read; convert it to PNG or TIFF"


def extension(name: str) -> str:
    """In lower case and without the dot. That of `scan.nii.gz` is `nii`."""
    _, dot, last = name.lower().removesuffix(".gz").rpartition(".")
    return last if dot else ""


def stem(name: str) -> str:
    return name.rpartition(".")[0] or name


def is_system(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in SYSTEM_NAMES


def why_unsupported(name: str) -> str | None:
    """Why a picture of this name cannot be read, if its extension tells."""
    kind = extension(name)
    return WHOLE_SLIDE if kind in OTHER_SLIDES else OTHER_FORMAT if kind in OTHER_PICTURES else None


def matcher(globs: Sequence[str]) -> Callable[[str], bool]:
    """Whether a relative path matches one of the globs, in any letter case.

    A glob without a slash is tried on the file's name and on the name of each folder above it.
    """
    plain = [text.replace("\\", "/").removeprefix("./").strip("/") for text in globs]
    # A name with brackets is as likely to be meant literally.
    forms = [form for text in plain for form in (text, glob.escape(text), text.removeprefix("**/"))]
    names = _any_of([form for form in forms if "/" not in form])
    paths = _any_of([a + form + b for form in forms if "/" in form for a in ("", "*/") for b in ("", "/*")])
    return lambda path: bool(paths.match(path)) or any(map(names.match, path.split("/")))


def _any_of(globs: list[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)", re.IGNORECASE)
