"""CPU time an image of each filter and of the texture view, beside resnet18's, at 224 px on one thread.

python -m benchmarks.filters DATA_FOLDER
"""

import argparse
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
import timm
import torch
from threadpoolctl import threadpool_limits

from benchmarks.copies import read
from fusebank.extractors.filters import FILTERS, make_filter
from fusebank.extractors.images.augment import augment_picture
from fusebank.extractors.texture import texture

IMAGES = 24
BATCH = 4


def milliseconds(work: Callable[[Any], object], items: Sequence[Any]) -> float:
    """An image, in the best of three rounds."""
    rounds = []
    for _ in range(3):
        start = time.process_time()
        for item in items:
            work(item)
        rounds.append(time.process_time() - start)
    return 1000 * min(rounds) / IMAGES


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args(argv).data
    paths = pd.read_csv(data / "lung.csv")["path"].sample(IMAGES, random_state=0)
    pictures = [cv2.resize(read(data / path), (224, 224)) for path in paths]
    cv2.setNumThreads(0)
    torch.set_num_threads(1)
    # The time does not depend on the weights. Permuting leaves the batches channels-last, the faster layout.
    model = timm.create_model("resnet18", num_classes=0).eval().to(memory_format=torch.channels_last)
    batches = (torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2) / 255).split(BATCH)
    parts = {name: make_filter(name) for name in FILTERS}
    others = {"texture": texture, "augmentation": lambda pixels: augment_picture(pixels, "id", 1)}
    with threadpool_limits(1), torch.inference_mode():
        network = milliseconds(model, batches)
        print(f"{'resnet18':14}{network:6.2f} ms")
        for name, part in (parts | others).items():
            cost = milliseconds(part, pictures)
            print(f"{name:14}{cost:6.2f} ms  {cost / network:4.0%} of resnet18")


if __name__ == "__main__":
    main()
