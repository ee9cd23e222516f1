"""Datasets and views on disk or in a bucket, the folders and manifests they come from, and exchange files."""

from typing import TYPE_CHECKING

from ..core.methods import lazy_exports

if TYPE_CHECKING:
    from .dataset import Dataset, Features
    from .feature_store import FeatureStore

__all__ = ["Dataset", "FeatureStore", "Features"]
__getattr__ = lazy_exports(__name__, ["dataset:Dataset", "dataset:Features", "feature_store:FeatureStore"])
