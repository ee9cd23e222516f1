"""Building a backbone with timm, from timm's own weights or from anyone else's."""

import re
from functools import partial
from typing import Any

import timm
import torch
from timm.models import get_pretrained_cfg, split_model_name_tag
from torch import nn

from .blueprints import blueprint_of
from .checkpoints import Tensors, read_tensors, require_fit, require_shapes, without_prefix
from .formats import is_transformers, with_timm_layout, with_timm_names
from .model import Model, refuse_ignored
from .spec import BackboneSpec

RESAMPLED = re.compile(r"pos_embed|rel(ative)?_pos|attention_biases")
"""Tables of positions, which timm fits to the input's size."""


class _Uncopied:
    """timm deep-copies its configuration, which would hold a large model in memory a third time."""

    def __init__(self, tensors: Tensors) -> None:
        self.tensors = tensors

    def __deepcopy__(self, memo: Any) -> Tensors:
        return self.tensors


def timm_model(spec: BackboneSpec, file: str | None) -> Model:
    blueprint = blueprint_of(spec)
    architecture, size = split_model_name_tag(blueprint.name)[0], spec.size or blueprint.size
    arguments, registered = blueprint.arguments | spec.arguments, get_pretrained_cfg(blueprint.name)
    if "img_size" in spec.arguments:
        size = spec.size
    if size and registered and registered.fixed_input_size:
        arguments["img_size"] = size
    inputs = blueprint.inputs | {key: value for key in ("mean", "std") if (value := getattr(spec, key))}

    def build(arguments: dict[str, Any], **source: Any) -> Any:
        options = _with_layers(arguments) | {"num_classes": 0, "pretrained_cfg_overlay": inputs | source}
        return timm.create_model(blueprint.name, pretrained=bool(source), **options)

    def outline(*without: str) -> nn.Module:
        """The model's layers and shapes, with no numbers in them."""
        with torch.device("meta"):
            return build({key: value for key, value in arguments.items() if key not in without})

    if spec.arguments:
        refuse_ignored(spec, outline(), outline)
    if not file:
        module = build(arguments)
    elif spec.file or blueprint.name != spec.model:
        tensors = _checked_tensors(file, outline(), architecture, "patch_size" in spec.arguments)
        module = build(arguments, state_dict=_Uncopied(tensors), num_classes=0)
        del module.pretrained_cfg["state_dict"]
    else:
        if spec.arguments:
            # timm knows how to read its own files, but not that an option has added or removed a layer.
            wanted, published = outline().state_dict(), outline(*spec.arguments).state_dict()
            require_fit(f"timm's {spec.model}", spec.name, *_differences(wanted, published))
        module = build(arguments, file=file, custom_load=file.endswith(".npz"))

    config, side = module.pretrained_cfg, size or arguments.get("img_size")
    height, width = (side, side) if isinstance(side, int) else side or config["input_size"][1:]
    return Model(
        module,
        architecture,
        arguments,
        (height, width),
        list(config["mean"]),
        list(config["std"]),
        file,
        blueprint.pretrained_on,
        blueprint.embedding,
    )


def _with_layers(arguments: dict[str, Any]) -> dict[str, Any]:
    """With the classes that options such as mlp_layer="SwiGLUPacked" name. timm reads "silu" by itself."""
    options = dict(arguments)
    for key, value in arguments.items():
        if key.endswith("_layer") and (name := str(value).rpartition(".")[2])[:1].isupper():
            options[key] = getattr(timm.layers, name, None) or getattr(nn, name, value)
    if epsilon := options.pop("layer_norm_eps", None):
        options["norm_layer"] = partial(nn.LayerNorm, eps=epsilon)
    return options


def _checked_tensors(file: str, outline: nn.Module, architecture: str, new_patches: bool) -> Tensors:
    """The file's tensors for this model, all of them checked. timm would pass over any that do not fit."""
    wanted, found = outline.state_dict(), read_tensors(file)
    tensors = without_prefix(with_timm_names(found, outline), wanted, file)
    tensors = with_timm_layout(tensors, outline, is_transformers(found) and "pos_embed" in tensors)
    lacking, extra = _differences(wanted, tensors)
    unsaved = dict(outline.named_buffers())
    require_fit(file, architecture, lacking, [name for name in extra if name not in unsaved])
    fixed = {
        name: tensor
        for name, tensor in wanted.items()
        if not RESAMPLED.search(name) and not (new_patches and name.startswith("patch_embed."))
    }
    require_shapes(file, architecture, tensors, fixed)
    return {name: tensor for name, tensor in tensors.items() if name in wanted}


def _differences(wanted: Tensors, found: Tensors) -> tuple[list[str], list[str]]:
    """The names that are lacking, and those that are left over."""
    return [name for name in wanted if name not in found], [name for name in found if name not in wanted]
