import json

import numpy as np
import pytest

# The least-squares line is 1.4 + 0.8 x, and the residual sum of squares 3.6.
LINE = "x,y\n0,1\n1,3\n2,2\n3,5\n4,4\n"


@pytest.fixture
def fit(driver, tmp_path):
    def run(table, model, start, *options):
        (tmp_path / "data.csv").write_text(table)
        return driver("fit", tmp_path / "data.csv", "--model", model, "--start", start, *options)

    return run


def test_a_line_has_the_textbook_figures(fit):
    result = fit(LINE, "y ~ a + b*x", "a=0,b=0", "--json")
    assert (result.returncode, result.stderr) == (0, "")
    got = json.loads(result.stdout)
    assert got["parameters"] == pytest.approx({"a": 1.4, "b": 0.8}, rel=1e-14)
    assert got["stderr"] == pytest.approx({"a": 0.72**0.5, "b": 0.12**0.5}, rel=1e-14)
    assert (got["rss"], got["converged"]) == (pytest.approx(3.6, rel=1e-14), True)


@pytest.mark.parametrize(
    ("header", "model", "start"),
    [
        ("x,y", "log(exp(y)) = a + b*x^2/(x + 1e-300)", "a=pi/4; b=-1"),
        ("e,max", "max ~ a + b*maximum(e, -pi)", "a=1 b=1"),
        ('"Time (s)",\u03b8', "\u03b8 ~ a + b*`Time (s)`", "a=1,b=1,"),
        ("lambda,in", "in ~ a + b*lambda", "a=1, b=1"),
    ],
)
def test_names_and_spellings(fit, header, model, start):
    result = fit(LINE.replace("x,y", header), model, start, "--json")
    assert result.stderr == ""
    assert json.loads(result.stdout)["parameters"] == pytest.approx({"a": 1.4, "b": 0.8}, rel=1e-12)


def test_a_noisy_curve_reaches_its_stationary_point(fit):
    x = np.linspace(0, 9, 200)
    y = 40 * np.exp(-0.3 * x) + np.random.default_rng(0).normal(size=200)
    table = "x,y\n" + "".join(f"{u},{v}\n" for u, v in zip(x, y, strict=True))
    a, k = json.loads(fit(table, "y ~ a*exp(-k*x)", "a=1,k=2", "--json").stdout)["parameters"].values()
    jacobian = np.stack([np.exp(-k * x), -a * x * np.exp(-k * x)], axis=1)
    step = np.linalg.lstsq(jacobian, y - a * np.exp(-k * x))[0]
    assert np.abs(step / [a, k]).max() < 1e-13


def test_incomplete_rows_are_left_out_and_counted(fit):
    result = fit(LINE + "5,\nNA,9\n", "y ~ a", "a=0", "--json")
    assert json.loads(result.stdout)["parameters"]["a"] == pytest.approx(4)
    assert "1 of 7 rows" in result.stderr


@pytest.mark.parametrize(
    ("model", "start", "limit"),
    [
        ("y ~ a*exp(b*x)", "a=100,b=3", 2),
        ("y ~ tanh(a*x)", "a=1", 999),
        ("y ~ a*exp(-(x-b)^2)", "a=1,b=100", 999),
    ],
)
def test_a_fit_that_does_not_converge_says_so(fit, model, start, limit):
    result = fit(LINE, model, start, "--max-iterations", limit, "--json")
    assert (result.returncode, json.loads(result.stdout)["converged"]) == (3, False)
    assert "did not converge" in result.stderr


def test_undetermined_parameters_are_pointed_out(fit):
    result = fit(LINE, "y ~ a + b", "a=1,b=1", "--json")
    assert json.loads(result.stdout)["stderr"] == {"a": None, "b": None}
    assert "singular" in result.stderr


@pytest.mark.parametrize(
    ("model", "start", "cause"),
    [
        ("y ~ a + * x", "a=1", "--model:1:9: syntax error"),
        ("a*x", "a=1", "expected '~'"),
        (
            "y ~ a*X",
            "a=1",
            "--model:1:7: 'X' is neither a column nor a parameter in --start. Did you mean 'x'",
        ),
        ("y ~ a*ep(x)", "a=1", "--model:1:7: 'ep'"),
        ("y ~ a*x", "a=1,5", "--start:1:5: syntax error"),
        ("y ~ a*x", "a=1,a=2", "given twice"),
        ("y ~ a*x", "a=1,b=2", "'b' is not in the model"),
        ("y ~ a*x", "a=1,x=2", "column of the file too"),
        ("y ~ a*x", "a=nan", "finite"),
        ("y ~ max(a*x, 0)", "a=1", "too many"),
        ("1 ~ a", "a=1", "no column"),
        ("y ~ a*x[:2]", "a=1", "for each row"),
        ("log(y - 2) ~ a*x", "a=1", "left side of the model is nan at line 2"),
        ("y ~ 1/(x - a)", "a=3", "right side of the model is inf at line 5"),
        ("y ~ a+b+c+d+f+g", "a=1,b=1,c=1,d=1,f=1,g=1", "5 complete rows"),
    ],
)
def test_bad_input_gives_one_clear_error(fit, model, start, cause):
    result = fit(LINE, model, start)
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr
