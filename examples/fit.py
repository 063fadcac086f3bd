"""Fits a cooling curve from Python. Run it with PYTHONPATH=build/python, or after `pip install .`."""

from pathlib import Path
from typing import Any

import jacana as jc


def residuals(parameters: Any, minutes: Any, temperature: Any) -> Any:
    room, excess, tau = parameters
    return room + excess * jc.exp(-minutes / tau) - temperature


data = jc.load_csv(Path(__file__).with_name("cooling.csv"))
fit = jc.least_squares(residuals, [15.0, 50.0, 10.0], args=(data["minutes"], data["temperature"]))
for name, value, error in zip(["room", "excess", "tau"], fit.x, fit.stderr, strict=True):
    print(f"{name} = {value:.2f} +- {error:.2f}")
