"""The Gramian of 32 per-sample gradients of ResNet-18 and of all-MiniLM-L6-v2, beside PyTorch and TorchJD.

PyTorch takes `vmap` of `grad` and then J Jᵀ block by block. It runs as installed, and then tuned: glibc keeps
the memory that it frees, and convolutions use oneDNN only if that is faster. TorchJD uses its `autogram`
engine, tuned in the same way. Each runs in a process of its own, so that its memory can be told apart. That
is the growth of the peak resident size after the weights are loaded. It needs Linux, and the packages in
requirements.txt.
"""

import argparse
import ctypes
import multiprocessing
import resource
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "examples" / "pretrained"))

Array = Any
Options = argparse.Namespace
Gramian = Callable[[], Array]
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # From malloc.h.


def batch(options: Options) -> tuple[Array, Array]:
    rng, count = np.random.default_rng(0), options.samples
    if options.model == "resnet18":
        images = rng.standard_normal((count, 3, options.size, options.size), np.float32)
        return images, rng.integers(1000, size=count)
    targets = rng.standard_normal((count, 384), np.float32)
    return rng.integers(1000, 30000, (count, options.size)), targets / np.linalg.norm(targets, axis=1)[
        :, None
    ]


def with_jacana(options: Options) -> Gramian:
    import minilm
    import resnet18
    from common import load_weights

    import jacana as jc

    jc.config.threads = options.threads
    example: Any = resnet18 if options.model == "resnet18" else minilm
    weights, arrays = load_weights(example.MODEL), [jc.asarray(array) for array in batch(options)]
    compiled = jc.jit(example.gramian)
    return lambda: compiled(weights, *arrays)


def torch_model(options: Options) -> tuple[Any, Callable[..., Array], list[Array]]:
    """The module, the losses for a function that runs it, and the batch."""
    import torch

    torch.set_num_threads(options.threads)
    if options.model == "resnet18":
        import timm

        model = timm.create_model("resnet18.a1_in1k", pretrained=True)

        def losses(run: Any, inputs: Array, targets: Array) -> Array:
            return torch.nn.functional.cross_entropy(run(inputs), targets, reduction="none")
    else:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        model = transformers.AutoModel.from_pretrained(
            "sentence-transformers/all-MiniLM-L6-v2", add_pooling_layer=False, attn_implementation="eager"
        )

        def losses(run: Any, inputs: Array, targets: Array) -> Array:
            # TorchJD needs the batch axis on the input of every module.
            positions = torch.arange(inputs.shape[1]).expand(inputs.shape)
            total = run(inputs, position_ids=positions).last_hidden_state.sum(1)
            return 1 - (torch.nn.functional.normalize(total) * targets).sum(1)

    return model.eval(), losses, [torch.asarray(array) for array in batch(options)]


def with_pytorch(options: Options) -> Gramian:
    from torch.func import functional_call, grad, vmap

    model, losses, arrays = torch_model(options)
    weights = {name: value.detach() for name, value in model.named_parameters()}

    def loss(w: Any, inputs: Array, target: Array) -> Array:
        return losses(lambda x, **rest: functional_call(model, w, x, rest), inputs[None], target[None])[0]

    def gramian() -> Array:
        blocks = vmap(grad(loss), in_dims=(None, 0, 0))(weights, *arrays).values()
        return sum(rows @ rows.T for rows in (block.flatten(1) for block in blocks))

    return gramian


def with_torchjd(options: Options) -> Gramian:
    import torch
    from torchjd.autogram import Engine

    model, losses, arrays = torch_model(options)

    class FrozenNorm(torch.nn.Module):  # type: ignore[misc]
        """The engine refuses BatchNorm2d, also where it uses its running statistics."""

        def __init__(self, norm: Any) -> None:
            super().__init__()
            self.weight, self.bias, self.statistics = (
                norm.weight,
                norm.bias,
                (norm.running_mean, norm.running_var),
            )

        def forward(self, x: Array) -> Array:
            return torch.nn.functional.batch_norm(x, *self.statistics, self.weight, self.bias)

    for name, module in list(model.named_modules()):
        if isinstance(module, torch.nn.BatchNorm2d):
            model.set_submodule(name, FrozenNorm(module))
        if isinstance(module, torch.nn.ReLU):
            module.inplace = False
    engine = Engine(model, batch_dim=0)
    return lambda: engine.compute_gramian(losses(model, *arrays))


# How each prepares its function, and whether it is tuned.
CONTENDERS = {
    "Jacana": (with_jacana, False),
    "PyTorch": (with_pytorch, False),
    "PyTorch-tuned": (with_pytorch, True),
    "TorchJD-tuned": (with_torchjd, True),
}


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def measure(name: str, options: Options) -> tuple[Array, float, float]:
    """The Gramian, the least time for it, and the megabytes that it took."""
    warnings.simplefilter("ignore")
    prepare, tuned = CONTENDERS[name]
    gramian, times = prepare(options), []
    clock = time.process_time if options.threads == 1 else time.perf_counter
    if tuned:
        # Freed memory is then used again without page faults.
        for parameter, value in (M_MMAP_MAX, 0), (M_TRIM_THRESHOLD, -1):
            ctypes.CDLL(None).mallopt(parameter, value)
    before = resident_megabytes()
    for repeat in range(options.repeats):
        if tuned:
            sys.modules["torch"].backends.mkldnn.enabled = repeat == options.repeats - 1
        start = clock()
        result = np.array(gramian().tolist())
        times.append(clock() - start)
    return result, min(times), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6 - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["resnet18", "minilm"])
    parser.add_argument(
        "--size", type=int, help="the side of an image (64), or the tokens of a sentence (16)"
    )
    parser.add_argument("--samples", type=int, default=32)
    parser.add_argument("--threads", type=int, default=1, help="with one, the times are CPU times")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peers", nargs="*", choices=list(CONTENDERS)[1:], default=list(CONTENDERS)[1:])
    options = parser.parse_args()
    options.size = options.size or (64 if options.model == "resnet18" else 16)

    print(f"{options.model}: {options.samples} samples of size {options.size}, {options.threads} thread(s)")
    results = []
    for name in ["Jacana", *options.peers]:
        with multiprocessing.get_context("spawn").Pool(1) as process:
            results.append(process.apply(measure, (name, options)))
        (ours, our_seconds, _), (gramian, seconds, megabytes) = results[0], results[-1]
        difference = np.abs(gramian - ours).max() / np.abs(ours).max()
        print(
            f"{name:14} {seconds:7.3f} s {megabytes:6.0f} MB   {seconds / our_seconds:5.2f} times "
            f"Jacana's time, and within {difference:.0e} of its result"
        )
        if not difference < 1e-2:
            sys.exit("The Gramians differ.")


if __name__ == "__main__":
    main()
