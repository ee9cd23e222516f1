import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression

from fusebank.fusion.nfe_autoint import Interaction, NFEAutoInt


def test_interacting_layer_matches_the_attention_of_torch():
    generator = torch.Generator().manual_seed(0)
    layer, fields = Interaction(12, 3, generator), 3 * torch.randn(4, 5, 12, generator=generator)
    attention = torch.nn.MultiheadAttention(12, 3, bias=False, batch_first=True)
    attention.load_state_dict({"in_proj_weight": layer.weight[:36], "out_proj.weight": torch.eye(12)})
    expected = (attention(fields, fields, fields)[0] + fields @ layer.weight[36:].T).relu()
    torch.testing.assert_close(layer(fields), expected)


@pytest.mark.parametrize("widths", [None, [2, 2]])
@pytest.mark.parametrize(("parts", "columns"), [("nfe", 128), ("autoint", 32), ("both", 160)])
def test_features_expose_an_interaction_that_a_line_cannot_see(parts, columns, widths):
    X = np.random.default_rng(0).normal(size=(400, 4))
    y = X[:, 0] * X[:, 3] > 0
    fused = NFEAutoInt(widths, parts, epochs=15).fit(X[:300], y[:300]).transform(X)
    assert fused.shape == (400, columns)
    assert LogisticRegression().fit(fused[:300], y[:300]).score(fused[300:], y[300:]) > 0.85
    assert LogisticRegression().fit(X[:300], y[:300]).score(X[300:], y[300:]) < 0.7


def test_without_attention_the_layers_are_those_of_the_paper():
    X = np.random.default_rng(0).normal(size=(20, 512))
    fitted = NFEAutoInt(layers=0, components=0, epochs=1).fit(X, np.arange(20) % 2)
    shapes = [value.shape for name, value in fitted.weights_.items() if "parts" in name and value.ndim == 2]
    assert shapes == [(256, 512), (128, 256), (128, 512), (64, 128), (32, 64)]
