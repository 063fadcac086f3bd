import json
import random
import re
from xml.etree import ElementTree

import numpy as np
import pytest
import scipy.optimize
import scipy.stats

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
        ("y ~ a*z", "a=1", "--model:1:7: 'z' is neither a column nor a parameter in --start"),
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


def csv(**columns):
    rows = (",".join(map(str, row)) for row in zip(*columns.values(), strict=True))
    return "\n".join([",".join(columns), *rows, ""])


def fitted(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize(("rows", "level"), [(3, 0.95), (4, 0.5), (5, 0.999), (12, 0.95), (5001, 0.99)])
def test_intervals_follow_students_t(fit, rows, level):
    x = np.arange(rows)
    y = 2 + x + np.random.default_rng(0).normal(size=rows)
    got = fitted(fit(csv(x=x, y=y), "y ~ a + b*x", "a=0,b=0", "--confidence", level, "--json"))
    line = scipy.stats.linregress(x, y)
    low, high = got["intervals"]["b"]
    assert (low + high) / 2 == pytest.approx(line.slope)
    assert (high - low) / 2 == pytest.approx(scipy.stats.t.ppf((1 + level) / 2, rows - 2) * line.stderr)


@pytest.mark.parametrize("option", [("--sigma", "s"), ("--weights", "1/s^2")])
def test_weights_give_scipys_fit(fit, option):
    rng = np.random.default_rng(0)
    x, s = np.linspace(0, 4, 30), rng.uniform(0.1, 1, 30)
    y = 9 * np.exp(-x) + s * rng.normal(size=30)
    table = csv(x=x, y=y, s=s) + "5,100,\n"
    got = fitted(fit(table, "y ~ a*exp(-k*x)", "a=1,k=2", *option, "--json"))
    best, covariance = scipy.optimize.curve_fit(lambda x, a, k: a * np.exp(-k * x), x, y, [9, 1], sigma=s)
    assert list(got["parameters"].values()) == pytest.approx(best, rel=1e-5)
    assert list(got["stderr"].values()) == pytest.approx(np.sqrt(np.diag(covariance)), rel=1e-4)


def test_a_row_without_weight_does_not_count(fit):
    result = fit(LINE + "9,50\n", "y ~ a + b*x", "a=0,b=0", "--weights", "x < 9", "--json")
    assert fitted(result)["stderr"] == pytest.approx({"a": 0.72**0.5, "b": 0.12**0.5})
    assert "1 of 6 rows were left out for a weight of 0, the first at line 7" in result.stderr


@pytest.mark.parametrize("bounds", ["b=:0.5", "a=0: b=-inf:1/2", "a=:, b=-1:0.5,"])
def test_a_bound_holds_and_is_pointed_out(fit, bounds):
    result = fit(LINE, "y ~ a + b*x", "a=0,b=0", "--bounds", bounds, "--json")
    assert fitted(result)["parameters"] == pytest.approx({"a": 2, "b": 0.5})
    assert "'b' ended on its upper bound" in result.stderr


def test_a_robust_loss_resists_an_outlier(fit):
    # Within the scale a residual pulls by its size, and beyond it by the scale: 3 a = 6 + 2.
    got = fitted(fit(csv(y=[1, 2, 3, 100]), "y ~ a", "a=0", "--loss", "huber", "--f-scale", 2, "--json"))
    assert got["parameters"]["a"] == pytest.approx(8 / 3)
    assert got["rss"] == pytest.approx(sum((y - 8 / 3) ** 2 for y in [1, 2, 3, 100]))


def test_parameters_that_trade_are_named_in_their_groups(fit):
    x = np.arange(12.0)
    table = csv(x=x, y=3 + 2 * x + x**2 + np.cos(9 * x))
    got = fitted(fit(table, "y ~ a*b*x + c + d + f*x^2 + g", "a=1,c=1,b=1,d=1,f=1,g=1", "--json"))
    named = [re.findall(r"'(\w)'", warning) for warning in got["warnings"]]
    assert (named, got["degrees_of_freedom"]) == ([["a", "b"], ["c", "d", "g"]], 9)
    assert fit(table, "y ~ a*x + c + f*x^2", "a=1,c=1,f=1").stderr == ""
    narrow = csv(x=1000 + x / 100, y=5 + np.cos(9 * x))
    assert "hardly tell 'a' and 'b' apart" in fit(narrow, "y ~ a + b*x", "a=1,b=1").stderr


def test_progress_shows_a_falling_cost(fit):
    result = fit(LINE, "y ~ a*exp(b*x)", "a=9,b=1", "--progress", "--json")
    costs = [float(cost) for cost in re.findall(r"iteration \d+, cost (\S+)", result.stderr)]
    assert len(costs) > 3
    assert (costs, costs[-1]) == (sorted(costs, reverse=True), pytest.approx(fitted(result)["cost"]))


@pytest.mark.parametrize("model", ["y ~ a + b*x", "y ~ a + b*(x - mean(x))", "y ~ a + b*(0*x + arange(5))"])
def test_the_plot_has_data_curve_and_residuals(fit, tmp_path, model):
    table = LINE.replace("x,y", "x (<s>),y")
    assert fit(table, model, "a=0,b=0", "--plot", tmp_path / "fit.svg").returncode == 0
    root = ElementTree.parse(tmp_path / "fit.svg").getroot()
    paths = [
        np.array(re.findall(r"(\d+) (\d+)", path.get("d")), float) for path in root.findall(".//*[@class]")
    ]
    data, _, curve, _, residuals, zero = paths
    # The first two rows are (0, 1) and (1, 3).
    x, y = ((curve - data[0]) / (data[1] - data[0]) * [1, 2] + [0, 1]).T
    np.testing.assert_allclose([x.min(), x.max(), *(y - 0.8 * x)], [0, 4] + [1.4] * len(x), atol=0.02)
    heights = zero[0, 1] - residuals[:, 1]
    np.testing.assert_allclose(1.2 * heights / heights.max(), [-0.4, 0.8, -1, 1.2, -0.6], atol=0.01)
    assert "x (<s>)" in root.itertext()


@pytest.mark.parametrize(
    ("header", "x", "y"),
    [
        ("X,Y", "x", "y"),
        ("x\uff08s\uff09,y\uff08m\uff09", "x", "y"),
        ("Flow Rate (l/min),Température [°C]", "flow_rate", "temperature"),
        ("t / s,T (K)", "t", "T"),
        ("Größe,Θ", "grosse", "θ"),
        ("de\u0301bit,ДЛЖ", "débit", "длж"),
        ("x,X", "x", "X"),
    ],
)
def test_a_name_finds_its_column(fit, header, x, y):
    result = fit(LINE.replace("x,y", header), f"{y} ~ a + b*{x}", "a=0,b=0", "--json")
    assert fitted(result)["parameters"] == pytest.approx({"a": 1.4, "b": 0.8})
    assert (f"'{y}' is the column '{header.split(',')[1]}'" in result.stderr) == (header != "x,X")


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        ("x,y (raw),y (fit)\n1,2,3\n", [], "line 1: 'y' could be the column 'y (raw)' or 'y (fit)'"),
        ("x,y/x\n1,2\n", [], "'y' is neither"),
        ("x,y\n1,\n2,\n", [], "the column 'y' of"),
        (LINE, ["--sigma", "x"], "--sigma is 0.0 at line 2"),
        (LINE, ["--weights", "2 - x"], "--weights is -1.0 at line 5"),
        (LINE, ["--weights", "a"], "'a' is not a column"),
        (LINE, ["--bounds", "a=2:3"], "'a' starts at 1, outside"),
        (LINE, ["--bounds", "a=2:0"], "less than its upper"),
        (LINE, ["--bounds", "c=0:"], "not a parameter"),
        (LINE, ["--bounds", "a=0"], "expected ':'"),
        (LINE, ["--fix", "a=1"], "holds every parameter"),
        (LINE, ["--fix", "c=1"], "'c' is not in the model"),
        (LINE, ["--absolute-sigma"], "with --sigma"),
        (LINE, ["--where", "x > 9"], "no row meets"),
        (LINE, ["--where", "x"], "true or false"),
        (LINE, ["--where", "x = 1"], "one condition"),
        (LINE, ["--where", "x < 'B'"], "by == or !="),
        (LINE, ["--where", "x == B"], "'B' is not a column. If it is a label, write 'x == \"B\"'"),
        (LINE, ["--by", "z"], "no column 'z'"),
        (LINE, ["--loss", "l2"], "Choose linear"),
        (LINE, ["--confidence", "95"], "between 0 and 0.999999"),
        (LINE, ["--confidence", "0.9999999999999999"], "between 0 and 0.999999"),
        (LINE, ["--plot", "data.csv"], "in .svg"),
    ],
)
def test_bad_options_and_doubtful_columns_are_refused(fit, table, options, cause):
    result = fit(table, "y ~ a*x", "a=1", *options)
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr


def saved_by_someone(rng, columns):
    """The bytes of a table in a random mixture of the forms that people and spreadsheets use."""
    delimiter, decimal = rng.choice([",.", ";,", ";.", "\t.", "\t,", " .", " ,", ",,"])
    quote_all = rng.random() < 0.3
    spell = rng.choice([str, str.upper, "{} (\u00b5m)".format, "{} [kg/m\u00b3]".format])
    table = [
        [spell(name), *(str(v).replace(".", decimal) for v in values)] for name, values in columns.items()
    ]
    for name, cell in [("Op\u00e9rateur", "Zo\u00eb, B; 2"), ("date", "01.02.2024"), ("day", "2024-02-01")]:
        if rng.random() < 0.4:
            table.insert(rng.randrange(len(table) + 1), [name] + [cell] * (len(table[0]) - 1))
    lines = [
        delimiter.join(f'"{cell}"' if quote_all or delimiter in cell else cell for cell in row)
        for row in zip(*table, strict=True)
    ]
    lines.insert(rng.randrange(len(lines)), rng.choice(["", delimiter * (len(table) - 1), "# 1,2"]))
    lines[:0] = rng.choice([[], ["Run 7 of 12"], ["Dental research, 1978", ""], ["# x y", "#"]])
    text = rng.choice(["\n", "\r\n"]).join(lines + [""] * rng.randrange(3))
    return text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))


def test_however_a_table_was_saved_it_gives_the_same_fit(driver, tmp_path):
    rng, path = random.Random(0), tmp_path / "data.csv"
    columns = {"y": [10.07, 14.7, 1017.945, 23, -2.5], "x": [77.6, 114.9, 141, 0.001, 1e-05]}
    command = ["fit", path, "--model", "y ~ a + b*x", "--start", "a=0,b=0", "--json"]
    path.write_text(csv(**columns))
    clean = fitted(driver(*command))
    for _ in range(150):
        path.write_bytes(content := saved_by_someone(rng, columns))
        result = driver(*command)
        assert result.returncode == 0, (content, result.stderr)
        assert fitted(result) == clean, content


def test_an_unknown_name_says_where_the_header_is(fit):
    result = fit("Run 7\nlow,high\n1,2\n2,3\n", "y ~ a*x", "a=1")
    assert result.returncode == 1
    assert "on line 2 are 'low', 'high'" in result.stderr


@pytest.mark.parametrize(
    ("options", "table", "model"),
    [
        ([], "Lab,North\n" + LINE, "y ~ a + b*x"),
        (["--skip", 1], "7,7\n" + LINE, "y ~ a + b*x"),
        (["--header", "false"], LINE, "c2 ~ a + b*c1"),
        (["--header"], LINE.replace("x,y", "7,8"), "`8` ~ a + b*`7`"),
        (["--encoding", "latin1"], LINE.replace("y", "\u00e9"), "`\u00c3\u00a9` ~ a + b*x"),
    ],
)
def test_options_and_names_settle_a_layout(fit, options, table, model):
    got = fitted(fit(table, model, "a=0,b=0", *options, "--json"))
    assert got["parameters"] == pytest.approx({"a": 1.4, "b": 0.8})


def test_a_held_parameter_makes_no_header_of_a_label(fit):
    got = fitted(fit("b,1.5,4\nc,2.5,6\n", "c3 ~ a*c2 + b", "a=1", "--fix", "b=1", "--json"))
    assert (got["parameters"], got["rows"]) == ({"a": pytest.approx(2)}, 2)


WORDS = [
    "True",
    "False",
    "None",
    "max",
    "pi",
    "e",
    "inf",
    "nan",
    "exp",
    "float64",
    "linalg",
    "lambda",
    "if",
    "and",
    "not",
    "print",
]


@pytest.mark.parametrize("word", WORDS)
def test_any_word_may_name_a_column_or_a_parameter(fit, word):
    table = LINE.replace("x,y", f"{word},y")
    model = f"y ~ a + b*log(exp({word}))"
    got = fitted(
        fit(table, model, "a=0,b=0", "--where", f"{word} > -1", "--sigma", f"1 + 0*{word}", "--json")
    )
    assert got["parameters"] == pytest.approx({"a": 1.4, "b": 0.8})
    got = fitted(
        fit(LINE, model + "*x", f"a=0,{word}=0", "--fix", "b=1", "--bounds", f"{word}=-5:", "--json")
    )
    assert got["parameters"] == pytest.approx({"a": 1.4, word: 0.8})


@pytest.mark.parametrize(("title", "name"), [("E (V)", "e"), ("Pi", "pi"), ("true", "True")])
def test_a_constant_that_could_be_a_column_is_refused(fit, title, name):
    result = fit(LINE.replace("x,y", f"{title},y"), f"y ~ a*{name}^2", "a=1")
    assert result.returncode == 1
    assert f"could be the constant or the column '{title}'" in result.stderr


@pytest.mark.parametrize(
    "model", ["y ~ a*e^(-x)", "y ~ a*exp(-x)*e^0*(E > 0)", "y ~ a*exp(-x)*max(x**0, keepdims=False)"]
)
def test_a_constant_that_is_plainly_meant_is_used(fit, model):
    x = np.arange(3.0)
    got = fitted(fit(csv(x=x, E=x + 1, y=2 * np.exp(-x)), model, "a=1", "--json"))
    assert got["parameters"]["a"] == pytest.approx(2)


@pytest.mark.parametrize("start", ["b=0", "a=5,b=0"])
def test_a_held_parameter_takes_no_degree_of_freedom(fit, start):
    got = fitted(fit(LINE, "y ~ a + b*x", start, "--fix", "a=1", "--json"))
    # The sums of x (y - 1), of x^2 and of (y - 1)^2 are 28, 30 and 30.
    assert (got["parameters"], got["fixed"]) == ({"b": pytest.approx(28 / 30)}, {"a": 1})
    assert got["stderr"]["b"] == pytest.approx(np.sqrt((30 - 28**2 / 30) / 4 / 30))
    assert re.search(r"^a +1 +held$", fit(LINE, "y ~ a + b*x", start, "--fix", "a=1").stdout, re.M)


@pytest.mark.parametrize("rows", [2, 20])
def test_absolute_sigmas_give_the_errors_of_the_weights_alone(fit, rows):
    rng = np.random.default_rng(0)
    x, s = np.arange(rows), rng.uniform(0.1, 1, rows)
    y = 3 + x + s * rng.normal(size=rows)
    got = fitted(
        fit(csv(x=x, y=y, s=s), "y ~ a + b*x", "a=0,b=0", "--sigma", "s", "--absolute-sigma", "--json")
    )
    design = np.stack([1 / s, x / s], axis=1)
    best, errors = np.linalg.lstsq(design, y / s)[0], np.sqrt(np.diag(np.linalg.inv(design.T @ design)))
    assert list(got["stderr"].values()) == pytest.approx(errors)
    assert got["chi_squared"] == pytest.approx(np.sum((design @ best - y / s) ** 2))
    assert got["intervals"]["b"] == pytest.approx(scipy.stats.norm.interval(0.95, best[1], errors[1]))


SAMPLES = "sample,run,x,y\nB,1,1,2\nA,1,1,3\nB,1.0,2,4\nA,2,2,7\nB,2,3,9\nblank,3,1,<LOD\n,3,1,50\n"


@pytest.mark.parametrize(
    ("conditions", "mean"),
    [
        (['sample == "B"'], 5),
        (["'A' == sample and not x > 1"], 3),
        (["run < 3", "sample != 'B'"], 5),
        (["(run == 2) | (x == 2)"], 20 / 3),
        (["sample == 'A' or x == 3"], 19 / 3),
    ],
)
def test_only_the_rows_that_are_chosen_matter(fit, conditions, mean):
    options = [part for condition in conditions for part in ("--where", condition)]
    assert fitted(fit(SAMPLES, "y ~ a", "a=0", *options, "--json"))["parameters"]["a"] == pytest.approx(mean)


def test_each_group_has_its_own_fit(fit, tmp_path):
    result = fit(SAMPLES, "y ~ a", "a=0", "--by", "sample", "--json", "--plot", tmp_path / "fit.svg")
    groups = json.loads(result.stdout)["groups"]
    assert [group["group"]["sample"] for group in groups] == ["B", "A", "blank"]
    assert [group.get("rss") for group in groups] == [pytest.approx(26), pytest.approx(8), None]
    assert result.returncode == 1
    assert re.search("empty label, the first at line 8.*sample = blank: .*line 7", result.stderr, re.S)
    assert "sample = A" in ElementTree.parse(tmp_path / "fit.svg").getroot().itertext()
    result = fit(SAMPLES, "y ~ a", "a=0", "--by", "run", "--by", "sample", "--where", "run < 2")
    assert re.findall(r"^(run.*)\n.*\na +(\S+)", result.stdout, re.M) == [
        ("run = 1, sample = B", "3"),
        ("run = 1, sample = A", "3"),
    ]


def test_labels_that_look_like_slips_are_pointed_out(fit):
    table = "s,y\nwt,1\nWT,2\nko,3\n"
    assert "'WT' at line 3 and 'wt' are different" in fit(table, "y ~ a", "a=0", "--by", "s").stderr
    assert "no row has 'KO'" in fit(table, "y ~ a", "a=0", "--where", "s != 'KO'").stderr


def test_a_printed_value_lies_within_its_printed_interval(fit):
    rng = np.random.default_rng(0)
    levels = rng.normal(size=300) * 10.0 ** rng.integers(-12, 12, 300)
    y = levels[:, None] * (1 + rng.normal(size=(300, 3)) * 10.0 ** rng.integers(-17, 1, (300, 1)))
    printed = fit(csv(g=np.repeat(range(300), 3), y=y.ravel()), "y ~ a", "a=0", "--by", "g").stdout
    found = np.array(re.findall(r"^a +(\S+) +\S+ +(\S+) to (\S+)", printed, re.M), float)
    assert found[:, 0] == pytest.approx(y.mean(axis=1), rel=1e-9)
    assert np.all((found[:, 1] <= found[:, 0]) & (found[:, 0] <= found[:, 2]))
