"""Writes fitted polynomials and split constants as a C++ header, for float32 and float64."""

import textwrap
from pathlib import Path

import mpmath as mp
from minimax import Function, minimax, minimax_ratio, rounded

PRECISIONS = {"f32": 24, "f64": 53}
LINE_WIDTH = 110
Interval = tuple[mp.mpf, mp.mpf]

FOLDER = Path(__file__).resolve().parents[3] / "kernels/math/coefficients"


def hexadecimal(value: mp.mpf) -> str:
    digits, exponent = float(value).hex().split("p")
    return f"{digits.rstrip('0').rstrip('.')}p{exponent}"


def wrap(text: str, first: str, later: str) -> list[str]:
    return textwrap.wrap(
        text, LINE_WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False
    )


def with_errors(name: str, meaning: str, errors: list[mp.mpf]) -> str:
    sizes = [
        f"{float(error * 2**bits):.2f} * 2^-{bits}"
        for error, bits in zip(errors, PRECISIONS.values(), strict=True)
    ]
    print(f"{name}: {', '.join(sizes)}")
    return f"{meaning} Error: {' and '.join(sizes)}."


class Header:
    """The header in kernels/math/coefficients that has the name of `script`."""

    def __init__(self, script: str) -> None:
        self.script = Path(script)
        self.lines: list[str] = []

    def comment(self, text: str) -> None:
        self.lines += ["", *wrap(text, "/// ", "/// ")]

    def array(self, element_type: str, name: str, entries: list[str]) -> None:
        self.lines.append(f"inline constexpr std::array<{element_type}, {len(entries)}> {name} = {{")
        self.lines += wrap(", ".join(entries) + "};", "    ", "    ")

    def numbers(self, name: str, meaning: str, lists: list[list[mp.mpf]]) -> None:
        """One list of numbers for each precision."""
        self.comment(meaning)
        for suffix, values in zip(PRECISIONS, lists, strict=True):
            self.array("double", f"{name}_{suffix}", [hexadecimal(value) for value in values])
        self.lines.append(f"inline constexpr Coefficients {name}{{{name}_f32, {name}_f64}};")

    def constant(self, name: str, meaning: str, value: mp.mpf, parts: int, direction: str = "n") -> None:
        """`value` as a sum of ever smaller floats, all positive if `direction` is "f"."""
        lists = []
        for bits in PRECISIONS.values():
            pieces: list[mp.mpf] = []
            for _ in range(parts):
                pieces.append(rounded(value - sum(pieces), bits, direction))
            lists.append(pieces)
        self.numbers(name, meaning, lists)

    def fit(
        self,
        name: str,
        meaning: str,
        function: Function,
        weight: Function,
        interval: Interval | dict[str, Interval],
        terms: tuple[int, int],
    ) -> None:
        """`weight` turns an error of the polynomial into a relative error of the whole result."""
        lists, errors = [], []
        for (suffix, bits), count in zip(PRECISIONS.items(), terms, strict=True):
            bounds = interval[suffix] if isinstance(interval, dict) else interval
            coefficients, error = minimax(function, weight, bounds, count, bits)
            lists.append(coefficients)
            errors.append(error)
        self.numbers(name, with_errors(name, meaning, errors), lists)

    def fit_ratio(
        self, name: str, meaning: str, function: Function, interval: Interval, terms: tuple[int, int]
    ) -> None:
        """A ratio of two polynomials of one degree, with the least relative error."""
        fits = [
            minimax_ratio(function, interval, count, bits)
            for bits, count in zip(PRECISIONS.values(), terms, strict=True)
        ]
        meaning = with_errors(name, meaning, [fit[2] for fit in fits])
        self.numbers(f"{name}_numerator", meaning, [fit[0] for fit in fits])
        self.numbers(f"{name}_denominator", "Its denominator.", [fit[1] for fit in fits])

    def write(self) -> None:
        opening = [
            f"// Written by tools/dev/coefficients/{self.script.name}. Change and run that script.",
            "// clang-format off",
            "#pragma once",
            "",
            "#include <array>",
            "#include <cstdint>",
            "",
            '#include "kernels/math/floats/polynomial.hpp"',
            "",
            "namespace jacana::kernels::coefficients {",
        ]
        closing = ["", "}  // namespace jacana::kernels::coefficients", ""]
        (FOLDER / f"{self.script.stem}.hpp").write_text("\n".join(opening + self.lines + closing))
