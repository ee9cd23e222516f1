"""--include and --exclude, for folders and manifests alike."""

from pathlib import Path

from ...core.errors import InputError, some
from ...core.settings.sources import SourceSettings
from ..tabular.file_kinds import matcher
from .listing import PassedOver
from .walk import EXCLUDED


def select_paths(paths: list[str], settings: SourceSettings, passed_over: PassedOver) -> list[str]:
    """The paths to take. The others are added to `passed_over`."""
    included, excluded = matcher(settings.include), matcher(settings.exclude)
    taken: list[str] = []
    for path in paths:
        if settings.exclude and excluded(path):
            passed_over[EXCLUDED].append(path)
        elif settings.include and not included(path):
            passed_over["does not match --include"].append(path)
        else:
            taken.append(path)
    return taken


def nothing_left(source: Path, passed_over: PassedOver) -> InputError:
    if not passed_over:
        return InputError(f"{source} is empty. If it is on another drive, check that the drive is mounted.")
    reasons = "".join(f"\n  {len(paths):,} × {why}: {some(paths, 3)}" for why, paths in passed_over.items())
    return InputError(
        f"{source} has no JPEG, PNG, BMP, TIFF, WebP or GIF pictures, and no slides. Passed over:{reasons}"
    )
