"""What bf16 does to balanced accuracy, on the same repeated folds.

python -m benchmarks.precision DATA --group-pattern REGEX
"""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from benchmarks import stock
from benchmarks.commands import scratch
from fusebank.flows import run


def main(argv: Sequence[str] | None = None) -> None:
    arguments, scores = stock.data_parser(__doc__).parse_args(argv), {}
    for precision in ("fp32", "bf16"):
        with scratch() as folder:
            _, comparison = run(
                arguments.data,
                name=f"{Path(arguments.data).stem}-{precision}",
                store=arguments.store,
                group_pattern=arguments.group_pattern,
                precision=precision,
                fusions=["concat", "stack"],
                classifiers=["svm", "lda", "logistic"],
                repeats=3,
                out=folder / "results",
                track=False,
            )
        assert comparison
        board = comparison.leaderboard
        scores[precision] = 100 * board["balanced_accuracy"].set_axis(
            board["candidate"].str.replace("+bf16", "")
        )
    table = pd.DataFrame(scores)
    gaps = table["bf16"] - table["fp32"]
    print(
        f"{len(table)} candidates: {table['fp32'].mean():.1f} in fp32 and {table['bf16'].mean():.1f} in "
        "bf16, "
        f"{gaps.mean():+.2f} on average, from {gaps.min():+.1f} to {gaps.max():+.1f}"
    )


if __name__ == "__main__":
    main()
