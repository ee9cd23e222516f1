"""A model as a torch.fx graph, cleared of the work that inference does not need."""

import operator
from typing import Any

from timm.layers import DropPath, get_notrace_functions, get_notrace_modules
from torch import Tensor, fx, nn

from ..stages import Pooled

IDLE = (nn.Identity, nn.Dropout, nn.Dropout2d, DropPath)


def trace_model(
    pooled: Pooled, probe: Tensor, leaves: tuple[type, ...]
) -> tuple[fx.GraphModule, dict[Any, Any]]:
    """The graph, in which modules of the types `leaves` stay whole, and each node's shape for the probe."""
    model = fx.GraphModule(pooled, _Tracer(pooled, leaves).trace(pooled))
    for node in list(model.graph.nodes):
        if isinstance(module_of(model, node), IDLE):
            node.replace_all_uses_with(node.args[0])
            model.graph.erase_node(node)
    survey = _Survey(model)
    survey.run(probe)
    # What follows from the weights alone, such as a table of relative positions, is worked out once.
    for node, value in reversed(survey.constants.items()):
        if not node.users:
            model.graph.erase_node(node)
        elif node.op != "get_attr" and isinstance(value, Tensor):
            model.register_buffer(f"constant_{node.name}", value)
            node.op, node.target, node.args, node.kwargs = "get_attr", f"constant_{node.name}", (), {}
    return model, survey.shapes


def module_of(model: fx.GraphModule, node: fx.Node) -> Any:
    return model.get_submodule(str(node.target)) if node.op == "call_module" and len(node.args) == 1 else None


def is_spent(maps: Any, user: fx.Node) -> bool:
    """Whether these are a packed layer's maps that nothing reads after `user`, which may overwrite them."""
    packed = isinstance(maps, fx.Node) and str(maps.target).startswith("packed_")
    return packed and all(reader <= user for reader in maps.users)


def multiply_in_place(model: fx.GraphModule, shapes: dict[Any, Any]) -> None:
    """Gates and scales are limited by memory, of which this touches half as much."""
    for node in model.graph.find_nodes(op="call_function", target=operator.mul):
        if is_spent(node.args[0], node) and shapes[node.args[0]] == shapes[node]:
            node.target = Tensor.mul_


class _Tracer(fx.Tracer):
    def __init__(self, pooled: Pooled, leaves: tuple[type, ...]) -> None:
        super().__init__(autowrap_functions=tuple(get_notrace_functions()))
        self.pooled, self.leaves = pooled, (*get_notrace_modules(), *leaves, *IDLE)

    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return isinstance(m, self.leaves) or super().is_leaf_module(m, module_qualified_name)

    def call_module(self, m: nn.Module, forward: Any, args: Any, kwargs: Any) -> Any:
        output = super().call_module(m, forward, args, kwargs)
        # Hooks do not fire on a leaf while tracing, so its mean is taken here.
        name = self.path_of_module(m).removeprefix("model.")
        if name in self.pooled.stages and self.is_leaf_module(m, name):
            self.pooled.take(name, output)
        return output


class _Survey(fx.Interpreter):
    def __init__(self, model: fx.GraphModule) -> None:
        super().__init__(model)
        self.shapes: dict[Any, Any] = {}
        self.constants: dict[fx.Node, Any] = {}

    def run_node(self, n: fx.Node) -> Any:
        result = super().run_node(n)
        self.shapes[n] = result.shape if isinstance(result, Tensor) else None
        if n.op != "placeholder" and all(source in self.constants for source in n.all_input_nodes):
            self.constants[n] = result
        return result
