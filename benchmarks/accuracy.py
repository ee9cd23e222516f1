"""Balanced accuracy with default settings against the usual method, on the same folds.

    python -m benchmarks.accuracy DATA --group-pattern REGEX

The usual method joins the last layers, standardises them, and trains scikit-learn's class-balanced SVC.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score

from benchmarks import stock
from benchmarks.commands import scratch
from fusebank.flows import compare
from fusebank.store import Features


def usual_score(features: Features, folds: pd.DataFrame) -> float:
    last = {name: matrix[:, -features.blocks[name][-1] :] for name, matrix in features.views.items()}
    truth, predicted = [], []
    for fold in folds["fold"].unique():
        split = stock.split_of(replace(features, views=last), folds, fold).standardised()
        truth.append(split.truth)
        predicted.append(stock.classified(stock.CLASSIFIERS["svm"](), split.train, split.test, split.labels))
    return balanced_accuracy_score(np.concatenate(truth), np.concatenate(predicted))


def main(argv: Sequence[str] | None = None) -> None:
    parser = stock.data_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="fold seeds to average")
    arguments = parser.parse_args(argv)
    features, usual, boards = stock.loaded(arguments), [], []
    with scratch() as folder:
        for seed in range(arguments.seeds):
            result = compare(
                features.dataset.name, store=arguments.store, seed=seed, out=folder / str(seed), track=False
            )
            boards.append(result.leaderboard)
            usual.append(usual_score(features, stock.folds_of(result.out)))

    board = pd.concat(boards)
    board["set"] = board["fusion"].where(board["fusion"] != "none", board["views"])
    table = 100 * board.pivot_table("balanced_accuracy", index="set", columns="classifier")
    ours, baseline = table.loc["concat", "svm"], 100 * np.mean(usual)
    best, behind = table.stack().idxmax(), table.loc["concat"].max() - table.max(axis=1)
    fused = behind[board.loc[board["fusion"] != "none", "set"].unique()]
    print(table.round(1).to_string())
    print(f"concat with svm {ours:.1f}, the usual method {baseline:.1f}: {ours - baseline:+.1f} points")
    print(f"Best candidate: {' with '.join(best)}, {table.loc[best]:.1f}, with no correction for choosing it")
    print(f"Furthest behind concat's best: {fused.idxmax()}, by {fused.max():.1f} points")


if __name__ == "__main__":
    main()
