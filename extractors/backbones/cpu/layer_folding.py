"""Rewrites a model so that each convolution or linear layer takes its norm, sum and activation with it."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from timm.layers import BatchNormAct2d, activations
from torch import Tensor, fx, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ..stages import Pooled
from .tracing import is_spent, module_of, multiply_in_place, trace_model

Activation = tuple[str, list[float], str]
"""As oneDNN takes it: a name, its numbers, and an algorithm."""

NONE: Activation = ("none", [], "")
ACTIVATIONS: dict[type, Activation] = {
    nn.Identity: NONE,
    nn.ReLU: ("relu", [], ""),
    nn.ReLU6: ("hardtanh", [0.0, 6.0], ""),
    nn.SiLU: ("swish", [], ""),
    nn.Hardswish: ("hardswish", [], ""),
    activations.GELU: ("gelu", [], "none"),
    activations.GELUTanh: ("gelu", [], "tanh"),
}


@dataclass
class Step:
    """A layer with its batch norm folded in, and what follows it."""

    layer: Any
    activation: Activation = NONE
    adds: bool = False
    """Whether a second input is added before the activation."""
    overwrites: bool = False
    """Whether nothing needs that second input afterwards, so that the result may take its place."""


def fold_layers(pooled: Pooled, probe: Tensor, pack: Callable[[Any], nn.Module | None]) -> nn.Module:
    """A traced copy of the model in which `pack` has replaced each step, and any other layer it wishes.

    `pack` takes a Step with the shape of its input, or a plain module. The model itself is left as it is.
    """
    model, shapes = trace_model(pooled, probe, tuple(ACTIVATIONS))
    graph = model.graph
    for node in list(graph.nodes):
        layer = None if node._erased else module_of(model, node)
        chain, inputs = [node], node.args[:1]
        if _is_plain(layer):
            step, chain, inputs = _step(model, node, shapes)
            layer = step, shapes[node.args[0]]
        if layer is None or (packed := pack(layer)) is None:
            continue
        model.add_submodule(f"packed_{node.name}", packed)
        with graph.inserting_before(chain[-1]):
            new = graph.call_module(f"packed_{node.name}", inputs)
        shapes[new] = shapes[chain[-1]]
        chain[-1].replace_all_uses_with(new)
        for old in reversed(chain):
            graph.erase_node(old)
    multiply_in_place(model, shapes)
    model.delete_all_unused_submodules()
    model.recompile()
    return model


def _is_plain(layer: Any) -> bool:
    if type(layer) is nn.Conv2d:
        return layer.padding_mode == "zeros" and not isinstance(layer.padding, str)
    return type(layer) is nn.Linear


def _activation(module: Any) -> Activation | None:
    if type(module) is nn.GELU:
        return "gelu", [], module.approximate
    if type(module) is nn.LeakyReLU:
        return "leaky_relu", [module.negative_slope], ""
    return ACTIVATIONS.get(type(module))


def _step(
    model: fx.GraphModule, node: fx.Node, shapes: dict[Any, Any]
) -> tuple[Step, list[fx.Node], tuple[Any, ...]]:
    """The longest run of layer, norm, sum and activation from `node` whose middle nobody else reads."""
    step, chain, inputs = Step(module_of(model, node)), [node], node.args[:1]
    convolves = isinstance(step.layer, nn.Conv2d)

    def following() -> tuple[Any, Any]:
        users = list(chain[-1].users)
        return (users[0], module_of(model, users[0])) if len(users) == 1 else (None, None)

    user, norm = following()
    if convolves and type(norm) in (nn.BatchNorm2d, BatchNormAct2d) and norm.running_mean is not None:
        inner = _activation(getattr(norm, "act", nn.Identity()))
        if inner is not None:
            step = Step(fuse_conv_bn_eval(step.layer, norm), inner)
            chain.append(user)
    user, _ = following()
    if convolves and step.activation == NONE and user and user.target is operator.add:
        other = user.args[user.args[0] is chain[-1]]
        if isinstance(other, fx.Node) and other is not chain[-1] and shapes[other] == shapes[node]:
            step.adds, step.overwrites = True, is_spent(other, user) and other is not inputs[0]
            chain, inputs = [*chain, user], (*inputs, other)
    user, module = following()
    activation = _activation(module)
    if step.activation == NONE and activation and (not step.adds or activation[0] == "relu"):
        step.activation = activation
        chain.append(user)
    return step, chain, inputs
