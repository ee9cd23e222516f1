"""All that touches pixels: decoding, filters, backbones, copies, pretraining and segmentation."""
