import math
from copy import deepcopy

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

from fusebank.core.errors import InputError
from fusebank.extractors.pretraining import distort, nt_xent, pretrain_encoder

SIDE = 16
SETTINGS = {"mean": (0.5,) * 3, "std": (0.25,) * 3, "size": SIDE, "batch_size": 32, "device": "cpu"}


def small_encoder():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        stages = [
            nn.Sequential(
                nn.Conv2d(inputs, outputs, 3, stride=2, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()
            )
            for inputs, outputs in [(3, 16), (16, 16), (16, 16)]
        ]
    return nn.Sequential(*stages, nn.AdaptiveAvgPool2d(1), nn.Flatten()).eval()


def cells(count):
    """Round, long and ring-shaped nuclei of one area, under stain and light that say nothing of the class."""
    random = np.random.default_rng(0)
    kinds = np.arange(count) % 3
    down, across = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]
    pictures = []
    for kind in kinds:
        turned = (across + 1j * down - complex(*random.uniform(-0.2, 0.2, 2))) * 1j ** random.uniform(0, 4)
        stretch = 2 if kind == 1 else 1
        radius = np.hypot(turned.real / stretch, turned.imag * stretch)
        dye = 0.2 + ((radius > 0.35) & (radius < 0.53) if kind == 2 else radius < 0.4)
        density = dye[..., None] * np.exp(random.uniform(-0.4, 0.4) + random.uniform(-0.2, 0.2, 3))
        pictures.append(255 * np.exp(-density) * random.uniform(0.7, 1.2))
    return np.array(pictures).astype(np.uint8), kinds


def test_nt_xent_matches_a_case_worked_by_hand():
    # Picture one's views both point east. Picture two's point north and west. Lengths do not count.
    first, second = torch.tensor([[2.0, 0], [0, 3]]), torch.tensor([[1.0, 0], [-5, 0]])
    east = -math.log(math.e**2 / (math.e**2 + 1 + math.e**-2))
    north = -math.log(1 / 3)
    west = -math.log(1 / (1 + 2 * math.e**-2))
    assert nt_xent(first, second, temperature=0.5).item() == pytest.approx((2 * east + north + west) / 4)


def test_each_picture_gets_a_distortion_of_its_own():
    picture = torch.tensor(cells(1)[0]).permute(0, 3, 1, 2) / 255
    views = distort(picture.expand(20, -1, -1, -1), 12, torch.Generator().manual_seed(0))
    assert views.shape == (20, 3, 12, 12) and views.min() >= 0 and views.max() <= 1
    assert torch.pdist(views.flatten(1)).min() > 0.1


def test_brief_pretraining_beats_the_random_start():
    images, kinds = cells(240)
    inputs = (torch.tensor(images).permute(0, 3, 1, 2) / 255 - 0.5) / 0.25

    @torch.no_grad()
    def probe(encoder):
        model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        return cross_val_score(model, encoder(inputs).numpy(), kinds).mean()

    encoder, epochs = small_encoder(), []
    start = deepcopy(encoder)
    curves = pretrain_encoder(encoder, images, epochs=25, seed=0, advance=epochs.append, **SETTINGS)
    # The start gets its batch norms' statistics too, or they alone could make the gain.
    for _ in range(50):
        start.train()(inputs)
    assert probe(encoder) > probe(start.eval()) + 0.1
    assert curves["training"][-1] < curves["training"][0] and sum(epochs) == 25


def test_same_seed_gives_the_same_weights_from_an_array_or_a_memory_map(tmp_path):
    images = cells(33)[0]
    np.save(tmp_path / "images.npy", images)

    def weights(source, seed):
        encoder = small_encoder()
        pretrain_encoder(encoder, source, epochs=2, seed=seed, **SETTINGS)
        assert not encoder.training and all(value.is_contiguous() for value in encoder.state_dict().values())
        return nn.utils.parameters_to_vector(encoder.parameters())

    assert torch.equal(weights(images, 0), weights(np.load(tmp_path / "images.npy", mmap_mode="r"), 0))
    assert not torch.equal(weights(images, 0), weights(images, 1))


def test_one_picture_is_refused():
    with pytest.raises(InputError, match="two or more"):
        pretrain_encoder(small_encoder(), cells(1)[0], epochs=1, seed=0, **SETTINGS)
