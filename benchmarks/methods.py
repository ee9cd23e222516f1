"""Each default fusion and classifier alone against its stock peer: CPU seconds a fold, and balanced accuracy.

    python -m benchmarks.methods DATA --group-pattern REGEX

No work is shared between methods. Fusions are scored by the same classifier, our `svm`, and classifiers get
the same rows, our `concat`. Our times include the tuning that most of the peers do without.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.metrics import balanced_accuracy_score

from benchmarks import stock
from fusebank.classifiers import DEFAULT_CLASSIFIERS, make_classifier
from fusebank.core.arrays import Labels, Matrix
from fusebank.core.numerics.splits import grouped_folds
from fusebank.core.registry import parse_method
from fusebank.fusion import DEFAULT_FUSIONS, make_fusion

METHODS = [name for name in (*DEFAULT_FUSIONS, *DEFAULT_CLASSIFIERS) if name not in ("dca", "lightgbm")]
"""No library has DCA, and ours is LightGBM itself."""
METHODS.insert(METHODS.index("knn") + 1, "knn(n_neighbors=5)")


def fused(name: str, split: stock.Split) -> tuple[Matrix, Matrix]:
    fusion = make_fusion(name, widths=split.blocks, seed=0)
    return fusion.fit_transform(split.train, split.labels, split.groups), fusion.transform(split.test)


def classified(name: str, train: Matrix, test: Matrix, split: stock.Split) -> Labels:
    return make_classifier(name, seed=0).fit(train, split.labels, split.groups).predict(test)


def both_sides(name: str, split: stock.Split) -> Iterator[tuple[Any, float]]:
    """Our predictions and seconds, then the peer's."""
    if name in stock.FUSIONS:
        make_fusion(name, widths=None, seed=0)  # Imports it, which is no part of its time.
        for work in (lambda: fused(name, split), lambda: stock.FUSIONS[name](split.standardised())):
            rows, seconds = stock.cpu_timed(work)
            yield classified("svm", *rows, split), seconds
    else:
        make_classifier(name, seed=0)
        rows = fused("concat", split)
        yield stock.cpu_timed(classified, name, *rows, split)
        yield stock.cpu_timed(
            stock.classified, stock.CLASSIFIERS[parse_method(name).name](), *rows, split.labels
        )


def main(argv: Sequence[str] | None = None) -> None:
    parser = stock.data_parser(__doc__)
    parser.add_argument("--method", action="append", choices=METHODS, help="default: all")
    parser.add_argument(
        "--folds", type=int, default=5, choices=range(1, 6), help="how many of 5 folds to run"
    )
    arguments = parser.parse_args(argv)
    features = stock.loaded(arguments)
    folds = features.rows[features.labels != ""]
    folds = folds.assign(fold=grouped_folds(folds["label"].to_numpy(str), folds["group"].to_numpy(str), 5, 0))
    splits = [stock.split_of(features, folds, fold) for fold in range(arguments.folds)]
    truth = np.concatenate([split.truth for split in splits])
    for name in arguments.method or METHODS:
        sides = list(zip(*(list(both_sides(name, split)) for split in splits), strict=True))
        ours, theirs = (np.mean([seconds for _, seconds in side]) for side in sides)
        scores = [
            balanced_accuracy_score(truth, np.concatenate([each for each, _ in side])) for side in sides
        ]
        print(
            f"{name:18} {ours:6.2f} s against {theirs:6.2f} s, {theirs / ours:5.1f}×; "
            f"balanced accuracy {scores[0]:.1%} against {scores[1]:.1%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
