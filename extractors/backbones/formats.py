"""Models in the formats of transformers and of Meta's DINOv2 code, as timm's architectures and tensors.

Only configuration and tensors are read, so no code from a model's repository is ever run.
"""

import math
import re
from typing import Any

import torch
from timm.models import VisionTransformer
from torch import nn

from ...core.errors import InputError
from .checkpoints import Tensors

ACTIVATIONS = {"gelu": "gelu", "gelu_new": "gelu_tanh", "gelu_pytorch_tanh": "gelu_tanh", "relu": "relu"}
TRANSFORMER_NAMES = {
    r"embeddings\.(cls_token|mask_token|register_tokens)": r"\1",
    r"embeddings\.position_embeddings": "pos_embed",
    r"embeddings\.patch_embeddings\.projection": "patch_embed.proj",
    r"(?:encoder\.layer|layers)\.(\d+)": r"blocks.\1",
    r"attention\.(?:attention\.)?([qkv])(?:uery|ey|alue|_proj)": r"attn.\1",
    r"attention\.(?:output\.dense|o_proj)": "attn.proj",
    r"intermediate\.dense|mlp\.(?:weights_in|w12)": "mlp.fc1",
    r"output\.dense|mlp\.(?:weights_out|w3|down_proj)": "mlp.fc2",
    r"layernorm_before": "norm1",
    r"layernorm_after": "norm2",
    r"layernorm": "norm",
    r"layer_scale(\d)\.lambda1": r"ls\1.gamma",
    # Meta's training code groups the blocks into chunks, and keeps their numbers.
    r"blocks\.\d+\.(\d+)": r"blocks.\1",
}
RESNET_NAMES = {
    r"embedder\.embedder\.convolution": "conv1",
    r"embedder\.embedder\.normalization": "bn1",
    r"encoder\.stages\.(\d)\.layers": lambda found: f"layer{int(found[1]) + 1}",
    r"layer\.(\d)\.convolution": lambda found: f"conv{int(found[1]) + 1}",
    r"layer\.(\d)\.normalization": lambda found: f"bn{int(found[1]) + 1}",
    r"shortcut\.convolution": "downsample.0",
    r"shortcut\.normalization": "downsample.1",
}
JOINED = {"attn.qkv": ("attn.q", "attn.k", "attn.v"), "mlp.fc1": ("mlp.gate_proj", "mlp.up_proj")}
"""Layers that timm keeps as one, and their parts in order."""


def timm_equivalent(config: dict[str, Any], name: str) -> tuple[str, dict[str, Any]]:
    """The timm architecture and arguments that compute what a transformers `config.json` describes."""
    kind = config.get("model_type")
    if kind in ("vit", "dinov2", "dinov2_with_registers") and config.get("hidden_act", "gelu") in ACTIVATIONS:
        return "vit_base_patch16_224", _transformer_arguments(config)
    if kind == "resnet" and _is_usual_resnet(config):
        basic = config["layer_type"] == "basic"
        return "resnet18" if basic else "resnet50", {"layers": config["depths"]}
    raise InputError(
        f'{name} is a transformers model of the type "{kind}", which fusebank cannot build. It reads the '
        "usual forms of vit, dinov2, dinov2_with_registers and resnet. Look for the model among timm's, in "
        "`fusebank list backbones`, or compute its features yourself and use `fusebank store import`."
    )


def preprocessing(config: dict[str, Any]) -> tuple[int | None, dict[str, Any]]:
    """From a `preprocessor_config.json`: the side that the model is given, and the `mean` and `std`."""
    size = config.get("crop_size") if config.get("do_center_crop") else config.get("size")
    side = size.get("height") or size.get("shortest_edge") if isinstance(size, dict) else size
    normalises = config.get("do_normalize", True)
    mean, std = (config["image_mean"], config["image_std"]) if normalises else ([0.0] * 3, [1.0] * 3)
    # Our pixels run from 0 to 1, so any other scale goes into the statistics.
    scale = round(255 * (config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 1), 6)
    return side, {"mean": [value / scale for value in mean], "std": [value / scale for value in std]}


def _transformer_arguments(config: dict[str, Any]) -> dict[str, Any]:
    width, dino = config["hidden_size"], config["model_type"] != "vit"
    hidden = int(width * config.get("mlp_ratio", 4)) if dino else config["intermediate_size"]
    arguments = {
        "patch_size": config["patch_size"],
        "embed_dim": width,
        "depth": config["num_hidden_layers"],
        "num_heads": config["num_attention_heads"],
        "qkv_bias": config.get("qkv_bias", True),
        "act_layer": ACTIVATIONS[config.get("hidden_act", "gelu")],
        "layer_norm_eps": config.get("layer_norm_eps", 1e-6 if dino else 1e-12),
    }
    if dino:
        arguments["init_values"] = 1.0
    if config.get("use_swiglu_ffn"):
        # Two thirds of the usual width, rounded up to a multiple of 8, for the gate and again for the values.
        hidden = 2 * 8 * math.ceil(int(hidden * 2 / 3) / 8)
        arguments |= {"mlp_layer": "SwiGLUPacked", "act_layer": "SiLU"}
    if registers := config.get("num_register_tokens"):
        arguments |= {"reg_tokens": registers, "no_embed_class": True}
    # timm rounds width × ratio down, so the half guards against rounding error.
    return arguments | {"mlp_ratio": (hidden + 0.5) / width}


def _is_usual_resnet(config: dict[str, Any]) -> bool:
    """Whether it computes as timm's does. Other widths show in the tensors' shapes, but these would not."""
    strides = config.get("downsample_in_first_stage") or config.get("downsample_in_bottleneck")
    return not strides and config.get("hidden_act", "relu") == "relu"


def is_transformers(tensors: Tensors) -> bool:
    return any(name.endswith("embeddings.position_embeddings") for name in tensors)


def with_timm_names(tensors: Tensors, model: nn.Module) -> Tensors:
    """The tensors named as `model` names them. Prefixes, and names that are timm's already, stay."""
    rules: dict[str, Any] = TRANSFORMER_NAMES if isinstance(model, VisionTransformer) else {}
    if any("embedder.embedder." in name for name in tensors):
        rules = RESNET_NAMES

    def renamed(name: str) -> str:
        for pattern, replacement in rules.items():
            name = re.sub(rf"(?<!\w)(?:{pattern})(?!\w)", replacement, name)
        return name

    return {renamed(name): tensor for name, tensor in tensors.items()}


def with_timm_layout(tensors: Tensors, model: nn.Module, from_transformers: bool) -> Tensors:
    """Renamed tensors without their prefix, joined and split as a timm transformer keeps them."""
    if not isinstance(model, VisionTransformer):
        return tensors
    tensors = dict(tensors)
    for whole, parts in JOINED.items():
        for name in [name for name in tensors if f".{parts[0]}." in name]:
            names = [name.replace(parts[0], part) for part in parts]
            if all(part in tensors for part in names):
                tensors[name.replace(parts[0], whole)] = torch.cat([tensors.pop(part) for part in names])
    registers = "register_tokens" in tensors
    if from_transformers:
        tensors["pos_embed"] = _resample(tensors["pos_embed"], model.patch_embed.grid_size, registers)
    if registers and model.no_embed_class and model.reg_token is not None:
        # Registers get no position, so timm adds the class token's position to that token once and for all.
        tensors["reg_token"] = tensors.pop("register_tokens")
        tensors["cls_token"] = tensors["cls_token"].float() + tensors["pos_embed"][:, :1]
        tensors["pos_embed"] = tensors["pos_embed"][:, 1:]
    return tensors


def _resample(positions: torch.Tensor, grid: Any, antialias: bool) -> torch.Tensor:
    """(1, 1 + side², width) positions on another grid, as transformers does it. timm always antialiases."""
    side = math.isqrt(positions.shape[1] - 1)
    if tuple(grid) == (side, side):
        return positions
    square = positions[:, 1:].float().unflatten(1, (side, side)).permute(0, 3, 1, 2)
    resampled = nn.functional.interpolate(square, grid, mode="bicubic", antialias=antialias)
    return torch.cat([positions[:, :1].float(), resampled.flatten(2).transpose(1, 2)], 1)
