"""What to ask of timm for a backbone: from its name, our table of encoders, or a published configuration."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from huggingface_hub.errors import RemoteEntryNotFoundError
from safetensors import SafetensorError, safe_open
from timm.models import split_model_name_tag

from ...core.errors import InputError
from .checkpoints import is_safetensors
from .formats import preprocessing, timm_equivalent
from .named import NamedEncoder, named_encoders, published_at
from .spec import RANDOM, BackboneSpec
from .weights import MissingWeightsError, hub_file

CONFIG, PREPROCESSOR = "config.json", "preprocessor_config.json"


@dataclass(frozen=True)
class Blueprint:
    name: str
    """A timm name, perhaps with the tag of its weights."""
    arguments: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, Any] = field(default_factory=dict)
    """Those of `input_size`, `mean` and `std` that are not timm's for that name."""
    size: int | None = None
    embedding: str = ""
    pretrained_on: list[str] = field(default_factory=list)


def blueprint_of(spec: BackboneSpec) -> Blueprint:
    """The user's own options are not in it yet."""
    if encoder := named_encoders().get(spec.model):
        return _from_encoder(spec, encoder)
    encoder = published_at(spec.repository)
    if encoder and not encoder.complete_config and not spec.arguments:
        return _from_encoder(spec, encoder)
    own = _own_metadata(spec.file)
    beside = _beside(spec, CONFIG)
    if spec.repository or (beside and (spec.is_folder or not (spec.model or own))):
        return replace(_from_config(spec), embedding=encoder.embedding if encoder else "")
    if not (name := spec.model or own.get("architecture")):
        raise InputError(
            f"{spec.weights} does not name its architecture. "
            f"""Pass --backbone 'NAME(weights="{spec.weights}")'."""
        )
    return Blueprint(
        name, own.get("arguments", {}), own.get("config", {}), pretrained_on=own.get("pretrained_on", [])
    )


def _from_encoder(spec: BackboneSpec, encoder: NamedEncoder) -> Blueprint:
    name, arguments = encoder.architecture, encoder.arguments
    if encoder.transformers and spec.weights != RANDOM and (not spec.file or _beside(spec, CONFIG)):
        config = _configuration(spec, CONFIG, spec.repository or encoder.repository)
        name, arguments = timm_equivalent(config, spec.model)
    inputs = {"mean": encoder.mean, "std": encoder.std}
    return Blueprint(name, arguments, inputs, encoder.size, encoder.embedding)


def _from_config(spec: BackboneSpec) -> Blueprint:
    """From the `config.json` of timm or of transformers."""
    config, label = _configuration(spec, CONFIG, spec.repository), spec.repository or spec.weights
    if name := config.get("architecture"):
        if spec.model and not spec.repository and split_model_name_tag(spec.model)[0] != name:
            raise InputError(f"{label} holds a {name}, not a {spec.model}. Pass --backbone {label}.")
        published = config.get("pretrained_cfg", config)
        inputs = {key: published[key] for key in ("input_size", "mean", "std") if key in published}
        return Blueprint(name, config.get("model_args", {}), inputs)
    if "AutoModel" in config.get("auto_map", {}):
        raise InputError(
            f"{label} needs code from its own repository, which fusebank never runs. If it is in `fusebank "
            "list backbones`, use that name. Or compute its features yourself and use "
            "`fusebank store import`."
        )
    name, arguments = timm_equivalent(config, label)
    if preprocessor := _preprocessor(spec):
        side, inputs = preprocessing(preprocessor)
    elif spec.mean and spec.std:
        side, inputs = None, {}
    else:
        raise InputError(
            f"{label} has no {PREPROCESSOR}, so the statistics of its input are unknown. Add that file, "
            "or give them in the backbone's brackets, as mean=[R, G, B], std=[R, G, B]."
        )
    return Blueprint(name, arguments, inputs, side or config.get("image_size"))


def _preprocessor(spec: BackboneSpec) -> dict[str, Any] | None:
    if not spec.repository and not _beside(spec, PREPROCESSOR):
        return None
    try:
        return _configuration(spec, PREPROCESSOR, spec.repository)
    except MissingWeightsError as error:
        if isinstance(error.__cause__, RemoteEntryNotFoundError):
            return None
        raise


def _beside(spec: BackboneSpec, name: str) -> Path | None:
    return path if spec.file and (path := Path(spec.file).with_name(name)).is_file() else None


def _configuration(spec: BackboneSpec, name: str, repository: str) -> dict[str, Any]:
    path = _beside(spec, name) or Path(hub_file(spec.model, repository, [name]))
    try:
        return json.loads(path.read_bytes())
    except ValueError:
        raise InputError(f"{path} is not valid JSON. Download or copy it again.") from None


def _own_metadata(file: str | None) -> dict[str, Any]:
    """What `fusebank pretrain` wrote beside its weights."""
    if not file or not is_safetensors(file):
        return {}
    try:
        with safe_open(file, "pt") as weights:
            return json.loads((weights.metadata() or {}).get("fusebank", "{}"))
    except SafetensorError as error:
        raise InputError(f"{file} is not a whole safetensors file ({error}). Copy it again.") from None
