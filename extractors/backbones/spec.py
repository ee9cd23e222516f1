"""What a user asks of one backbone. Nothing here loads a model."""

import math
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePath
from typing import Any

from ...core.errors import InputError, unknown_name
from ...core.file_ids import FileHashes
from ...core.registry import parse_method

TEXTURE = "texture"
RANDOM = "random"
HUB, TORCHVISION = ("hf-hub:", "hf_hub:"), "torchvision:"
WEIGHT_FILES = (".safetensors", ".pth", ".pt", ".bin", ".ckpt", ".torch", ".tar")
WEIGHT_NAMES = ("model.safetensors", "pytorch_model.bin")
"""The usual names of the weights in a model's repository or folder."""
POOLS = ("rich", "stages", "map", "tokens")
IDLE_OPTIONS = {
    "it only affects training": (
        *("drop_*", "*_drop", "*_drop_rate", "*dropout*", "stochastic_depth_prob", "*_momentum"),
        *("aux_logits", "grad_checkpointing"),
    ),
    "the classifier is removed": ("num_classes",),
    "set the input's statistics with mean=[…] and std=[…], and its side with size=": ("pretrained_cfg*",),
    'name the weights with weights="FILE" or weights="random"': (
        "pretrained",
        "checkpoint_path",
        "cache_dir",
    ),
    "a view holds every stage already": ("features_only", "out_indices"),
    "it changes no number": ("scriptable", "exportable", "no_jit", "progress"),
}
"""Options that a model's constructor would accept, and why they would do nothing here."""
IDLE_WITH_WEIGHTS = {
    "it only sets the weights that training starts from": (
        "zero_init_*",
        "weight_init",
        "fix_init",
        "head_init_*",
    ),
}
"""These matter only with random weights."""


class MisfitError(InputError):
    """The weights or options are not those of the architecture, so its features would be wrong."""


@dataclass(frozen=True)
class BackboneSpec:
    model: str
    """A named encoder, a timm, `hf-hub:` or `torchvision:` name, or `texture`. Empty if the weights say."""
    weights: str = ""
    """A file, a folder, `random`, or empty for the published weights."""
    size: int | None = None
    pool: str = "rich"
    arguments: dict[str, Any] = field(default_factory=dict)
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None

    @classmethod
    def parse(cls, text: str) -> "BackboneSpec":
        return cls.of(*parse_method(text))

    @classmethod
    def of(cls, model: str, options: dict[str, Any]) -> "BackboneSpec":
        """Check a name and the options in its brackets."""
        arguments = dict(options)
        weights, size = arguments.pop("weights", ""), arguments.pop("size", None)
        if model == TEXTURE and options.keys() - {"size"}:
            raise InputError("The only option of texture is size.")
        if (pool := arguments.pop("pool", "stages" if model == TEXTURE else "rich")) not in POOLS:
            raise unknown_name("pool", str(pool), POOLS)
        if size is not None and not (type(size) is int and 8 <= size <= 4096):
            raise InputError(f"The size of {model} must be a whole number of pixels from 8 to 4096.")
        if size and arguments.get("img_size", size) != size:
            raise InputError(f"{model} has both size and img_size. Give only size.")
        mean, std = (_statistics(model, name, arguments.pop(name, None)) for name in ("mean", "std"))
        _refuse_idle(model, arguments, random=weights == RANDOM)
        if _is_path(model):
            if weights:
                raise InputError(f"{model} names weights already. Leave out weights=.")
            model, weights = "", model
        if weights and weights != RANDOM:
            weights = str(Path(str(weights)).expanduser().absolute())
        return cls(model, weights, size, pool, arguments, mean, std)

    @property
    def repository(self) -> str:
        """`OWNER/NAME` on the Hugging Face hub, for an `hf-hub:` name."""
        return self.model.partition(":")[2] if self.model.startswith(HUB) else ""

    @property
    def is_folder(self) -> bool:
        return self.weights not in ("", RANDOM) and Path(self.weights).is_dir()

    @property
    def file(self) -> str | None:
        """The user's own file of weights."""
        if not self.is_folder:
            return self.weights if self.weights not in ("", RANDOM) else None
        files = {path.name: path for path in Path(self.weights).iterdir() if path.suffix in WEIGHT_FILES}
        names = [name for name in WEIGHT_NAMES if name in files][:1] or list(files)
        if len(names) != 1:
            raise InputError(
                f"The folder {self.weights} holds {len(names)} files of weights, and no {WEIGHT_NAMES[0]}. "
                'Name one file that holds the whole model, with weights="FILE".'
            )
        return str(files[names[0]])

    @property
    def name(self) -> str:
        """The pooling is left out where it is a default, so that `resnet18` is called so in any dataset."""
        path = PurePath(self.weights)
        own = self.weights and (path.name if self.is_folder else path.stem)
        parts = [self.model.rpartition(":")[2], own, self.size and f"{self.size}px"]
        parts += [self.pool in ("map", "tokens") and self.pool]
        parts += [f"{key}={value}" for key, value in self.arguments.items()]
        statistics = {"mean": self.mean, "std": self.std}
        parts += [f"{key}={'_'.join(map(str, values))}" for key, values in statistics.items() if values]
        return "+".join(part for part in parts if part)


def file_id(file: str) -> str:
    (found,) = FileHashes().of([file])
    if isinstance(found, OSError):
        raise InputError(
            f"The weights file {file} cannot be read ({found.strerror}). Put it there, "
            "or name it with --backbone."
        )
    return found


def _is_path(model: str) -> bool:
    """A folder needs a slash, as in `./uni`, so that one in the working folder cannot stand in for a name."""
    if model.startswith(HUB):
        return False
    return model.lower().endswith(WEIGHT_FILES) or (
        PurePath(model).name != model and Path(model).expanduser().is_dir()
    )


def _statistics(model: str, name: str, values: Any) -> tuple[float, ...] | None:
    if values is None:
        return None
    numbers = isinstance(values, list) and len(values) == 3 and all(type(v) in (int, float) for v in values)
    if not numbers or not all(math.isfinite(v) and abs(v) <= 1 and (name == "mean" or v > 0) for v in values):
        raise InputError(
            f"{model} cannot take {name}={values}. Give three numbers for red, green and blue, for pixels "
            f"that run from 0 to 1, such as {name}=[0.5, 0.5, 0.5]. Divide figures for 0 to 255 by 255."
        )
    return tuple(map(float, values))


def _refuse_idle(model: str, arguments: dict[str, Any], *, random: bool) -> None:
    idle = IDLE_OPTIONS if random else IDLE_OPTIONS | IDLE_WITH_WEIGHTS
    for option, value in arguments.items():
        for reason, patterns in idle.items():
            # Model cards write num_classes=0, which is what happens anyway.
            if any(fnmatchcase(option, p) for p in patterns) and (option, value) != ("num_classes", 0):
                raise InputError(f"The option {option} has no effect on {model}: {reason}. Leave it out.")
