"""What the neural estimators share: training on labels, and keeping a network as NumPy arrays."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np
import torch
from torch import Generator, Tensor, nn

from ..arrays import Indices, Matrix
from ..errors import InputError
from ..numerics.splits import inner_splits
from ..numerics.validation import balanced_weights, require_range
from .training import Curves, Schedule, best_epochs, train

Weights: TypeAlias = dict[str, Matrix]
Network = TypeVar("Network", bound=nn.Module)

INNER_FOLDS = 5
LABEL_SMOOTHING = 0.1
ROWS_AT_ONCE = 512
ADAMW = partial(torch.optim.AdamW, fused=True)


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums depend on how many threads share them, and networks this small gain nothing from more."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def checked_schedule(estimator: Any, rows: int, optimiser: Callable[..., Any] = ADAMW) -> Schedule:
    """Check the options that every neural estimator has, and give the schedule that they ask for."""
    require_range(estimator, 0, np.inf, "components", whole=True)
    require_range(estimator, 1, np.inf, "epochs", whole=True)
    require_range(estimator, 2, np.inf, "batch_size", whole=True)
    require_range(estimator, 0, 0.95, "dropout")
    require_range(estimator, 1e-8, 1, "learning_rate")
    require_range(estimator, 0, 10, "weight_decay")
    batch_size = estimator.batch_size or min(max(rows // 10, 16), 256)
    return Schedule(estimator.epochs, batch_size, estimator.learning_rate, estimator.weight_decay, optimiser)


def require_widths(estimator: Any, option: str) -> None:
    """Refuse an option that is not a list of layer widths."""
    value = getattr(estimator, option)
    if not (isinstance(value, list | tuple) and value and all(type(n) is int and n > 0 for n in value)):
        raise InputError(
            f"{option} of {type(estimator).__name__} is {value!r}. Give layer widths, such as [256, 64]."
        )


def label_loss(network: nn.Module, inputs: Tensor, codes: Indices, rows: Indices) -> Callable[..., Tensor]:
    """Cross-entropy of a batch of `rows`, weighted so that each of their classes counts the same.

    The network gives logits of (rows, classes), or (rows, classes, heads) for the mean over its heads.
    """
    targets = torch.tensor(codes, dtype=torch.long)
    weights = torch.zeros(len(codes))
    weights[rows] = torch.tensor(balanced_weights(codes[rows]), dtype=torch.float32)

    def loss(batch: Indices) -> Tensor:
        index = torch.tensor(batch)
        logits = torch.atleast_3d(network(inputs[index]))
        wanted = targets[index, None].expand(-1, logits.shape[2])
        each = nn.functional.cross_entropy(logits, wanted, reduction="none", label_smoothing=LABEL_SMOOTHING)
        return (each * weights[index, None]).mean()

    return loss


def train_on_labels(
    network: nn.Module,
    inputs: Tensor,
    codes: Indices,
    groups: Indices,
    schedule: Schedule,
    generator: Generator,
) -> Curves:
    """Find the number of epochs with a fifth of the groups held out, then train that long on all rows.

    The curves are those of the search. Where no group can be spared, all epochs run and there is no search.
    """
    everything = np.arange(len(codes))
    whole_loss = label_loss(network, inputs, codes, everything)
    splits = inner_splits(codes, groups, INNER_FOLDS, generator.initial_seed())
    if not splits:
        return train(network, whole_loss, everything, schedule, generator)
    kept, held = max(splits, key=lambda split: len(np.unique(codes[split[1]])))
    kept_loss, held_loss = (label_loss(network, inputs, codes, rows) for rows in (kept, held))

    @torch.no_grad()
    def validate() -> float:
        batches = np.array_split(held, math.ceil(len(held) / ROWS_AT_ONCE))
        return sum(float(held_loss(batch)) * len(batch) for batch in batches) / len(held)

    start = deepcopy(network.state_dict())
    curves = train(network, kept_loss, kept, schedule, generator, validate=validate)
    network.load_state_dict(start)
    epochs = schedule.at_least(best_epochs(curves["validation"]), len(codes))
    train(network, whole_loss, everything, replace(schedule, epochs=epochs), generator)
    return curves


def weights_of(network: nn.Module) -> Weights:
    return {name: value.numpy().copy() for name, value in network.state_dict().items()}


def restore_network(network: Network, weights: Weights) -> Network:
    """A network ready to predict. In float64, a row's result does not depend on the rows beside it."""
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    return network.double().eval()


def apply_network(network: Callable[[Tensor], Tensor], inputs: Matrix) -> Matrix:
    """The output of a restored network, or of a part of one, for any number of rows."""
    with one_thread(), torch.no_grad():
        batches = torch.from_numpy(inputs).split(ROWS_AT_ONCE)
        return np.concatenate([network(batch.double()).numpy() for batch in batches])
