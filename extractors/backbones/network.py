"""A backbone ready to run on one device: 8-bit pictures in, feature rows out."""

import logging
import math
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...core.arrays import Matrix, Pixels
from ...core.errors import InputError
from ..feed.serving import keep_freed_memory
from . import gpu
from .backbone import Backbone
from .cpu import onednn
from .cpu.layer_folding import fold_layers
from .devices import turn_on

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
CPU_BATCH_PIXELS = 4 * 224 * 224
"""Small batches keep a core's maps in its cache."""
GPU_BATCH_PIXELS = 128 * 224 * 224
CPU_TOLERANCE = {"fp32": 2e-5, "bf16": 0.25}
GPU_TOLERANCE = {"fp32": 1e-3, "fp16": 0.05, "bf16": 0.25}
"""How far a row may lie from the plain model's on the CPU in fp32, as a share of its length."""
BLOCK_LEEWAY = 3
"""One block may lie this many times as far, as a share of its own length: rounding grows layer by layer."""
FAINT_BLOCK = 1e-3
"""A block that is shorter than this share of its row counts as that long."""
NO_MEMORY = ("out of memory", "ALLOC_FAILED")


class Network:
    """It takes its backbone over. Any number of threads may call it."""

    def __init__(self, backbone: Backbone, precision: str, device: torch.device) -> None:
        self.device, self.precision, self.dtype = device, precision, DTYPES[precision]
        self.name, model = backbone.spec.name, backbone.model
        self.scale = 1 / (255 * torch.tensor(model.std))
        self.shift = -torch.tensor(model.mean) / torch.tensor(model.std)
        self.module: Any = backbone.pooled
        keep_freed_memory()
        if device.type == "cpu":
            self.batch = min(max(1, CPU_BATCH_PIXELS // math.prod(model.size)), 32)
            self._prepare_for_cpu(backbone)
        else:
            self.batch = min(max(1, GPU_BATCH_PIXELS // math.prod(model.size)), 128)
            self._prepare_for_gpu(backbone)

    def __call__(self, pictures: Pixels) -> Matrix:
        """(count, height, width, 3) to (count, columns)."""
        pixels = torch.from_numpy(pictures)
        if self.device.type == "cuda":
            # Pinning opens a context on the current card, which may be somebody else's.
            with torch.cuda.device(self.device):
                pixels = pixels.pin_memory()
        with turn_on(self.device):
            return self.rows_on_device(pixels).cpu().numpy()

    @torch.inference_mode()
    def rows_on_device(self, pixels: Tensor) -> Tensor:
        parts, start = [], 0
        while start < len(pixels):
            part = pixels[start : start + self.batch]
            try:
                on_device = part.to(self.device, non_blocking=self.device.type == "cuda")
                parts.append(self._forward(self.module, self._normalise(on_device)))
                start += len(part)
            except RuntimeError as error:
                if not any(sign in str(error) for sign in NO_MEMORY):
                    raise
                if len(part) == 1:
                    raise InputError(
                        f"One picture does not fit on {self.device}. Use --device cpu."
                    ) from error
                self.batch = len(part) // 2
        return torch.cat(parts)

    def _normalise(self, pixels: Tensor) -> Tensor:
        # With a whole row of pixels as the last axis, the arithmetic is vectorised.
        width = pixels.shape[2]
        rows = pixels.flatten(2).float().mul_(self.scale.repeat(width)).add_(self.shift.repeat(width))
        return rows.view(pixels.shape).permute(0, 3, 1, 2)

    def _forward(self, module: Any, pictures: Tensor) -> Tensor:
        with nullcontext() if self.dtype == torch.float32 else torch.autocast(self.device.type, self.dtype):
            return module(pictures)

    @torch.no_grad()
    def _prepare_for_cpu(self, backbone: Backbone) -> None:
        if not onednn.available(self.dtype):
            self._say_plain(f"torch has no quick {self.precision} layers for this processor")
            return
        probe = backbone.probe(self.batch)

        def error_of(quick: nn.Module) -> float:
            # Were a pass to change what it shares with the next, the second would show it.
            self._forward(quick, probe[:1])
            return _distance(
                self._forward(quick, probe[:1]), backbone.pooled(probe[:1]), backbone.pooled.blocks
            )

        self._speed_up(backbone, probe, onednn.pack, error_of, CPU_TOLERANCE[self.precision])

    @torch.no_grad()
    def _prepare_for_gpu(self, backbone: Backbone) -> None:
        """A device is used only once it has given the CPU's numbers for a test batch."""
        pictures, tolerance = _probe_pictures(backbone.model.size), GPU_TOLERANCE[self.precision]
        expected = backbone.pooled(self._normalise(torch.from_numpy(pictures)))
        # A card chooses its kernels by the size of the batch.
        order = np.arange(max(self.batch, len(pictures))) % len(pictures)

        def error_of(module: nn.Module) -> float:
            self.move(module)
            return _distance(torch.from_numpy(self(pictures[order])), expected[order], backbone.pooled.blocks)

        if self._speed_up(backbone, backbone.probe(1), gpu.pack, error_of, tolerance):
            return
        cure = "Use --device cpu" + ("" if self.precision == "fp32" else " or --precision fp32")
        try:
            error = error_of(backbone.pooled)
        except RuntimeError as failure:
            raise InputError(f"{self.name} does not run on {self.device}: {_why(failure)}. {cure}.") from None
        if not error <= tolerance:
            raise InputError(
                f"{self.name} in {self.precision} on {self.device} differs from the CPU by {error:.2%} on a "
                f"test picture, where {tolerance:.1%} is allowed, so none of its rows were kept. {cure}."
            )

    def move(self, module: nn.Module) -> None:
        """Put a model on the device, and use it from now on."""
        self.scale, self.shift = self.scale.to(self.device), self.shift.to(self.device)
        self.module = module.to(self.device)

    def _speed_up(
        self,
        backbone: Backbone,
        probe: Tensor,
        pack: Callable[[torch.dtype, Any], nn.Module | None],
        error_of: Callable[[nn.Module], float],
        tolerance: float,
    ) -> bool:
        """Use the model with its layers folded, if it can be traced and agrees with the plain one."""
        try:
            quick = fold_layers(backbone.pooled, probe, partial(pack, self.dtype))
            if (error := error_of(quick)) <= tolerance:
                # The copy shares some layers with the model, and takes their means itself.
                for hook in backbone.pooled.hooks:
                    hook.remove()
                self.module = quick
                return True
            reason = f"they change its numbers by {error:.1e}"
        except Exception as failure:  # noqa: BLE001 - tracing runs the model's own code on stand-ins
            reason = f"its layers cannot be folded ({_why(failure)})"
        self._say_plain(reason)
        return False

    def _say_plain(self, reason: str) -> None:
        logging.getLogger("fusebank").info(
            "%s runs on %s without fusebank's speed-ups, because %s.", self.name, self.device, reason
        )


def _probe_pictures(size: tuple[int, int]) -> Pixels:
    """Two pictures with blots and grain. On pure noise, rounding errors grow far more than on real ones."""
    generator = torch.Generator().manual_seed(0)
    blots = nn.functional.interpolate(torch.rand(2, 3, 12, 12, generator=generator), size, mode="bilinear")
    pictures = 235 * blots + 20 * torch.rand(blots.shape, generator=generator)
    return pictures.permute(0, 2, 3, 1).contiguous().byte().numpy()


def _distance(found: Tensor, expected: Tensor, blocks: list[int]) -> float:
    """The worst row's or block's distance as a share of its length. NaN if any number is.

    The stages' long blocks would hide any error in a short one, such as the model's own embedding.
    """
    errors, lengths = (
        torch.stack([block.norm(dim=1) for block in rows.split(blocks, 1)])
        for rows in (found - expected, expected)
    )
    whole = lengths.norm(dim=0).clamp(min=1e-30)
    by_block = errors / lengths.maximum(FAINT_BLOCK * whole) / BLOCK_LEEWAY
    return float(torch.maximum(errors.norm(dim=0) / whole, by_block).max())


def _why(failure: Exception) -> str:
    return str(failure).strip().partition("\n")[0][:120].rstrip(".") or type(failure).__name__
