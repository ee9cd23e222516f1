"""scikit-learn transformers over several views: `from fusebank.fusion import CCA`."""

from .registry import DEFAULT_FUSIONS, FUSIONS, fusion_class, make_fusion

__all__ = ["DEFAULT_FUSIONS", "FUSIONS", "make_fusion"]
__getattr__ = fusion_class
