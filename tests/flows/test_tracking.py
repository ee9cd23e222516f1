import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fusebank.core.errors import InputError
from fusebank.flows import compare, extract, schedule
from fusebank.flows.tracking import connect_to_server, get_client
from fusebank.store import FeatureStore


def test_an_estimator_object_passes_through_prefect(tmp_path):
    labels = np.arange(40) % 2
    features = np.random.default_rng(0).normal(size=(40, 3)) + 10 * labels[:, None]
    FeatureStore(tmp_path / "store").add_features("d", {"a": features}, {"label": labels})
    mine = make_pipeline(StandardScaler(), GaussianNB())
    found = compare("d", classifiers=[mine], store=tmp_path / "store", out=tmp_path / "out", workers=1)
    best = found.summary["best"]
    assert (best["classifier"], best["balanced_accuracy"]) == ("Pipeline[StandardScaler, GaussianNB]", 1)


def test_a_schedule_refuses_an_object_that_its_runs_could_not_get(tmp_path):
    with pytest.raises(InputError, match="name it as module:Class"):
        schedule(tmp_path, every="1h", compare=True, classifiers=[GaussianNB()])


def test_an_error_that_quotes_a_row_reaches_the_user_and_not_prefect(tmp_path):
    (tmp_path / "cells.csv").write_text('path,label,name\na.png,normal,"Secret\n')
    with pytest.raises(InputError, match="Secret"):
        extract(tmp_path / "cells.csv", store=tmp_path / "store")
    with connect_to_server(), get_client(sync_client=True) as client:
        records = str([client.read_flow_runs(), client.read_logs()])
    assert "The data cannot be used" in records
    assert "Secret" not in records
