"""What the two examples share: where their weights come from, and what they print of a Gramian."""

from pathlib import Path
from typing import Any

import jacana as jc

Weights = dict[str, Any]


def model_file(model: str, name: str, folder: str | None = None) -> str:
    """A file in `folder`, or else from the model's repository at Hugging Face."""
    if folder is not None:
        return str(Path(folder) / name)
    try:
        from huggingface_hub import hf_hub_download
    except ImportError:
        raise OSError(f"install huggingface_hub to fetch {model}, or name a folder that has {name}") from None
    return str(hf_hub_download(model, name))


def load_weights(model: str, folder: str | None = None) -> Weights:
    """Variables by their names in PyTorch. Running statistics are not trained, and counters are left out."""
    return {
        name: jc.Variable(value, trainable="running_" not in name)
        for name, value in jc.load(model_file(model, "model.safetensors", folder)).items()
        if jc.isdtype(value.dtype, "real floating")
    }


def describe(gramian: Any) -> None:
    count = gramian.shape[0]
    lengths = jc.sqrt(jc.linalg.diagonal(gramian))
    cosines = gramian / lengths / lengths[:, None]
    first, second = divmod(jc.argmin(cosines).item(), count)
    shortest, longest = jc.min(lengths).item(), jc.max(lengths).item()
    print(f"The {count} gradients have lengths from {shortest:.3g} to {longest:.3g}.")
    print(f"{jc.sum(cosines < 0).item() // 2} of {count * (count - 1) // 2} pairs conflict.")
    print(f"Samples {first} and {second} agree least, with the cosine {jc.min(cosines).item():.3f}.")
