"""What a stage's mean throws away: what is at the centre, how it varies there, and what occurs together."""

import hashlib
import math

import numpy as np
import torch
from torch import Tensor, nn

CENTRE_SIGMA = 0.12
"""The width of the Gaussian window, as a share of the map's side. A cut-out cell has its nucleus there."""
CENTRE_REACH = 2.5 * CENTRE_SIGMA
WIDTH = 64
"""Wider stages have their channels added up in this many sets, so that comparisons stay quick."""
DIRECTIONS = 24
COVARIANCE_PLACES = range(12 * 12, 64 * 64 + 1)
"""Smaller maps have too few places for a covariance, and larger ones cost more than they give."""
LEAST_SIDE = 4
ROOT_STEPS = 8


class Summary(nn.Module):
    """One stage's (batch, places, channels), with places in reading order, to (batch, sum of `blocks`)."""

    def __init__(self, height: int, width: int, channels: int) -> None:
        super().__init__()
        self.grid = height, width
        (rows, down), (columns, across) = _window(height), _window(width)
        self.middle = rows, columns
        self.window = nn.Buffer(torch.outer(down, across).flatten(), persistent=False)
        self.blocks: dict[str, int] = dict.fromkeys(("centre", "spread"), min(channels, WIDTH))
        if height * width in COVARIANCE_PLACES:
            count = min(channels, DIRECTIONS)
            self.directions = nn.Buffer(_directions(channels), persistent=False)
            self.upper = nn.Buffer(
                torch.ones(count, count).triu().flatten().nonzero()[:, 0], persistent=False
            )
            self.blocks["covariance"] = len(self.upper)

    def forward(self, places: Tensor) -> Tensor:
        # Class and register tokens come first, and have no place in the picture.
        places = places[:, -math.prod(self.grid) :]
        parts = [_centre_and_spread(places.unflatten(1, self.grid)[:, *self.middle], self.window)]
        if "covariance" in self.blocks:
            parts.append(_covariance_root(places, self.directions).index_select(1, self.upper))
        return torch.cat(parts, 1)


# These two switch autocast off, as squares and roots lose too much in half precision. A traced graph would
# forget that, so `wrap` keeps each as one step.
@torch.fx.wrap
def _centre_and_spread(middle: Tensor, window: Tensor) -> Tensor:
    """The weighted mean and standard deviation of each channel of (batch, height, width, channels)."""
    with torch.autocast(middle.device.type, enabled=False):
        places, weights = middle.flatten(1, 2).float(), window.float().unsqueeze(0)
        centre = weights @ places
        spread = (weights @ (places - centre).square_()).sqrt()
        return torch.cat([_sum_channel_sets(centre[:, 0]), _sum_channel_sets(spread[:, 0])], 1)


@torch.fx.wrap
def _covariance_root(places: Tensor, directions: Tensor) -> Tensor:
    """(batch, places, channels) to the flattened root of their covariance along (channels, n) directions."""
    with torch.autocast(places.device.type, enabled=False):
        along = places.float() @ directions.float()
        along = along - along.mean(1, keepdim=True)
        return _root(along.mT @ along / along.shape[1]).flatten(1)


def _window(side: int) -> tuple[slice, Tensor]:
    """The middle places along one side, and their Gaussian weights, which add up to one."""
    start = int(side * (0.5 - CENTRE_REACH))
    offsets = (torch.arange(start, side - start) + 0.5) / side - 0.5
    return slice(start, side - start), torch.softmax(-((offsets / CENTRE_SIGMA) ** 2) / 2, 0)


def _sum_channel_sets(rows: Tensor) -> Tensor:
    """(batch, channels) to at most WIDTH columns. Column j adds up channels j, j + WIDTH, and so on."""
    if rows.shape[1] <= WIDTH:
        return rows
    return nn.functional.pad(rows, (0, -rows.shape[1] % WIDTH)).unflatten(1, (-1, WIDTH)).sum(1)


def _directions(channels: int) -> Tensor:
    """(channels, DIRECTIONS) random signs. They come from a hash, as a generator's stream may change."""
    if channels <= DIRECTIONS:
        return torch.eye(channels)
    noise = np.frombuffer(hashlib.shake_128(b"directions").digest(channels * DIRECTIONS), np.uint8)
    return torch.tensor(np.where(noise < 128, -1, 1), dtype=torch.float32).view(channels, DIRECTIONS)


def _root(covariance: Tensor) -> Tensor:
    """The matrix square root of each (batch, n, n) covariance, which keeps strong directions from dominating.

    A fixed number of Newton-Schulz steps (Li et al., CVPR 2018) uses only products, so it is quick on a GPU
    and gives the same numbers on every device, also for a blank picture.
    """
    scale = covariance.diagonal(dim1=1, dim2=2).sum(1).clamp_min(1e-20)[:, None, None]
    eye = torch.eye(covariance.shape[1], device=covariance.device).expand_as(covariance)
    root, inverse = covariance / scale, eye
    for _ in range(ROOT_STEPS):
        step = torch.baddbmm(eye, inverse, root, beta=1.5, alpha=-0.5)
        root, inverse = root @ step, step @ inverse
    return root * scale.sqrt()
