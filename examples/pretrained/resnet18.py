"""The Gramian of 32 per-sample gradients of ResNet-18, on weights that were trained on ImageNet.

    resnet18.py           fetches timm/resnet18.a1_in1k, which needs huggingface_hub
    resnet18.py FOLDER    reads FOLDER/model.safetensors

The images are noise, and the labels are arbitrary. Batch normalization uses its running statistics, so each
loss depends on its own image alone.
"""

import sys
from typing import Any

from common import Weights, describe, load_weights

import jacana as jc
from jacana import nn

MODEL = "timm/resnet18.a1_in1k"


def convolve(w: Weights, filters: str, norm: str, x: Any, stride: int = 1) -> Any:
    weight = w[f"{filters}.weight"]
    x = nn.conv2d(x, weight, stride=stride, padding=weight.shape[-1] // 2)
    return nn.batch_norm(
        x, *(w[f"{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
    )


def block(w: Weights, name: str, x: Any) -> Any:
    shrinks = f"{name}.downsample.0.weight" in w
    y = nn.relu(convolve(w, f"{name}.conv1", f"{name}.bn1", x, stride=2 if shrinks else 1))
    y = convolve(w, f"{name}.conv2", f"{name}.bn2", y)
    if shrinks:
        x = convolve(w, f"{name}.downsample.0", f"{name}.downsample.1", x, stride=2)
    return nn.relu(x + y)


def logits(w: Weights, images: Any) -> Any:
    """For normalized images of shape (batch, 3, height, width)."""
    x = nn.max_pool2d(nn.relu(convolve(w, "conv1", "bn1", images, stride=2)), 3, stride=2, padding=1)
    for stage in range(1, 5):
        x = block(w, f"layer{stage}.1", block(w, f"layer{stage}.0", x))
    return jc.mean(x, axis=(2, 3)) @ w["fc.weight"].T + w["fc.bias"]


def gramian(w: Weights, images: Any, labels: Any) -> Any:
    with jc.Tape() as tape:
        losses = nn.cross_entropy(logits(w, images), labels, reduction="none")
    return jc.jd.gramian(tape, losses)


def main(folder: str | None = None) -> None:
    image_key, label_key = jc.random.split(jc.random.key(0))
    images = jc.random.normal(image_key, (32, 3, 64, 64), jc.float32)
    describe(jc.jit(gramian)(load_weights(MODEL, folder), images, jc.random.integers(label_key, 32, 0, 1000)))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:2])
    except (ValueError, OSError) as error:
        sys.exit(f"resnet18: {error}")
