"""Reading a file of weights, and checking that its tensors are exactly those of the architecture."""

import re
from argparse import Namespace
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from ...core.errors import InputError, some
from .spec import MisfitError

Tensors = dict[str, Tensor]

CONTAINERS = ("state_dict_ema", "model_ema", "teacher", "state_dict", "model", "model_state_dict", "module")
"""Keys under which training scripts save a network. An averaged copy is the one meant for use."""
USED_TWIN = re.compile(r"teacher|encoder_q|base_encoder")
"""Self-supervised training saves two networks. This is the one that its authors evaluate."""
TRAINING_ONLY = re.compile(
    r"(\w+_)?heads?(_dist|_k|_q)?|fc\d?|classif(ier)?\w*|last_linear|(pre_)?logits|pooler|aux\d|AuxLogits"
    r"|project(or|ion)\w*|predictor|prototypes|mask_token|decoder\w*"
)
"""Top-level parts that come after the embedding, or that only hide patches during training."""
BESIDE_NETWORK = re.compile(
    r"student\w*|encoder_k|momentum_encoder|queue\w*|criterion|\w*loss\w*|(class|pos)_weights?"
)
RECOMPUTED = ("num_batches_tracked", "attn_mask", "relative_position_index", "relative_coords_table")
"""Buffers that hold nothing learned. Libraries differ in whether they save them."""


def is_safetensors(file: str) -> bool:
    return file.lower().endswith(".safetensors")


def read_tensors(file: str) -> Tensors:
    """A checkpoint's tensors, out of their containers. No code in the file is run."""
    try:
        with torch.serialization.safe_globals([Namespace]):
            found: Any = (
                load_file(file) if is_safetensors(file) else torch.load(file, "cpu", weights_only=True)
            )
    except (SafetensorError, UnpicklingError, RuntimeError, EOFError, OSError) as error:
        if "Unsupported global" in str(error):
            raise InputError(
                f"{file} holds Python objects as well as tensors, and opening those could run code. "
                "Save only the tensors, with torch.save(model.state_dict(), FILE)."
            ) from None
        if "TorchScript" in str(error):
            raise InputError(
                f"{file} is a TorchScript program, and opening it could run code. If you trust it, save only "
                "its tensors, with torch.save(torch.jit.load(FILE).state_dict(), NEW_FILE)."
            ) from None
        raise InputError(
            f"{file} is not a whole file of weights ({Path(file).stat().st_size:,} bytes). It may be half "
            "copied, or a Git LFS pointer. Download or copy it again."
        ) from None
    while isinstance(found, Mapping) and (
        inner := next((found[key] for key in CONTAINERS if isinstance(found.get(key), Mapping)), None)
    ):
        found = inner
    if not (tensors := dict(_flatten(found, ""))):
        raise InputError(f"{file} holds no named tensors. Save it with torch.save(model.state_dict(), FILE).")
    return tensors


def _flatten(value: Any, name: str) -> Iterable[tuple[str, Tensor]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            if not str(key).startswith(("optimi", "scheduler", "lr_scheduler", "rng")):
                yield from _flatten(inner, f"{name}.{key}" if name else str(key))
    elif name and isinstance(value, Tensor):
        yield name, value


def without_prefix(tensors: Tensors, wanted: Collection[str], file: str) -> Tensors:
    """The tensors under the prefix, such as `module.backbone.`, that has the most of the `wanted` names.

    Others keep their names, unless they belong to the training that went on around the network.
    """
    first = next(iter(wanted))
    prefixes = [name.removesuffix(first) for name in tensors if name == first or name.endswith(f".{first}")]
    counts = {prefix: sum(prefix + name in tensors for name in wanted) for prefix in prefixes}
    best = [prefix for prefix in prefixes if counts[prefix] == max(counts.values())]
    best = [prefix for prefix in best if USED_TWIN.search(prefix)] or best
    if len(best) > 1 and counts[best[0]] > len(wanted) / 2:
        raise InputError(f"{file} holds several networks, under {some(best)} Save the one to use on its own.")
    prefix = best[0] if best else ""
    outside = {
        name: tensor
        for name, tensor in tensors.items()
        if not name.startswith(prefix)
        and not any(
            TRAINING_ONLY.fullmatch(part) or BESIDE_NETWORK.fullmatch(part) for part in name.split(".")
        )
    }
    inside = {
        name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)
    }
    return {f"{name} (outside {prefix[:-1]})": tensor for name, tensor in outside.items()} | inside


def require_fit(file: str, architecture: str, lacking: Iterable[str], extra: Iterable[str]) -> None:
    """Refuse weights that leave a layer at its random start, or that have layers which would not run."""
    lacking = [name for name in lacking if not name.endswith(RECOMPUTED)]
    extra = [
        name
        for name in extra
        if not name.endswith(RECOMPUTED) and not TRAINING_ONLY.fullmatch(name.partition(".")[0])
    ]
    problems = [f"it lacks {some(lacking, 3)}"] if lacking else []
    if extra:
        problems.append(f"the architecture has no place for its tensors {some(extra, 4)}")
    if problems:
        scaled = any(re.search(r"\bls\d\.gamma", name) for name in extra)
        raise MisfitError(
            f"{file} does not fit {architecture}: {', and '.join(problems)}. The features would be wrong. "
            "Name the encoder that it is (see `fusebank list backbones`), or the architecture with its "
            f"authors' options{', such as init_values=1e-5 for these LayerScale tensors' if scaled else ''}."
        )


def require_shapes(file: str, architecture: str, tensors: Tensors, wanted: Tensors) -> None:
    for name, tensor in wanted.items():
        if name in tensors and tensors[name].shape != tensor.shape and not name.endswith(RECOMPUTED):
            raise MisfitError(
                f"{file} does not fit {architecture}: its {name} has the shape {list(tensors[name].shape)}, "
                f"not {list(tensor.shape)}. Name the right architecture, with its authors' options."
            )
