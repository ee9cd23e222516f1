"""Does a brief run of SimCLR beat an encoder's random start? Both are probed on the same grouped folds.

python -m benchmarks.pretraining DATA [--group-pattern REGEX]

The encoder is pretrained once, on all the pictures and none of their labels.
"""

import argparse
import time
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path

import numpy as np
import timm
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from torch.optim.swa_utils import update_bn

from fusebank.core.numerics.splits import grouped_folds
from fusebank.core.settings.sources import SourceSettings
from fusebank.extractors.images.decode import decode, region, resize_picture
from fusebank.extractors.pretraining import pretrain_encoder
from fusebank.store.sources.read import list_source

PROBES = {
    "linear": LogisticRegression(class_weight="balanced", max_iter=2000),
    "svm": SVC(class_weight="balanced"),
}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder of class folders, or a manifest")
    parser.add_argument("--group-pattern")
    parser.add_argument("--encoder", default="test_resnet", help="timm architecture")
    parser.add_argument("--size", type=int, default=48)
    parser.add_argument("--epochs", type=int, default=60)
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args(argv)

    rows = list_source(SourceSettings(data=options.data, group_pattern=options.group_pattern)).rows
    rows = rows[rows["label"] != ""]
    labels = rows["label"].to_numpy(str)
    groups = rows["group"].where(rows["group"] != "", rows["path"]).to_numpy(str)
    folds = PredefinedSplit(grouped_folds(labels, groups, 5, options.seed))
    images = np.stack(
        [
            resize_picture(region(decode(Path(file).read_bytes()).image, box), (options.size,) * 2, "stretch")
            for file, box in zip(rows["file"], rows["box"], strict=True)
        ]
    )

    torch.manual_seed(options.seed)
    start = timm.create_model(options.encoder, pretrained=False, num_classes=0).eval()
    mean, std = start.pretrained_cfg["mean"], start.pretrained_cfg["std"]
    inputs = ((torch.tensor(images) / 255 - torch.tensor(mean)) / torch.tensor(std)).permute(0, 3, 1, 2)
    # Batch norms adapt to the pictures with no learning at all, so that gain is shown apart.
    adapted, trained = deepcopy(start), deepcopy(start)
    update_bn(inputs[torch.randperm(len(inputs))].tensor_split(len(inputs) // 256 + 1), adapted)
    settings = {key: getattr(options, key) for key in ("size", "epochs", "batch_size", "seed", "device")}
    started = time.process_time()
    losses = pretrain_encoder(trained, images, mean=mean, std=std, **settings)["training"]
    print(
        f"{options.encoder} on {len(images):,} pictures of {options.size} px: {options.epochs} epochs in "
        f"{time.process_time() - started:.0f} CPU s, NT-Xent {losses[0]:.2f} to {losses[-1]:.2f}"
    )

    print(f"{'balanced accuracy':<30}" + "".join(f"{name:>8}" for name in PROBES))
    for name, encoder in {"random start": start, "batch norms adapted": adapted, "SimCLR": trained}.items():
        with torch.no_grad():
            features = torch.cat([encoder(batch) for batch in inputs.split(256)]).numpy()
        line = f"{name:<30}"
        for probe in PROBES.values():
            predicted = cross_val_predict(make_pipeline(StandardScaler(), probe), features, labels, cv=folds)
            line += f"{100 * balanced_accuracy_score(labels, predicted):>8.1f}"
        print(line)


if __name__ == "__main__":
    main()
