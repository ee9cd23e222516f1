"""What the neural classifiers have in common: principal components in front, NumPy weights once fitted."""

from typing import Any

import torch
from torch import Generator, Tensor, nn

from ...core.arrays import Indices, Matrix
from ...core.neural.fitting import (
    apply_network,
    checked_schedule,
    one_thread,
    restore_network,
    train_on_labels,
    weights_of,
)
from ...core.neural.projection import project, projection, sampling_note
from ...core.neural.training import Schedule
from ..base import ProbabilisticClassifier


class NeuralClassifier(ProbabilisticClassifier):
    """A torch network trained with early stopping. `curves_` holds its losses, epoch by epoch.

    A subclass takes `components`, `dropout`, `epochs`, `batch_size`, `learning_rate` and `weight_decay`,
    and writes `_check_options` and `_network`.
    """

    components: int

    def _check_options(self) -> None:
        raise NotImplementedError

    def _network(self, columns: int, generator: Generator) -> nn.Module:
        """An untrained network from inputs of that width to logits."""
        raise NotImplementedError

    def _start(self, network: Any, inputs: Tensor, schedule: Schedule, generator: Generator) -> None:
        """Set the starting weights of what `_network` gave from the inputs, without labels."""

    def _schedule(self, rows: int) -> Schedule:
        return checked_schedule(self, rows)

    def _tokens(self, X: Matrix) -> Matrix:
        """The rows, shaped so that the last axis is the one to project."""
        return X

    def _fit(self, X: Matrix, codes: Indices, groups: Indices) -> None:
        self._check_options()
        schedule = self._schedule(len(X))
        tokens = self._tokens(X)
        self.projection_ = projection(tokens, self.components, self.random_state)
        self.approximation_ = sampling_note(tokens, self.components)
        inputs = torch.from_numpy(project(tokens, *self.projection_))
        generator = Generator().manual_seed(self.random_state)
        with one_thread():
            network = self._network(inputs.shape[-1], generator)
            self._start(network, inputs, schedule, generator)
            self.curves_ = train_on_labels(network, inputs, codes, groups, schedule, generator)
        self.weights_ = weights_of(network)

    def _scores(self, X: Matrix) -> Matrix:
        inputs = project(self._tokens(X), *self.projection_)
        return apply_network(
            restore_network(self._network(inputs.shape[-1], Generator()), self.weights_), inputs
        )
