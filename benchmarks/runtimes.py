"""One backbone at a time against torch.compile and ONNX Runtime: CPU seconds on one thread, in fp32.

Each peer gets its better batch size, and computes only the final output. It needs a C++ compiler.
"""

import argparse
import os
import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch

from benchmarks.commands import scratch
from fusebank.extractors.backbones.backbone import Backbone
from fusebank.extractors.backbones.devices import keep_freed_memory
from fusebank.extractors.backbones.loading import build_model
from fusebank.extractors.backbones.network import Network
from fusebank.extractors.specs import BackboneSpec

BACKBONES = ("resnet50", "coatnet_nano_rw_224", "vit_small_patch14_dinov2(size=224)")
BATCHES = (1, 4)


def milliseconds(run: Callable[[], object], images: int) -> float:
    times = []
    for _ in range(2 + 24 // images):
        started = time.process_time()
        run()
        times.append(time.process_time() - started)
    return 1000 * float(np.median(times[2:])) / images


def main(argv: Sequence[str] | None = None) -> None:
    # It reports to its makers unless this is set before it loads.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backbones", nargs="*", default=BACKBONES)
    torch.set_num_threads(1)
    keep_freed_memory()  # The peers gain from it too.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    for name in parser.parse_args(argv).backbones:
        spec, compiled, exported = BackboneSpec.parse(name), [], []
        model = build_model(spec)
        with scratch() as folder, torch.no_grad():
            for batch in BATCHES:
                pictures = torch.randn(batch, 3, *model.size)
                torch.onnx.export(
                    model.module, (pictures,), folder / "model.onnx", input_names=["x"], verbose=False
                )
                session = onnxruntime.InferenceSession(folder / "model.onnx", options)
                exported.append(milliseconds(partial(session.run, None, {"x": pictures.numpy()}), batch))
            for batch in BATCHES:
                pictures = torch.randn(batch, *model.size, 3).permute(0, 3, 1, 2)
                module = model.module.to(memory_format=torch.channels_last)
                with torch._inductor.config.patch(freezing=True):
                    compiled.append(
                        milliseconds(partial(torch.compile(module, dynamic=False), pictures), batch)
                    )
                torch.compiler.reset()
            network = Network(Backbone(spec), "fp32", torch.device("cpu"))
            pixels = np.random.default_rng(0).integers(0, 256, (network.batch, *model.size, 3), np.uint8)
            ours = milliseconds(partial(network, pixels), network.batch)
        print(
            f"{name}: fusebank {ours:.1f} ms, torch.compile {min(compiled):.1f} ms, ONNX Runtime "
            f"{min(exported):.1f} ms; {min(*compiled, *exported) / ours:.2f}× the better peer's speed"
        )


if __name__ == "__main__":
    main()
