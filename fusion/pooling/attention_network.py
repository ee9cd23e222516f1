"""Gated attention networks, several at once, trained on batches of bags of any size."""

from collections.abc import Mapping
from copy import deepcopy

import numpy as np
import torch
from torch import Generator, Tensor, nn

from ...core.arrays import Indices, Matrix
from ...core.errors import InputError
from ...core.neural.layers import initial_weights
from ...core.neural.training import Curves, Schedule, train
from ...core.numerics.validation import balanced_weights
from .learnt import Training
from .shortlist import Shortlist

LABEL_SMOOTHING = 0.05
HIGHEST_LOGIT = 30.0
"""Attention logits stay within this, so their exponentials can be summed without a shift for each bag."""


class GatedAttention(nn.Module):
    """The weights of `members` independent networks, laid out so that one product serves them all."""

    def __init__(self, columns: int, hidden: int, classes: int, members: int, generator: Generator) -> None:
        super().__init__()
        half = (hidden + 1) // 2
        self.embed = initial_weights(members * hidden, columns, inputs=columns, generator=generator)
        self.content = initial_weights(members, half, hidden, inputs=hidden, generator=generator)
        self.gate = initial_weights(members, half, hidden, inputs=hidden, generator=generator)
        self.attend = initial_weights(members, 1, half, inputs=half, generator=generator)
        self.head = initial_weights(members, classes, hidden, inputs=hidden, generator=generator)
        self.embed_bias = nn.Parameter(torch.zeros(members * hidden, 1))
        self.content_bias = nn.Parameter(torch.zeros(members, half, 1))
        self.gate_bias = nn.Parameter(torch.zeros(members, half, 1))
        self.head_bias = nn.Parameter(torch.zeros(members, classes, 1))


def attend(weights: Mapping[str, Tensor], rows: Tensor) -> tuple[Tensor, Tensor]:
    """(members, 1, rows) unnormalised attention and (members, classes, rows) logits, for (rows, columns).

    The head is linear, so a bag's logits are the mean of its rows' logits under the attention. The rows
    are the last axis because products and activations are several times as fast along a long axis.
    """

    def layer(name: str, inputs: Tensor) -> Tensor:
        return torch.baddbmm(weights[f"{name}_bias"], weights[name], inputs)

    embedded = torch.addmm(weights["embed_bias"], weights["embed"], rows.T).relu_()
    hidden = embedded.unflatten(0, (len(weights["head"]), -1))
    attention = weights["attend"] @ (layer("content", hidden).tanh_() * layer("gate", hidden).sigmoid_())
    return attention.clamp(-HIGHEST_LOGIT, HIGHEST_LOGIT).exp(), layer("head", hidden)


def checked_device(name: str) -> torch.device:
    try:
        device = torch.device(name)
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError) as error:
        reason = str(error).splitlines()[0].rstrip(".")
        raise InputError(f'Attention cannot run on "{name}": {reason}. Pass --device cpu.') from None
    return device


class BagLoss:
    """The class-balanced cross-entropy of a batch of shortlisted bags, whose rows lie on the device."""

    def __init__(self, network: GatedAttention, shortlist: Shortlist, codes: Indices) -> None:
        self.weights, self.edges = dict(network.named_parameters()), shortlist.edges
        self.device = network.embed.device
        self.rows, self.stands_for = self._to_device(shortlist.rows), self._to_device(shortlist.stands_for)
        classes = network.head.shape[1]
        targets = np.eye(classes)[codes] * (1 - LABEL_SMOOTHING) + LABEL_SMOOTHING / classes
        self.targets = self._to_device((targets * balanced_weights(codes)[:, None]).astype(np.float32))

    def _to_device(self, array: Matrix) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def __call__(self, bags: Indices, counted: Matrix) -> Tensor:
        """The sum over the (bags, members) that are `counted`."""
        sizes = self.edges[bags + 1] - self.edges[bags]
        index = self._to_device(
            np.repeat(self.edges[bags] - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())
        )
        # One product with this (bags, rows) matrix sums each bag's rows, with no padding.
        members = (
            self._to_device(np.eye(len(bags), dtype=np.float32).repeat(sizes, axis=1))
            * self.stands_for[index]
        )
        attention, logits = attend(self.weights, self.rows.index_select(0, index))
        pooled = ((attention * logits) @ members.T / (attention @ members.T)).mT
        losses = -(pooled.log_softmax(dim=2) * self.targets[self._to_device(bags)]).sum(dim=2)
        return (losses * self._to_device(counted[bags].T.astype(np.float32))).sum()


def train_members(
    network: GatedAttention,
    shortlist: Shortlist,
    training: Training,
    schedule: Schedule,
    generator: Generator,
) -> Curves:
    """Train each member on its own bags, and keep the epoch at which the held-out bags were told best."""
    loss = BagLoss(network, shortlist, training.codes)
    bags, held = np.arange(len(training.codes)), ~training.trains
    lowest, best = np.inf, None

    @torch.no_grad()
    def validate() -> float:
        nonlocal lowest, best
        batches = np.array_split(bags, schedule.steps(len(bags)))
        value = float(sum(loss(batch, held) for batch in batches)) / held.sum()
        if value < lowest:
            lowest, best = value, deepcopy(network.state_dict())
        return value

    curves = train(
        network,
        lambda batch: loss(batch, training.trains) / max(training.trains[batch].sum(), 1),
        bags,
        schedule,
        generator,
        validate=validate if held.any() else None,
    )
    if best:
        network.load_state_dict(best)
    return curves
