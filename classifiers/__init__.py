"""scikit-learn classifiers: `from fusebank.classifiers import SVMClassifier`."""

from .registry import CLASSIFIERS, DEFAULT_CLASSIFIERS, classifier_class, make_classifier

__all__ = ["CLASSIFIERS", "DEFAULT_CLASSIFIERS", "make_classifier"]
__getattr__ = classifier_class
