"""Picks the jobs of a benchmark, and runs each where no earlier one has left anything."""

import multiprocessing
import sys
from collections.abc import Callable, Collection
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")


def picked(names: Collection[str], picks: list[str]) -> list[str]:
    """The names that contain a pick, or all if there is none."""
    for pick in picks:
        if not any(pick in name for name in names):
            sys.exit(f"No name contains {pick!r}. They are: {'; '.join(names)}")
    return [name for name in names if not picks or any(pick in name for pick in picks)]


def in_own_process(f: Callable[..., Result], *arguments: object) -> Result:
    """Raises if the process dies."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(f, *arguments).result()
