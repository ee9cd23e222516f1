from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA
from sklearn.metrics import log_loss
from torch import nn

from fusebank.classifiers.registry import make_classifier
from fusebank.core.errors import InputError
from fusebank.core.neural import fitting
from fusebank.core.neural.layers import Dense, Dropout
from fusebank.core.neural.projection import project, projection, sampling_note
from fusebank.core.neural.training import Schedule, best_epochs, train
from fusebank.fusion.registry import make_fusion

NEURAL = ["sae", "canfis", "bitcn", "nfe-autoint"]


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def make(text, seed=0):
    if text.startswith("nfe"):
        return make_fusion(text, widths=None, seed=seed)
    return make_classifier(text, seed=seed)


def two_classes(rows=60, columns=8):
    y = np.arange(rows) % 2
    return np.random.default_rng(0).normal(size=(rows, columns)) + y[:, None], y


class Recorder(nn.Module):
    """Takes row numbers as its input, and notes those that it sees in each mode."""

    def __init__(self):
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(2))
        self.seen = []

    def forward(self, numbers):
        self.seen.append((self.training, numbers[:, 0].long().tolist(), self.logits.tolist()))
        return self.logits.expand(len(numbers), 2)


def test_loop_reaches_the_least_squares_solution():
    X, y = two_classes()
    inputs, targets = torch.tensor(X).float(), torch.tensor(y).float()
    line = Dense(8, 1, seeded())

    def loss(rows):
        return (line(inputs[rows])[:, 0] - targets[rows]).square().mean()

    train(line, loss, np.arange(60), Schedule(300, 60, 0.05, anneal=True), seeded())
    expected = np.linalg.lstsq(np.c_[X, np.ones(60)], y)[0]
    assert [*line.weight[0].tolist(), line.bias.item()] == pytest.approx(expected, abs=1e-3)


def test_training_stops_eight_epochs_after_the_last_real_gain():
    losses = iter([1.0, 0.8, 0.9, 0.5, 0.4999, *[0.6] * 50])
    network = Recorder()
    curves = train(
        network,
        lambda rows: network.logits.sum(),
        np.arange(20),
        Schedule(50, 2, 0.1),
        seeded(),
        validate=lambda: next(losses),
    )
    assert best_epochs(curves["validation"]) == 4
    assert len(curves["training"]) == len(curves["validation"]) == 12


def test_diverged_training_is_an_error():
    network = Recorder()
    with pytest.raises(InputError, match="lower learning rate"):
        train(network, lambda rows: network.logits.log().sum(), np.arange(4), Schedule(3, 2, 0.1), seeded())


def test_search_holds_whole_groups_out_and_then_all_rows_train_from_the_start():
    groups = np.random.default_rng(0).permutation(np.arange(120) // 4)
    network = Recorder()
    schedule = Schedule(3, 200, 0.1)
    fitting.train_on_labels(network, torch.arange(120.0)[:, None], groups % 2, groups, schedule, seeded())
    (_, kept, _), (training, held, _) = network.seen[:2]
    assert not training and len(held) == 24
    assert sorted(kept + held) == list(range(120))
    assert not set(groups[kept]) & set(groups[held])
    training, rows, logits = network.seen[6]
    assert training and sorted(rows) == list(range(120)) and logits == [0, 0]


def test_loss_weighs_classes_equally(monkeypatch):
    monkeypatch.setattr(fitting, "LABEL_SMOOTHING", 0)
    logits, codes = torch.randn(10, 2, generator=seeded()), np.array([0] * 8 + [1] * 2)
    loss = fitting.label_loss(nn.Identity(), logits, codes, np.arange(10))(np.arange(10))
    expected = log_loss(codes, logits.double().softmax(dim=1), sample_weight=[1] * 8 + [4] * 2)
    assert loss.item() == pytest.approx(expected, rel=1e-5)


def test_dropout_drops_its_share_of_whole_channels_and_keeps_the_mean():
    dropped = Dropout(0.25, seeded())(torch.ones(200, 3, 100))
    assert (dropped == 0).float().mean().item() == pytest.approx(0.25, abs=0.02)
    assert dropped.mean().item() == pytest.approx(1, abs=0.02)
    assert torch.equal(dropped[:, 0], dropped[:, 2])


@pytest.mark.parametrize("shape", [(30, 80), (200, 20)])
def test_projection_is_principal_components_with_unit_mean_variance(shape):
    X = (np.random.default_rng(0).normal(size=shape) * np.linspace(1, 5, shape[1]) + 7).astype(np.float32)
    expected = PCA(5, svd_solver="full").fit_transform(X.astype(float))
    expected /= np.sqrt(expected.var(axis=0).mean())
    assert np.abs(project(X, *projection(X, 5, 0))) == pytest.approx(np.abs(expected), abs=1e-3)


def test_projection_from_a_sample_of_many_rows_keeps_their_variance():
    random = np.random.default_rng(0)
    X = (random.normal(size=(5000, 3)) @ random.normal(size=(3, 12))).astype(np.float32)
    inputs = project(X, *projection(X, 6, 0))
    assert inputs.shape == (5000, 3)
    assert inputs.var(axis=0).mean() == pytest.approx(1, abs=0.1)
    assert "2,048" in sampling_note(X, 6)
    assert sampling_note(X, 12) is sampling_note(X[:2048], 6) is None


@pytest.mark.parametrize("name", NEURAL)
def test_fits_in_threads_neither_use_nor_move_the_global_generators(name):
    X, y = two_classes()

    def weights(seed):
        fitted = make(f"{name}(epochs=3)", seed).fit(X, y)
        return np.concatenate([value.ravel() for value in fitted.weights_.values()])

    alone = weights(0)
    with torch.random.fork_rng(devices=[]):
        before = torch.manual_seed(123).get_state(), np.random.get_state()[1].tolist()
        with ThreadPoolExecutor(3) as pool:
            first, other, second = pool.map(weights, [0, 1, 0])
        assert torch.equal(torch.get_rng_state(), before[0])
        assert np.random.get_state()[1].tolist() == before[1]
    assert np.array_equal(alone, first) and np.array_equal(alone, second)
    assert not np.array_equal(alone, other)


@pytest.mark.parametrize("name", NEURAL)
def test_curves_fall_and_have_a_value_for_each_epoch(name):
    curves = make(f"{name}(epochs=12)").fit(*two_classes(100)).curves_
    assert len(curves["training"]) == len(curves["validation"]) > 8
    assert curves["training"][-1] < curves["training"][0]
    assert min(curves["validation"]) < curves["validation"][0]


@pytest.mark.parametrize("name", NEURAL)
def test_constant_rows_with_no_group_to_spare_train_without_validation(name):
    y = np.arange(6) % 2
    fitted = make(f"{name}(epochs=2, components=4)").fit(np.ones((6, 9)), y, groups=y)
    assert len(fitted.curves_["training"]) == 2 and fitted.curves_["validation"] == []
    assert all(np.isfinite(value).all() for value in fitted.weights_.values())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sae(hidden=64)", "layer widths"),
        ("sae(sparsity=1)", "sparsity"),
        ("sae(epochs=0)", "epochs"),
        ("canfis(membership='gauss')", "'bell' or 'gaussian'"),
        ("canfis(dropout=1)", "dropout"),
        ("bitcn(token_width=3)", "no whole number of tokens"),
        ("bitcn(batch_size=1)", "batch_size"),
        ("nfe-autoint(parts='all')", "'nfe' or 'autoint'"),
        ("nfe-autoint(heads=0)", "heads"),
    ],
)
def test_bad_option_is_named(text, message):
    with pytest.raises(InputError, match=message):
        make(text).fit(*two_classes())
