"""Features learned from the labels: a dense stack, and AutoInt's self-attention over feature fields."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Generator, Tensor, nn

from ..core.arrays import Indices, Matrix
from ..core.neural.fitting import (
    apply_network,
    checked_schedule,
    one_thread,
    restore_network,
    train_on_labels,
    weights_of,
)
from ..core.neural.layers import Dense, Dropout, PieceEmbedding, initial_weights
from ..core.neural.projection import project, projection, sampling_note
from ..core.numerics.validation import require_choice, require_range
from .base import Fusion, Widths

PARTS = {"both": ("nfe", "autoint"), "nfe": ("nfe",), "autoint": ("autoint",)}
DENSE_WIDTHS = {"nfe": (256, 128), "autoint": (128, 64, 32)}
HEAD_WIDTH = 16


class Interaction(nn.Module):
    """AutoInt's interacting layer (Song et al. 2019) on (rows, fields, size).

    In each head, a field becomes a mean of all fields' values, weighted by the softmax of its query's inner
    products with their keys. The heads are joined, added to a projection of the field, and rectified.
    """

    def __init__(self, size: int, heads: int, generator: Generator) -> None:
        super().__init__()
        self.heads = heads
        # Queries, keys, values and the residual, one below the other.
        self.weight = initial_weights(4 * size, size, inputs=size, generator=generator)

    def forward(self, fields: Tensor) -> Tensor:
        *attended, residual = nn.functional.linear(fields, self.weight).chunk(4, dim=2)
        queries, keys, values = (part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in attended)
        attention = (queries @ keys.mT / math.sqrt(keys.shape[3])).softmax(dim=3)
        return ((attention @ values).transpose(1, 2).flatten(2) + residual).relu()


class Fields(nn.Module):
    """Cuts each view into at most `count` fields and embeds them: (rows, columns) to (rows, fields, size)."""

    def __init__(self, widths: Sequence[int], count: int, size: int, generator: Generator) -> None:
        super().__init__()
        self.widths = list(widths)
        views = [PieceEmbedding(width, math.ceil(width / count), size, generator) for width in widths]
        self.views = nn.ModuleList(views)
        self.count = sum(view.pieces for view in views)

    def forward(self, rows: Tensor) -> Tensor:
        views = zip(self.views, rows.split(self.widths, dim=1), strict=True)
        return torch.cat([embed(view) for embed, view in views], dim=1)


class Branches(nn.Module):
    """Feature extractors side by side, each under a linear head that serves only for training."""

    def __init__(self, parts: Mapping[str, nn.Module], classes: int, generator: Generator) -> None:
        super().__init__()
        self.parts = nn.ModuleDict(parts)
        self.heads = nn.ModuleDict(
            {name: Dense(DENSE_WIDTHS[name][-1], classes, generator) for name in parts}
        )

    def features(self, rows: Tensor) -> Tensor:
        return torch.cat([part(rows) for part in self.parts.values()], dim=1)

    def forward(self, rows: Tensor) -> Tensor:
        return torch.stack([self.heads[name](part(rows)) for name, part in self.parts.items()], dim=2)


def dense_relu_layers(widths: Sequence[int], generator: Generator) -> list[nn.Module]:
    return [nn.Sequential(Dense(*pair, generator), nn.ReLU()) for pair in pairwise(widths)]


class NFEAutoInt(Fusion):
    """The last layers of two networks trained on the labels: 128 columns from NFE and 32 from AutoInt.

    NFE is dense 256, dropout, dense 128. AutoInt cuts each view into `fields`, lets all fields attend to
    each other in `layers` layers of `heads` heads, and ends in dense 128, 64 and 32. With `layers=0` it is
    that dense stack alone. `curves_` holds the losses, epoch by epoch.

        NFEAutoInt([512, 1280], parts="autoint").fit_transform(X, y, groups=patients)
    """

    def __init__(
        self,
        widths: Widths = None,
        parts: str = "both",
        *,
        fields: int = 4,
        layers: int = 2,
        heads: int = 2,
        components: int = 128,
        dropout: float = 0.5,
        epochs: int = 50,
        batch_size: int | None = None,
        learning_rate: float = 0.002,
        weight_decay: float = 0.01,
        random_state: int = 0,
    ) -> None:
        self.widths = widths
        self.parts = parts
        self.fields = fields
        self.layers = layers
        self.heads = heads
        self.components = components
        self.dropout = dropout
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.random_state = random_state

    def _fit(self, X: Matrix, codes: Indices, groups: Indices) -> None:
        require_choice(self, "parts", *PARTS)
        require_range(self, 1, 64, "fields", "heads", whole=True)
        require_range(self, 0, 16, "layers", whole=True)
        schedule = checked_schedule(self, len(X))
        self.projections_ = [projection(view, self.components, self.random_state) for view in self._views(X)]
        self.approximation_ = sampling_note(max(self._views(X), key=np.size), self.components)
        self.n_classes_ = int(codes.max()) + 1
        inputs, widths = self._inputs(X)
        generator = Generator().manual_seed(self.random_state)
        with one_thread():
            network = self._network(widths, generator)
            self.curves_ = train_on_labels(
                network, torch.from_numpy(inputs), codes, groups, schedule, generator
            )
        self.weights_ = weights_of(network)

    def _transform(self, X: Matrix) -> Matrix:
        inputs, widths = self._inputs(X)
        return apply_network(
            restore_network(self._network(widths, Generator()), self.weights_).features, inputs
        )

    def _inputs(self, X: Matrix) -> tuple[Matrix, list[int]]:
        """The projected views side by side, and their widths."""
        views = [project(view, *how) for view, how in zip(self._views(X), self.projections_, strict=True)]
        return np.hstack(views), [view.shape[1] for view in views]

    def _network(self, widths: list[int], generator: Generator) -> Branches:
        builders = {"nfe": self._nfe, "autoint": self._autoint}
        parts = {name: builders[name](widths, generator) for name in PARTS[self.parts]}
        return Branches(parts, self.n_classes_, generator)

    def _nfe(self, widths: list[int], generator: Generator) -> nn.Module:
        first, second = dense_relu_layers([sum(widths), *DENSE_WIDTHS["nfe"]], generator)
        return nn.Sequential(first, Dropout(self.dropout, generator), second)

    def _autoint(self, widths: list[int], generator: Generator) -> nn.Module:
        if not self.layers:
            return nn.Sequential(*dense_relu_layers([sum(widths), *DENSE_WIDTHS["autoint"]], generator))
        size = self.heads * HEAD_WIDTH
        fields = Fields(widths, self.fields, size, generator)
        return nn.Sequential(
            fields,
            *(Interaction(size, self.heads, generator) for _ in range(self.layers)),
            nn.Flatten(),
            Dropout(self.dropout, generator),
            *dense_relu_layers([fields.count * size, *DENSE_WIDTHS["autoint"]], generator),
        )
