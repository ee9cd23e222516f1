"""`fusebank list`: the parts that a run can be made of."""

import ast
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict
from importlib import metadata
from importlib.resources import files

from ..core.errors import unknown_name
from ..core.settings.extraction import DEFAULT_BACKBONES, ExtractSettings
from ..extractors.backbones.named import named_encoders
from ..flows.recipes import recipe_files, recipe_text
from .terminal import Reply, table

TOP = __name__.rsplit(".", 2)[0]
BACKBONES = {
    "uni, virchow2, ...": "A pathology encoder; `fusebank list backbones` gives their sizes and licences.",
    "NAME": "Any timm model; `fusebank list backbones` names them all.",
    "hf-hub:OWNER/NAME": "A timm or transformers model on the Hugging Face hub.",
    "./FOLDER": "The same from a folder, with its config.json.",
    "torchvision:NAME": "A torchvision model, such as alexnet or shufflenet_v2_x1_0.",
    "FILE.safetensors": "An encoder from `fusebank pretrain` (SimCLR).",
    'NAME(weights="FILE")': 'Your own weights, in a file or folder. "random" gives an untrained model.',
    "NAME(size=512)": "Another input size. Other options go to the model.",
    "NAME(mean=[...], std=[...])": "The statistics of the input that the weights expect.",
    'NAME(filters=["macenko"])': "Filters, or any of the view options below, for this view alone.",
    'NAME(pool="stages")': "Only each stage's mean, without its centre, spread and covariance.",
    'NAME(pool="tokens")': 'The last feature map\'s grid, for bitcn. "map" averages it.',
    "texture": "LBP histogram and GLCM statistics, with no network.",
}


def _descriptions(folder: str, registry: Mapping[str, str], defaults: Collection[str] = ()) -> dict[str, str]:
    return {
        name: ("(default) " if name in defaults else "") + _summary(folder, entry)
        for name, entry in registry.items()
    }


def _summary(folder: str, entry: str) -> str:
    """The first line of a docstring, read from the source: importing the neural methods takes seconds."""
    module, name = entry.split(":")
    source = (files(f"{TOP}.{folder}") / f"{module}.py").read_bytes()
    definitions = (
        node for node in ast.parse(source).body if isinstance(node, ast.ClassDef | ast.FunctionDef)
    )
    return next(ast.get_docstring(node) or "" for node in definitions if node.name == name).partition("\n")[0]


def _backbones() -> dict[str, str]:
    return dict.fromkeys(DEFAULT_BACKBONES, "(default) From timm, pretrained on ImageNet.") | BACKBONES


def _every_backbone() -> Reply:
    """The pathology encoders come last, where a terminal still shows them."""
    from ..extractors.backbones.loading import backbone_names

    names, encoders = backbone_names(), named_encoders()
    rows = [
        (name, f"{e.millions:,} M", f"{e.size} px", e.licence, e.access, e.about)
        for name, e in encoders.items()
    ]
    lines = [name for name in names if name not in encoders]
    lines += ["", *table(("PATHOLOGY", "parameters", "input", "licence", "access", ""), rows)]
    return Reply({"backbones": names, "encoders": {name: asdict(e) for name, e in encoders.items()}}, lines)


def _filters() -> dict[str, str]:
    from ..extractors.filters import FILTERS

    return _descriptions("extractors", FILTERS)


def _options() -> dict[str, str]:
    names = ("orientations", "augment", "resize", "precision")
    return {f"--{name}": f"{ExtractSettings.model_fields[name].description}.".capitalize() for name in names}


def _fusions() -> dict[str, str]:
    from ..fusion.registry import DEFAULT_FUSIONS, FUSIONS

    chain = {"stack+FUSION": "A head for each view, then another fusion of the heads' outputs."}
    return _descriptions("fusion", FUSIONS, DEFAULT_FUSIONS) | chain


def _classifiers() -> dict[str, str]:
    from ..classifiers.registry import CLASSIFIERS, DEFAULT_CLASSIFIERS

    return _descriptions("classifiers", CLASSIFIERS, DEFAULT_CLASSIFIERS)


def _recipes() -> dict[str, str]:
    return {name: recipe_text(name).partition("\n")[0].lstrip("# ") for name in recipe_files()}


KINDS: dict[str, Callable[[], dict[str, str]]] = {
    "backbones": _backbones,
    "filters": _filters,
    "view-options": _options,
    "fusions": _fusions,
    "classifiers": _classifiers,
    "recipes": _recipes,
}


def show(what: str | None = None, recipe: str | None = None, store: str | None = None) -> Reply:
    if name := recipe or (what in recipe_files() and what):
        return Reply({"recipe": name, "toml": recipe_text(name)}, recipe_text(name).splitlines())
    if what == "backbones":
        return _every_backbone()
    if what and what not in KINDS:
        raise unknown_name("kind or recipe", what, [*KINDS, *recipe_files()])
    found = {kind: describe() for kind, describe in KINDS.items() if what in (None, kind)}
    lines = [
        line for kind, parts in found.items() for line in [*table((kind.upper(), ""), parts.items()), ""]
    ]
    if "recipes" in found:
        lines.append("`fusebank list RECIPE` prints a recipe, as a starting point for your own.")
    return Reply(found, lines)


def version() -> Reply:
    return Reply({"version": metadata.version("fusebank")}, [f"fusebank {metadata.version('fusebank')}"])
