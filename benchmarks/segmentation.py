"""How well `segment` finds the nuclei of nuclei.csv. Its settings were chosen on the normal rows alone.

python -m benchmarks.segmentation DATA_FOLDER [--label normal] [--side 224]
"""

import argparse
import time
from pathlib import Path

import cv2
import pandas as pd

from benchmarks.copies import read
from fusebank.extractors.segmentation import mask_scores, segment


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--label", help="score only these rows")
    parser.add_argument("--side", type=int, help="resize pictures and masks to this many pixels first")
    options = parser.parse_args(argv)
    cv2.setNumThreads(0)
    scores = []
    for row in pd.read_csv(options.data / "nuclei.csv").to_dict("records"):
        if options.label in (None, row["label"]):
            pixels, mask = read(options.data / row["path"]), read(options.data / row["mask"])
            if options.side:
                pixels, mask = (cv2.resize(picture, (options.side,) * 2) for picture in (pixels, mask))
            start = time.process_time()
            found = segment(pixels)
            cost = 1000 * (time.process_time() - start)
            scores.append({"label": row["label"], **mask_scores(found, mask[..., 0] > 127), "cpu_ms": cost})
    by_label = pd.DataFrame(scores).groupby("label")
    print(by_label.mean().round(3).assign(images=by_label.size()).to_string())


if __name__ == "__main__":
    main()
