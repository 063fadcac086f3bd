"""Trains a network on several tasks in mixed precision, under UPGrad and the mean, and plots the losses.

    multitask.py                          on generated data
    multitask.py data.csv target ...      predicts the named columns from the other numeric ones

It writes multitask.svg into the current folder.
"""

import math
import sys
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import jacana as jc

STEPS, BATCH, HIDDEN = 400, 128, 32
COLOURS = {"UPGrad": "#0072b2", "Mean": "#d55e00"}
Curves = dict[str, list[list[float]]]  # For each aggregator and task, the loss at each step.


def generated_data() -> tuple[Any, Any, list[str]]:
    """Three tasks, the first of them much larger than the others."""
    x = jc.random.normal(jc.random.key(0), (2000, 8))
    y = jc.stack([8 * jc.sin(2 * x[:, 0]) * x[:, 1], x[:, 2] * x[:, 3], jc.abs(x[:, 4]) - x[:, 5]], axis=1)
    return x, y, ["loud", "product", "kink"]


def csv_data(path: str, targets: list[str]) -> tuple[Any, Any, list[str]]:
    """Whole rows only, with every column brought to mean 0 and variance 1."""
    inputs = [values for name, values in jc.load_csv(path).items() if name not in targets]
    outputs = jc.load_csv(path, columns=targets)
    if not inputs or not outputs:
        raise ValueError(f"{path}: name at least one target column, and leave at least one as an input.")
    table = jc.stack([*inputs, *outputs.values()], axis=1)
    table = table[jc.all(jc.isfinite(table), axis=1)]
    if table.shape[0] == 0:
        raise ValueError(f"{path}: every row has an empty cell. Fill or remove a column.")
    table = jc.nn.layer_norm(table, eps=1e-30, axis=0)
    return table[:, : len(inputs)], table[:, len(inputs) :], list(outputs)


def show_progress(label: str, done: int) -> None:
    if sys.stdout.isatty() or done == STEPS:
        bar = "#" * (30 * done // STEPS)
        print(f"\r{label:8}[{bar:30}] {done}/{STEPS}", end="\n" if done == STEPS else "", flush=True)


def train(label: str, x: Any, y: Any) -> list[list[float]]:
    widths = [x.shape[1], HIDDEN, HIDDEN, y.shape[1]]
    weights, biases = [], []
    for key, m, n in zip(jc.random.split(jc.random.key(1), 3), widths, widths[1:], strict=False):
        weights.append(jc.Variable(jc.random.normal(key, (m, n)) / math.sqrt(m), jc.float32, autocast=True))
        biases.append(jc.Variable(jc.zeros(n), jc.float32, autocast=True))
    params = weights + biases
    aggregator = getattr(jc.jd, label)()
    optimizer, scale = jc.optim.Adam(params, lr=0.02), jc.optim.LossScale()

    def losses_on(inputs: Any, targets: Any) -> Any:
        h = jc.astype(inputs, weights[0].dtype)
        for weight, bias in zip(weights[:-1], biases, strict=False):
            h = jc.tanh(h @ weight + bias)
        return jc.mean(jc.square(h @ weights[-1] + biases[-1] - jc.astype(targets, jc.float32)), axis=0)

    def step(key: Any) -> Any:
        rows = jc.random.integers(key, BATCH, 0, x.shape[0])
        optimizer.zero_grad()
        with jc.autocast(jc.float16), jc.Tape() as tape:
            scaled = scale.scale(losses_on(x[rows], y[rows]))
        jc.jd.backward(tape, scaled)
        scale.unscale(params)  # before aggregating, which is not linear
        jc.jd.jac_to_grad(params, aggregator)
        scale.step(optimizer)
        optimizer.lr = optimizer.lr * 0.995
        return losses_on(x[:2000], y[:2000])

    compiled, history = jc.jit(step), []
    for key in jc.random.split(jc.random.key(2), STEPS):
        history.append(compiled(key))
        show_progress(label, len(history))
    curves: list[list[float]] = jc.stack(history, axis=1).tolist()
    return curves


def text(x: float, y: float, words: str, style: str = "") -> str:
    # XML has no way to write a control character.
    printable = "".join(letter if letter.isprintable() else " " for letter in words)
    return f'<text x="{x}" y="{y}" {style}>{escape(printable)}</text>'


def panel(task: int, name: str, curves: Curves) -> str:
    """One task's losses, on a logarithmic scale."""
    logs = {label: [math.log(max(loss, 1e-30)) for loss in tasks[task]] for label, tasks in curves.items()}
    low, high = min(map(min, logs.values())), max(map(max, logs.values())) + 1e-6
    parts = [
        '<rect x="60" y="30" width="400" height="120" fill="none" stroke="#999"/>',
        text(60, 22, name, 'font-weight="bold"'),
        text(55, 40, f"{math.exp(high):.3g}", 'text-anchor="end"'),
        text(55, 150, f"{math.exp(low):.3g}", 'text-anchor="end"'),
        text(460, 165, f"step {STEPS}", 'text-anchor="end"'),
    ]
    for row, (label, values) in enumerate(logs.items()):
        heights = (150 - 120 * (value - low) / (high - low) for value in values)
        points = " ".join(
            f"{60 + 400 * i / (STEPS - 1):.1f},{height:.1f}" for i, height in enumerate(heights)
        )
        parts.append(f'<polyline points="{points}" fill="none" stroke="{COLOURS[label]}"/>')
        parts.append(text(470, 45 + 18 * row, label, f'fill="{COLOURS[label]}"'))
    return f'<g transform="translate(0,{170 * task})">{"".join(parts)}</g>\n'


def main(arguments: list[str]) -> None:
    x, y, names = csv_data(arguments[0], arguments[1:]) if arguments else generated_data()
    curves = {label: train(label, x, y) for label in COLOURS}
    for task, name in enumerate(names):
        print(f"{name}:", ", ".join(f"{label} {tasks[task][-1]:.3g}" for label, tasks in curves.items()))
    Path("multitask.svg").write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="540" height="{170 * len(names)}" '
        'font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="white"/>\n'
        f"{''.join(panel(task, name, curves) for task, name in enumerate(names))}</svg>\n",
        encoding="utf-8",
    )
    print("Wrote multitask.svg")


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except (ValueError, OSError) as error:
        sys.exit(f"multitask: {error}")
