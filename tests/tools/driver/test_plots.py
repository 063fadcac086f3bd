import re
from xml.etree import ElementTree

import numpy as np
import pytest

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def drawn(driver, tmp_path):
    def run(call):
        result = driver("-e", f"{call[:-1]}, file='{tmp_path}/a.svg')")
        assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
        return ElementTree.parse(tmp_path / "a.svg").getroot()

    return run


def strokes(root):
    steps = root.find(f".//{SVG}path[@class]").get("d").split("M")[1:]
    return [np.array(re.findall(r"(\d+) (\d+)", stroke), float) for stroke in steps]


def dots(text):
    """The raised dots of Braille characters, as (row, column)."""
    places = [(0, 0), (1, 0), (2, 0), (0, 1), (1, 1), (2, 1), (3, 0), (3, 1)]
    return {
        (4 * line + row, 2 * position + column)
        for line, letters in enumerate(text.splitlines())
        for position, letter in enumerate(letters)
        for bit, (row, column) in enumerate(places)
        if 0x2800 <= ord(letter) <= 0x28FF and (ord(letter) - 0x2800) >> bit & 1
    }


def test_a_curve_is_to_scale_and_breaks_where_it_has_no_value(drawn):
    first, second = strokes(drawn("plot([0, 1, 2, 3, 4], [1, 10, nan, 1e3, 1e4], logy=True)"))
    points = np.concat([first, second])
    assert (len(first), points[0, 1] > points[-1, 1]) == (2, True)
    shares = (points - points[0]) / (points[-1] - points[0])
    np.testing.assert_allclose(shares.T, [[0, 0.25, 0.75, 1]] * 2, atol=1e-3)


def test_a_long_curve_is_thinned_but_keeps_its_spike(drawn):
    (stroke,) = strokes(drawn("y = sin(arange(1e6)); y[123456] = 99; plot(y)"))
    assert len(stroke) < 11_000
    peak = stroke[stroke[:, 1].argmin()]
    assert (peak[0] - stroke[0, 0]) / np.ptp(stroke[:, 0]) == pytest.approx(0.123456, abs=1e-3)


def test_a_dense_cloud_is_thinned(drawn):
    assert (
        20_000
        < len(strokes(drawn("t = arange(1e6); plot(sin(t), sin(1.7 * pi * e * t), points=True)")))
        < 80_000
    )


def test_labels_stay_text(drawn):
    label = "</text><script>&amp; \u00e9"
    root = drawn(f"plot([1, 2], {{'{label}': [3, 4]}}, title='{label}', xlabel='{label}\x01\uffff')")
    assert sum(text.text.startswith(label) for text in root.iter(f"{SVG}text")) == 3


def test_the_terminal_shows_a_parabola_over_its_axis(driver):
    text = driver("-e", "x = linspace(-2, 2, 99); plot(x, x^2, title='bowl')").stdout
    rows, columns = np.array(sorted(dots(text))).T
    across = (columns - columns.min()) / np.ptp(columns) * 2 - 1
    np.testing.assert_allclose((rows.max() - rows) / np.ptp(rows), across**2, atol=0.05)
    assert (text.split()[0], text.splitlines()[-1].split()) == ("bowl", ["-2", "-1", "0", "1", "2"])
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize(
    "y", ["[5]", "[0, 0]", "[1e308, -1e308]", "[1, 1 + 2e-16]", "[5e-324, 0]", "[1, inf]"]
)
def test_any_finite_value_can_be_drawn(driver, y):
    assert dots(driver("-e", f"plot({y})").stdout)


def test_a_heatmap_shades_by_value(driver, drawn):
    lines = driver("-e", "heatmap([[0, 1, 2], [3, 4, nan]])").stdout.splitlines()
    assert lines[1:3] == ["│  ░░▒▒│", "│▓▓██??│"]
    assert lines[-1] == "2 x 3   0 [ ░▒▓█] 4"
    root = drawn("heatmap(reshape(arange(256 * 256) % 256, (256, 256)))")
    assert {"0.5", "254.5"} <= {text.text for text in root.iter(f"{SVG}text")}


def test_spy_shows_dense_and_sparse_patterns_alike(driver, drawn):
    for kind in ("jacobian", "sparse_jacobian"):
        call = f"spy({kind}(lambda x: x[1:] * x[:-1])(ones(61)))"
        text = driver("-e", call).stdout
        assert dots(text) == {(4 + row, 2 + row + step) for row in range(60) for step in (0, 1)}
        assert "60 x 61, 120 " in text
        runs = [
            (cell.get("x"), cell.get("y"), cell.get("width"))
            for cell in drawn(call).findall(".//*[@fill][@x]")
        ]
        assert runs == [(str(row), str(row), "2") for row in range(60)]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("plot([1, 2], [1, 2, 3])", "x has 2 values, but y has 3"),
        ("plot([nan])", "no y is finite"),
        ("plot([-1], logy=True)", "finite and positive"),
        ("plot([1j])", "complex"),
        ("plot(ones((2, 2, 2)))", "must be a vector"),
        ("plot(ones((2, 500)))", "Transpose"),
        ("plot([1], file='data.csv')", "in .svg"),
        ("heatmap(ones(3))", "draws a matrix"),
        ("spy(ones((0, 3)))", "draws a matrix"),
    ],
)
def test_what_cannot_be_drawn_is_refused(driver, call, cause):
    result = driver("-e", call)
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr


def test_a_long_title_shrinks_to_fit(driver, tmp_path):
    path = tmp_path / "long.svg"
    assert driver("-e", f"plot([1, 2], title='{'a + ' * 40}', file='{path}')").returncode == 0
    assert "font-size='7' font-weight='bold'" in path.read_text()
