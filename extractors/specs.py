"""Which views an extraction fills, and what they are called. Nothing here loads a model."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path, PurePath
from typing import Any, Literal

from ..core.errors import InputError, some
from ..core.file_ids import FileHashes
from ..core.files import safe_name
from ..core.registry import parse_method
from ..core.settings.base import field_name
from ..core.settings.extraction import DEFAULT_BACKBONES, ExtractSettings
from .backbones.spec import RANDOM, TEXTURE, BackboneSpec, file_id

__all__ = ["RANDOM", "TEXTURE", "BackboneSpec", "ViewSpec", "view_specs"]

OWN_OPTIONS = ("filters", "precision", "resize", "orientations", "augment")
"""Settings that one view may also take in its brackets."""
STAGE_POOLS = ("rich", "stages")


@dataclass(frozen=True)
class ViewSpec:
    backbone: BackboneSpec
    filters: tuple[str, ...] = ()
    precision: str = "fp32"
    resize: Literal["stretch", "pad"] = "stretch"
    bit_depth: int | None = None
    orientations: int = 1
    augment: int = 0

    @property
    def name(self) -> str:
        parts: list[Any] = [self.backbone.name, *(text.replace(" ", "") for text in self.filters)]
        parts += [self.precision != "fp32" and self.backbone.model != TEXTURE and self.precision]
        parts += [self.resize == "pad" and "pad", self.orientations > 1 and f"turns{self.orientations}"]
        return safe_name("+".join(safe_name(part) for part in parts if part))

    def with_pool(self, pool: str) -> "ViewSpec":
        return replace(self, backbone=replace(self.backbone, pool=pool))

    def stored(self) -> dict[str, Any]:
        """As a dataset records it: the user's weights by their name and hash, never by their path."""
        record: dict[str, Any] = asdict(self) | {"filters": list(self.filters)}
        backbone = record["backbone"]
        backbone |= {name: list(values) for name in ("mean", "std") if (values := backbone.pop(name))}
        if file := self.backbone.file:
            backbone |= {"weights": PurePath(self.backbone.weights).name, "weights_id": file_id(file)}
            if self.backbone.is_folder:
                backbone["weights_file"] = PurePath(file).name
        return record

    @classmethod
    def restored(cls, record: dict[str, Any]) -> "ViewSpec":
        """The user's weights are looked for in the working folder, and then wherever they were last seen."""
        known = dict(record["backbone"])
        known |= {name: tuple(known[name]) for name in ("mean", "std") if name in known}
        wanted, inside = known.pop("weights_id", None), PurePath(known.pop("weights_file", "")).name
        if wanted:
            hashes, here = FileHashes(), Path(PurePath(known["weights"]).name, inside).absolute()
            found = here if hashes.of([str(here)]) == [wanted] else hashes.find(wanted) or here
            known["weights"] = str(found.parent if inside else found)
        return cls(**record | {"backbone": BackboneSpec(**known), "filters": tuple(record["filters"])})


def view_specs(settings: ExtractSettings, existing: dict[str, dict[str, Any]]) -> dict[str, ViewSpec]:
    """The views to fill, by name: the named backbones, or else the dataset's own, or else the defaults.

    `existing` is as `Dataset.views`. With `--like`, that other dataset's views stand in for it.
    """
    if settings.like:
        # Worker processes import this module, and have no use for the store's libraries.
        from ..store.feature_store import FeatureStore

        existing = FeatureStore(settings.store).dataset(settings.like).views
    known = {name: ViewSpec.restored(view["spec"]) for name, view in existing.items() if view.get("spec")}
    imported = [name for name, view in existing.items() if name not in known]
    if settings.backbones or not (known or imported):
        specs = [_asked_view(text, settings, known) for text in settings.backbones or DEFAULT_BACKBONES]
    elif imported and settings.like:
        raise InputError(
            f"The views {some(imported)} of {settings.like} were imported, so cannot be computed."
        )
    elif imported:
        raise InputError(
            f"The dataset's views {some(imported)} were imported. Name a --backbone, or another --name."
        )
    else:
        given = _options(settings, settings.model_fields_set)
        specs = [replace(spec, **given) for spec in known.values()]
    if len({spec.bit_depth for spec in specs}) > 1:
        raise InputError(
            "The dataset's views were made at different bit depths. Choose one with --bit-depth."
        )
    return _name_views(specs, known)


def _options(settings: ExtractSettings, names: Any) -> dict[str, Any]:
    values = {name: getattr(settings, name) for name in (*OWN_OPTIONS, "bit_depth") if name in names}
    return values | ({"filters": tuple(settings.filters)} if "filters" in values else {})


def _asked_view(text: str, settings: ExtractSettings, known: dict[str, ViewSpec]) -> ViewSpec:
    """The view that one `--backbone` names. An option in its brackets takes the place of the flag."""
    model, options = parse_method(text)
    own = {field_name(key): options.pop(key) for key in list(options) if field_name(key) in OWN_OPTIONS}
    if "bit_depth" in options:
        raise InputError(f"In {text}, bit_depth cannot be set: views share one decoding. Use --bit-depth.")
    if model == TEXTURE and "precision" in own:
        raise InputError("precision has no effect on texture, which runs no network. Leave it out.")
    try:
        checked = ExtractSettings.of({"data": settings.data}, own)
    except InputError as error:
        raise InputError(f"In {text}: {error}") from None
    values = _options(settings, ExtractSettings.model_fields) | _options(checked, own)
    spec, given = ViewSpec(BackboneSpec.of(model, options), **values), {*settings.model_fields_set, *own}
    # A view's name shows neither of these, so naming the view again must not change them.
    if known and "bit_depth" not in given:
        spec = replace(spec, bit_depth=next(iter(known.values())).bit_depth)
    if spec.name in known and "augment" not in given:
        spec = replace(spec, augment=known[spec.name].augment)
    if settings.like and (same := [v for v in known.values() if v.backbone.name == spec.backbone.name]):
        values = _options(settings, settings.model_fields_set) | _options(checked, own)
        spec = replace(known.get(spec.name, same[0]), backbone=spec.backbone, **values)
    return spec if "pool" in options or model == TEXTURE else spec.with_pool(_usual_pool(spec, known))


def _usual_pool(spec: ViewSpec, known: dict[str, ViewSpec]) -> str:
    """That of the dataset's view of this name, or else of its other networks, so that they compare fairly."""
    pools = {
        name: view.backbone.pool
        for name, view in known.items()
        if view.backbone.model != TEXTURE and view.backbone.pool in STAGE_POOLS
    }
    return pools.get(spec.name) or ("stages" if set(pools.values()) == {"stages"} else "rich")


def _name_views(specs: list[ViewSpec], known: dict[str, ViewSpec]) -> dict[str, ViewSpec]:
    named: dict[str, ViewSpec] = {}
    for spec in specs:
        name, pool = spec.name, spec.backbone.pool
        # Where one backbone comes with both poolings, the one that is not the usual says which it is.
        if (
            pool in STAGE_POOLS
            and pool != (usual := _usual_pool(spec, known))
            and spec.with_pool(usual) in specs
        ):
            name = f"{name}+{pool}"
        if named.setdefault(name, spec) != spec:
            raise InputError(
                f"Two different views would be called {name}. Rename one's weights file, or leave one out."
            )
    return named
