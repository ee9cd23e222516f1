from functools import partial

import pytest
import torch
from torch import nn

from fusebank.extractors.backbones.backbone import Backbone
from fusebank.extractors.backbones.cpu import onednn
from fusebank.extractors.backbones.cpu.layer_folding import Step, fold_layers
from fusebank.extractors.backbones.cpu.winograd import Winograd
from fusebank.extractors.backbones.network import Network
from fusebank.extractors.backbones.stages import Pooled
from fusebank.extractors.specs import BackboneSpec

pytestmark = pytest.mark.skipif(not onednn.available(torch.float32), reason="this torch has no oneDNN")


@pytest.mark.parametrize(
    "name",
    [
        "resnet18",
        'mobilenetv2_100(weights="random")',
        'vit_tiny_patch16_224(weights="random")',
        'coatnet_nano_rw_224(weights="random", size=64)',
    ],
)
def test_common_models_take_the_fused_path(name):
    network = Network(Backbone(BackboneSpec.parse(name)), "fp32", torch.device("cpu"))
    left = {
        type(network.module.get_submodule(n.target))
        for n in network.module.graph.nodes
        if n.op == "call_module"
    }
    assert not left & {nn.Conv2d, nn.Linear, nn.BatchNorm2d, nn.ReLU}


@pytest.mark.parametrize("side", [8, 9])
def test_the_quick_maximum_equals_torchs(side):
    maps = torch.randn(2, 3, side, side + 3)
    assert torch.equal(onednn.HalvingPool()(maps), torch.max_pool2d(maps, 3, 2, 1))


@pytest.mark.parametrize("shape", [(4, 32, 56, 56), (3, 40, 7, 30), (1, 33, 15, 421)])
@pytest.mark.parametrize(("activation", "adds"), [("none", False), ("relu", False), ("relu", True)])
@torch.no_grad()
def test_winograd_equals_the_plain_convolution_for_any_size_and_batch(shape, activation, adds):
    layer, maps = nn.Conv2d(shape[1], 67, 3, padding=1, bias=adds), torch.randn(shape)
    other = torch.randn(shape[0], 67, *shape[2:])
    quick = onednn.pack(torch.float32, (Step(layer, (activation, [], ""), adds), torch.Size((4, *shape[1:]))))
    assert isinstance(quick, Winograd)
    expected = layer(maps) + adds * other
    expected = expected.relu() if activation == "relu" else expected
    torch.testing.assert_close(quick(maps, other if adds else None), expected, rtol=0, atol=2e-5)


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(3, 4, 1), nn.Conv2d(4, 4, 1)
        self.table = nn.Parameter(torch.randn(4))

    def forward(self, pictures):
        maps = self.first(pictures)
        gated = maps * self.table.exp().view(-1, 1, 1)
        return (self.second(gated) * maps.sigmoid()).mean((2, 3))


@torch.no_grad()
def test_constants_are_worked_out_once_and_maps_still_needed_are_not_overwritten():
    pictures = torch.randn(2, 3, 8, 8)
    pooled = Pooled(Gated(), "stages", pictures).eval()
    quick = fold_layers(pooled, pictures, partial(onednn.pack, torch.float32))
    targets = [node.target for node in quick.graph.nodes]
    assert "exp" not in targets
    assert targets.count(torch.Tensor.mul_) == 1
    torch.testing.assert_close(quick(pictures), pooled(pictures))
