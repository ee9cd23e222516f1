"""A classifier that fails on request."""

import os
import sys
import time
from pathlib import Path

from fusebank.classifiers.knn import KNNClassifier
from fusebank.classifiers.registry import CLASSIFIERS


class Faulty(KNNClassifier):
    """Fails as `fault` says. With `once`, only until that file exists."""

    def __init__(self, fault="", once="", random_state=0):
        super().__init__(random_state=random_state)
        self.fault, self.once = fault, once

    def _fit(self, X, codes, groups):
        if not (self.once and Path(self.once).exists()):
            if self.once:
                Path(self.once).touch()
            if self.fault == "crash":
                os._exit(1)
            if self.fault == "hang":
                time.sleep(3600)
            raise {"refuse": ValueError("not for these rows"), "memory": MemoryError("none left")}[self.fault]
        super()._fit(X, codes, groups)


def dask_setup(worker):
    """Dask calls this in workers started with `--preload tests.flows.comparison.faulty`."""
    sys.modules["fusebank.classifiers.faulty"] = sys.modules[__name__]
    CLASSIFIERS["faulty"] = "faulty:Faulty"
