"""Stores outlive upgrades of fusebank, timm and torch, so the usual views' hashes and numbers are fixed here.

A changed hash would make every lab extract again. Changed numbers under the same hash would mix two kinds of
rows in one view. If a change is meant, raise `VIEW_RULES` or rename the pooling, and say so in the changelog.
"""

import numpy as np
import pytest
import torch

from fusebank.extractors.plans import Models
from fusebank.extractors.specs import BackboneSpec, ViewSpec

# The hash with pool="stages", the hash with pool="rich", and each rich block's mean magnitude for STRIPES.
# fmt: off
DEFAULTS = {
    "resnet18": (
        "5f6a428b48e55a9dcbbb37c6bb1ec7ad", "985b4fb185bbac9a063068bc16e18793",
        [1.67981, 1.40905, 2.81362, 2.70018, 3.17382, 2.81192, 2.72152, 2.69721, 2.54955, 1.8979, 2.48116,
         1.627503, 2.674713, 1.502547, 0.791398, 0.111085],
    ),
    "mobilenetv2_100": (
        "66a8400a9bd5c23c14c6dfcc23aa0509", "a49a44314e3b3fa205decf4dd31f0836",
        [1.30749, 14.88768, 9.03632, 11.49406, 1.58444, 4.76917, 7.8995, 7.45259, 3.50575, 5.467, 6.43258,
         3.94513, 4.10328, 0.845819, 9.549655, 4.299214, 2.612936, 1.504327, 0.110764],
    ),
    "resnet50": (
        "9d5c413225c5925c83bc34eab098aff6", "1832f3fd4f31b0b0cfc27480c67849b7",
        [3.42798, 1.65637, 3.76827, 3.03753, 1.8749, 12.99542, 12.23256, 5.62709, 14.21537, 9.23293, 5.42346,
         3.387655, 0.912563, 1.601198, 0.911118, 0.042594],
    ),
}
# fmt: on
PLACES = np.indices((224, 224, 3))
STRIPES = ((PLACES.prod(0) * 7 + PLACES.sum(0)) % 256).astype(np.uint8)


@pytest.mark.parametrize("name", DEFAULTS)
def test_a_default_view_keeps_its_hashes_and_its_numbers(name):
    plain_hash, rich_hash, magnitudes = DEFAULTS[name]
    models = Models()
    (plain,), (rich,) = models.plans([ViewSpec(BackboneSpec(name, pool=pool)) for pool in ("stages", "rich")])
    assert (plain.hash, rich.hash) == (plain_hash, rich_hash)
    row = models.network(rich, torch.device("cpu"))(STRIPES[None])[0]
    blocks = np.split(row, np.cumsum(rich.identity.blocks)[:-1])
    assert [np.abs(block).mean() for block in blocks] == pytest.approx(magnitudes, rel=1e-4)


def test_texture_and_views_with_options_keep_their_hashes():
    small = BackboneSpec.parse('resnet18(size=64, pool="stages")')
    specs = [ViewSpec(BackboneSpec.parse("texture")), ViewSpec(small, ("macenko",), "bf16", "pad", None, 4)]
    assert [own.hash for (own,) in Models().plans(specs)] == [
        "ad6a419cf071c02674a4ba69dd66a8fc",
        "21ad7beb0a94f6bc3a89b6ab6420ef20",
    ]
