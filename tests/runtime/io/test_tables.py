"""Tables as instruments, spreadsheets and people save them. All numbers are invented."""

import datetime
import math
import random
import zipfile

import openpyxl
import pytest

import jacana as jc

X = [1.0, 2.0, 3.5, 4.0, 5.0, 6.0]
Y = [2.6, -4.4, 6.5, 8.75, 10.4, 1250.5]
BOTH = {"x": X, "y": Y}


def rows(form, first=0, last=None):
    lines = [form.format(i=i + 1, x=x, y=y) + "\n" for i, (x, y) in enumerate(zip(X, Y, strict=True))]
    return "".join(lines[first:last])


def commas(text):
    return text.replace(".", ",")


def plain(table):
    return {name: [None if math.isnan(v) else v for v in column.tolist()] for name, column in table.items()}


@pytest.fixture
def load(tmp_path):
    def read(text, saved_as="utf-8", **options):
        (tmp_path / "table").write_bytes(text if isinstance(text, bytes) else text.encode(saved_as))
        return plain(jc.load_csv(tmp_path / "table", **options))

    return read


SETTINGS = "".join(f"Setting {i},{i}.5\n" for i in range(30))
LAYOUTS = {
    "uncommon units": "x,y\nmg/kg,mAU\n" + rows("{x},{y}"),
    "units of several words": "x\ty\ndeg C\tV vs. ref\n" + rows("{x}\t{y}"),
    "a unit of one": "x,y\ns,1\n" + rows("{x},{y}"),
    "units after a gap": "x,y\n\ns,mV\n" + rows("{x},{y}"),
    "units between spaces": "x y\n(s) (m)\n" + rows("{x} {y}"),
    "dashes for units": "x,y\n-,-\n" + rows("{x},{y}"),
    "a logger": '"TOA5","site","CR1000","1234"\n"stamp","x","y"\n"TS","mV","Deg C"\n"","Smp","Avg"\n'
    + rows('"2024-01-0{i} 12:00:00",{x},{y}'),
    "names of groups": "Input,,Output\nid,x,y\n" + rows("s{i},{x},{y}"),
    "a title like a row": "Run 7 of 12\nid x kind y\n" + rows("s{i} {x} a {y}"),
    "many settings": SETTINGS + "x,y\n" + rows("{x},{y}"),
    "many settings and labels": SETTINGS + "id,x,y\n" + rows("s{i},{x},{y}"),
    "settings with colons": "Operator:,Bob\nx,y\n" + rows("{x},{y}"),
    "prose with numbers": "Channel 1 has gain 5\n" * 9 + "id,x,y\n" + rows("s{i},{x},{y}"),
    "sections": "[Header]\nGain=5\nOffset=1.5\n[Data]\nx;y\n"
    + commas(rows("{x};{y}"))
    + "[End]\nChecksum=12\n",
    "an open quote above": '"Sample 3\nx,y,note\n' + rows('{x},{y},"ok"'),
    "a labelled header": "Start 1   Start 2\n a = 1  3\n b = 0  1\n\nData:  x  y\n"
    + rows("  {x:6.1f}E0 {y}E0"),
    "numpy": "# made today\n# x y\n" + rows("{x:.18e} {y:.18e}"),
    "numpy with commas": "# x y\n" + rows("{x},{y}"),
    "numpy with tabs": "# x y\n" + rows("{x}\t{y}"),
    "commented names and units": "# x y\n# s m\n" + rows("{x} {y}"),
    "a commented header over settings": "# x y\n# gain: 5\n" + rows("{x} {y}"),
    "a sign in a cell of its own": "#\tx\ty\n" + rows("{x}\t{y}"),
    "percent signs": "% Model: beam\n% x   y\n" + rows("{x}   {y}"),
    "commented rows": "x,y\n" + "#0.5,9\n" * 20 + rows("{x},{y}"),
    "commented labelled rows": "id,x,y\n# s0,0.5,9\n" + rows("s{i},{x},{y}") + "# Total,21.5,1274\n",
    "hashes as labels": "id,x,y\n" + rows("#{i},{x},{y}"),
    "some hashes as labels": "id,x,y\n" + rows("#{i},{x},{y}", 0, 2) + rows("s{i},{x},{y}", 2),
    "spaced hashes as labels": "id,x,y\n" + rows("# {i},{x},{y}"),
    "a comment of numbers": "id,x,y\n# 1,2\n" + rows("s{i},{x},{y}"),
    "a quoted comment": '"# Made today","by Bob"\nx,y\n' + rows("{x},{y}"),
    "hashed wells": "id,x,y\n" + rows("#A{i},{x},{y}"),
    "ditto marks": "id,x,y\n" + rows("a,{x},{y}", 0, 1) + rows('",{x},{y}', 1),
    "inches": "id,x,y\n" + rows('{i}" tube,{x},{y}'),
    "short rows": "x,y,note\n" + rows("{x},{y}", 0, 2) + rows("{x},{y},air", 2, 3) + rows("{x},{y}", 3),
    "a remark with a comma": "x,y,note\n" + rows("{x},{y},air, again", 0, 1) + rows("{x},{y},", 1),
    "a remark of several words": "x y note\n" + rows("{x} {y} air in tube 2", 0, 1) + rows("{x} {y}", 1),
    "notes at the side": "x,y,,,\n" + rows("{x},{y},,slope,1.5", 0, 1) + rows("{x},{y},,,", 1),
    "an end marker": "x y\n" + rows("{x} {y}") + "End of data\n",
    "an end marker under labels": "id,x,y\n" + rows("s{i},{x},{y}") + "END\n",
    "settings below": "x,y\n" + rows("{x},{y}") + "\nOperator,Bob\nGain,5\nRate,2\n",
    "settings below labels": "id,x,y\n" + rows("s{i},{x},{y}") + "\nOperator,Bob\nGain,5\n",
    "a count below": "x y\n" + rows("{x} {y}") + "Points: 6\n",
    "rules": "=====\nx y\n-----\n" + rows("{x} {y}") + "-----\n",
    "repeated names and units": "x,y\ns,mV\n" + rows("{x},{y}", 0, 3) + "\nx,y\ns,mV\n" + rows("{x},{y}", 3),
    "R": '"x" "y"\n' + rows('"{i}7" {x} {y}'),
    "R with commas": '"x","y"\n' + rows('"{i}",{x},{y}'),
    "R with text last": '"x" "y" "kind"\n' + rows('"{i}" {x} {y} "a b"'),
    "R without quotes": "x\ty\n" + rows("{i}\t{x}\t{y}"),
    "R with labels and commas": "x,y\n" + rows("s{i},{x},{y}"),
    "R with labels": "x y\n" + rows("s{i} {x} {y}"),
    "decimal commas and spaces": "id x y\n" + commas(rows("A {x} {y}")),
    "dates with spaces": "day,x,y\n" + rows("1{i} Jan 2024,{x},{y}"),
    "doubled returns": ("x,y\ns,mV\n" + rows("{x},{y}")).replace("\n", "\r\r\n"),
    "numpy with spaces and commas": "# run 5\n# x, y\n" + rows("{x} {y}"),
    "a comment with loose tabs": "# x\t\ty\n" + rows("{x}\t{y}"),
    "a logger with capitals": '"TOA5","site","1234"\n"stamp","x","y"\n"TS","Volts","Deg C"\n"","Smp","Avg"\n'
    + rows('"2024-01-0{i} 12:00:00",{x},{y}'),
    "a padded end marker": "id,x,y\n" + rows("s{i},{x},{y}") + "END,,\n",
    "a setting under labels": "id,x,y\n" + rows("s{i},{x},{y}") + "Points:,6\n",
    "a colon in a remark": "x y note\n" + rows("{x} {y}", 0, 5) + rows("{x} {y} lamp: off", 5),
    "padding": "x,y\n" + rows("{x},{y}") + "\0" * 99,
}


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_a_layout_gives_what_a_clean_file_does(load, text):
    assert load(text) == BOTH
    assert load(text, columns=["x", "y"]) == BOTH


@pytest.mark.parametrize(
    "text",
    [
        rows("{x},{y}"),
        commas(rows("{x};{y}")),
        commas(rows("{x} {y}")),
        "Bench export\nAverages: 8\n>>>Begin of readings<<<\n" + rows("{x}\t{y}") + ">>>End<<<\n",
        "Bench export\nAverages: 8\n" + rows("{x} {y}"),
        "XUNITS\tNANOMETERS\nFIRSTX\t1.0\nNPOINTS\t6\nXYDATA\n"
        + rows("{x}\t{y}")
        + "\n[Notes]\nSpeed\t100\n",
        "#Range=\tVisible\n#Acquired=\t05.03.2024 10:11:12\n" + rows("{x}\t{y}"),
        "@TYPE xy\n@ legend\n" + rows("{x} {y}"),
        "# three words here\n" + rows("{x} {y}"),
    ],
)
def test_columns_without_a_header_are_numbered(load, text):
    assert load(text) == {"c1": X, "c2": Y}


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("1,2\n3,4\n", {"c1": [1, 3], "c2": [2, 4]}),
        ("a,1\nb,2\n", {"c2": [1, 2]}),
        ("a,NA\nb,2\n", {"c2": [None, 2]}),
        ("1,\n2,5\n3,7\n", {"c1": [1, 2, 3], "c2": [None, 5, 7]}),
        ("#1,5\n#2,7\n", {"c2": [5, 7]}),
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("x\n1,5\n2\n3\n", {"x": [1.5, 2, 3]}),
        ("flow rate\n1\n2\n", {"flow rate": [1, 2]}),
        ("Flow rate   Time\n1 2\n3 4\n", {"Flow rate": [1, 3], "Time": [2, 4]}),
        ("x,y\n1,2\n3\n5,6\n", {"x": [1, 3, 5], "y": [2, None, 6]}),
        ("x y\n1 2\n30\n5 6\n", {"x": [1, 30, 5], "y": [2, None, 6]}),
        ("  x   y\n  1   2\n 30\n  5   6\n", {"x": [1, 30, 5], "y": [2, None, 6]}),
        ("id,x,y\n#1,,\n#2,1,2\n#3,3\n", {"x": [None, 1, 3], "y": [None, 2, None]}),
        ("Gain: 5\nid y\na 1\nb 2\n", {"y": [1, 2]}),
        ("x,None\n1,2\n", {"x": [1], "None": [2]}),
        ("#,y\n1,2\n2,4\n", {"#": [1, 2], "y": [2, 4]}),
        ("nm,0,5,10\n400,1,4,2\n410,2,3,1\n", {"nm": [400, 410], "0": [1, 2], "5": [4, 3], "10": [2, 1]}),
        ("x,y\n1,2\n2,4\n3,6\n4,8\n10,20\n", {"x": [1, 2, 3, 4, 10], "y": [2, 4, 6, 8, 20]}),
        ("id,y\na,1\nb,2\nTotal protein,9\n", {"y": [1, 2, 9]}),
        ("x-axis,1\nsecond,Volt\n0.5,2.5\n", {"x-axis": [0.5], "1": [2.5]}),
        (",1,2,3\nA,0.5,7,4\nB,2,1,9\n", {"1": [0.5, 2], "2": [7, 1], "3": [4, 9]}),
        ("Lab,North\n\nT,V\n1,2\n", {"T": [1], "V": [2]}),
        ("Lab,North,East\nid,T,V,note\na,1,2,ok\n", {"T": [1], "V": [2]}),
        ("id,x,y\nA,1,NA\nB,2,3\nC,4,5\n", {"x": [1, 2, 4], "y": [None, 3, 5]}),
        ("1,\n\n2,5\n3,7\n", {"c1": [1, 2, 3], "c2": [None, 5, 7]}),
        ("X0\t0\t0\nStep\t1\t1\n***End***\n\tx\ty\n\t1\t2\n\t3\t4\n", {"x": [1, 3], "y": [2, 4]}),
        ("sep=,\ny\n1.5\n", {"y": [1.5]}),
        ("Rate;5\n\nid;y\na;NA\nb;7\n", {"y": [None, 7]}),
        ("Rate,5\nid,y\ns1,2\ns2,7\n", {"y": [2, 7]}),
        ("Samples,2\n\nid,y\na,1\nb,2\n", {"y": [1, 2]}),
    ],
)
def test_small_tables(load, text, wanted):
    assert load(text) == wanted


TWO_TABLES = "x,y\n1,2\n3,4\n\nu,v,w\n5,6,7\n8,9,1\n2,4,9\n"
SECOND = {"u": [5, 8, 2], "v": [6, 9, 4], "w": [7, 1, 9]}


@pytest.mark.parametrize(
    ("text", "complaint", "options", "wanted"),
    [
        ("Lab,North\nx,y\n1,2\n", "line 2.*skip to 1", {"skip": 1}, {"x": [1], "y": [2]}),
        ("Lab,North\nx,y\n1,2\n", "line 2", {"columns": ["y"]}, {"y": [2]}),
        ("x,y\nfoo,bar\n1,2\n", "line 2.*or to 0", {"skip": 0}, {"x": [1], "y": [2]}),
        ("x,y\nfoo,bar\n1,2\n", "line 2", {"columns": ["y"]}, {"y": [2]}),
        ("Lab,North\nRate,5\n\nid,y\na,1\n", "line 4.*skip", {"columns": ["y"]}, {"y": [1]}),
        ("t,0.5\n1,2\n3,4\n", "line 1.*header", {"header": True}, {"t": [1, 3], "0.5": [2, 4]}),
        ("t,0.5\n1,2\n3,4\n", "line 1.*skip to 1", {"skip": 1}, {"c1": [1, 3], "c2": [2, 4]}),
        ("t,0.5\n1,2\n3,4\n", "line 1", {"header": False, "columns": ["c2"]}, {"c2": [0.5, 2, 4]}),
        ("0,1,2\n5,3,4\n", "line 1.*header", {"header": True}, {"0": [5], "1": [3], "2": [4]}),
        ("land,2020,2021\nA,1,7\n", "line 1.*header", {"columns": ["2021"]}, {"2021": [7]}),
        ("id,26,28\na,0.5,7\n", "line 1.*header", {"header": True}, {"26": [0.5], "28": [7]}),
        (",0,1\n0,0.5,7\n", "line 1.*header", {"header": True}, {"0": [0.5], "1": [7]}),
        ("blank,0.5,1\ns1,2.5,7\n", "line 1.*header", {"columns": ["c3"]}, {"c3": [1, 7]}),
        ("2\n1,2\n3,4\n", "line 1.*skip", {"skip": 1}, {"c1": [1, 3], "c2": [2, 4]}),
        ("x,x\n1,2\n", "line 1.*header to false", {"header": False}, {"c1": [1], "c2": [2]}),
        ("x,y\n1,2,5\n2,3,7\n", "line 2.*header", {"header": False, "columns": ["c3"]}, {"c3": [5, 7]}),
        ("x kind\n1 2.5 a\n2 3 b\n", "line 1.*header", {"header": False}, {"c1": [1, 2], "c2": [2.5, 3]}),
        ("Run\n\nStart\n1,2\n3,4\n", "line 4.*delimiter", {"delimiter": ","}, {"c1": [1, 3], "c2": [2, 4]}),
        ("1,05\n2,5\n", "line 1.*delimiter", {"delimiter": ";"}, {"c1": [1.05, 2.5]}),
        ("0,1\n0.5,2.5\n", "line 1.*header", {"header": True}, {"0": [0.5], "1": [2.5]}),
        ("Rate,5\ns1,2\ns2,3\n", "line 1.*skip to 1", {"skip": 1}, {"c2": [2, 3]}),
        ("s1 3,5\ns2 4,25\n", "line 1.*delimiter", {"delimiter": " "}, {"c2": [3.5, 4.25]}),
        ("Run\n\ny\n1,2\n3,4\n", "line 4.*delimiter", {"columns": ["y"]}, {"y": [1.2, 3.4]}),
        (TWO_TABLES, "line 2.*skip to 4", {"skip": 4}, SECOND),
        (TWO_TABLES, "line 2", {"skip": 0}, {"x": [1, 3], "y": [2, 4]}),
        ("x,y\n1,2\n\nu,v\n3,4\n", "line 4.*skip to 0.*or to 3", {"skip": 3}, {"u": [3], "v": [4]}),
    ],
)
def test_a_doubt_names_the_option_that_settles_it(load, text, complaint, options, wanted):
    with pytest.raises(jc.ValueError, match=complaint):
        load(text)
    assert load(text, **options) == wanted


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("id,y\na,1\n#b,2\nc,3\n", "line 3.*comment or a row"),
        ("x y z\n1 2 3\n4   6\n7 8 9\n", "line 3.*Write NA"),
        ("  x   y   z\n  1   2   3\n  4       6\n  7       9\n", "line 3.*Write NA"),
        ("id x y\na 1 2\nb 7 8\nc 5 6\nd 1 1\n3 4\n", "line 6.*Write NA"),
        ("x,y\n1,2\n3,4\n5 6\n", "line 4: '5 6'"),
        ("x,y\n1,2\n3,4\n\nblank,6\n", "line 5: 'blank'"),
        ("x,y\nblank,6\n\n1,2\n3,4\n", "line 2: 'blank'"),
        ("x,y\n1,2\n3,4\nEND\n5,6\n", "line 4.*interrupts"),
        ("id,x,y\n#1,1,off\n#2,1,2\n#3,3,4\n", "line 2: 'off'"),
        ("y\n#DIV/0!\n1\n2\n", "line 2: '#DIV/0!'"),
        ("y\n1\n2\n3O\n", "line 4: '3O'"),
        ("y\n1\n2\n<LOD\n", "line 4: '<LOD'"),
        ("id,y\na,1\nb,overflow\nc,3\nd,4\n", "line 3: 'overflow'"),
        ("x,y\n1,\nfoo,bar\n3,4\n5,6\n", "line [23]"),
        ("id,x,y\na,1,2\nb, c,3,4\nd,5,6\n", "line 3.*4 cells"),
        ("x,y,note\n1,2,ok\n3,4,5,ok\n6,7,ok\n", "line 3.*4 cells"),
        ("id,y\na,1\nb,2\nSumme,3\n", "line 4.*totals"),
    ],
)
def test_a_row_of_numbers_is_neither_dropped_nor_shifted(load, text, complaint):
    with pytest.raises(jc.ValueError, match=complaint):
        load(text)


def test_any_mixture_of_surroundings_leaves_the_numbers_alone(load):
    rng = random.Random(0)
    for _ in range(1500):
        delimiter, mark = rng.choice([",.", ";,", ";.", "\t.", "\t,", " .", " ,", "|."])
        names = rng.sample(["time", "dose", "signal", "depth"], rng.randint(2, 4))
        count = rng.randint(2, 9)
        wanted = {
            name: [round(rng.uniform(-99, 99), rng.choice([0, 1, 2, 4])) for _ in range(count)]
            for name in names
        }
        table = [[name, *(f"{value:g}".replace(".", mark) for value in wanted[name])] for name in names]
        wanted = {column[0]: [float(cell.replace(",", ".")) for cell in column[1:]] for column in table}
        label = rng.choice([None, "s{}", "#{}", "2024-01-0{}"])
        if label:
            table.insert(rng.choice([0, len(table)]), ["id", *(label.format(i + 1) for i in range(count))])
        lines = [delimiter.join(row) for row in zip(*table, strict=True)]
        if rng.random() < 0.3:
            lines.insert(1, delimiter.join(rng.choice(["mV", "[kg]", "m/s"]) for _ in table))
        lines.insert(rng.randrange(len(lines) + 1), rng.choice(["", "# lamp 2 changed"]))
        above = [
            "Run 7 of 12",
            "Date: 2024-01-31",
            f"Gain:{delimiter}5",
            "[Data]",
            "",
            "# 1 2",
            "Bench, north",
        ]
        lines[:0] = [*rng.sample(above, rng.randrange(4)), ""]
        lines += rng.choice([[], ["END"], ["", "Saved by Bob", "Elapsed: 5"], ["*** done ***"]])
        assert load(text := "\n".join(lines)) == wanted, text


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("cp1252", "Größe"), ("cp1251", "время"), ("shift_jis", "時間"), ("utf-16le", "θ"), ("gbk", "温度")],
)
def test_a_code_page_is_never_guessed(load, encoding, name):
    text = f"{name};y\n1;2\n"
    with pytest.raises(jc.ValueError, match="encoding"):
        load(text, encoding)
    with pytest.raises(jc.ValueError, match="encoding"):
        load(text, encoding, columns=[name])
    assert load(text, encoding, encoding=encoding) == {name: [1], "y": [2]}


def test_undecodable_bytes_matter_only_in_a_name_that_is_used(load):
    text = b"Me\xdfreihe \x81 \xf4\x90\x80\x80\n\nx (\xb5g),y,Ort \xe4\n1,2,K\xf6ln\n"
    assert load(text, columns=["x", "y"]) == {"x": [1], "y": [2]}
    assert load(text, encoding="cp1252") == {"x (µg)": [1], "y": [2]}
    assert load("x (\ufffd),y\n1,2\n") == {"x (\ufffd)": [1], "y": [2]}


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"encoding": "klingon"}, "no encoding"),
        ({"skip": -1}, "count"),
        ({"skip": 9}, "no table"),
        ({"sheet": "a"}, "no .xlsx"),
        ({"header": 0}, "True or False"),
    ],
)
def test_bad_options_are_refused(load, options, complaint):
    with pytest.raises(jc.Error, match=complaint):
        load("x,y\n1,2\n", **options)


@pytest.fixture
def book(tmp_path):
    def save(**sheets):
        made = openpyxl.Workbook()
        made.remove(made.active)
        for name, lines in sheets.items():
            sheet = made.create_sheet(name)
            sheet.sheet_state = "hidden" if name == "hidden" else "visible"
            for line in lines:
                sheet.append(line)
        made.save(tmp_path / "book.XLSX")
        return tmp_path / "book.XLSX"

    return save


def test_a_sheet_is_read_like_a_text(book):
    day = datetime.datetime(2024, 1, 31, 12)
    lines = [["Run 7"], [], [None, "day", "x", "y", 'a "note"\nbelow']]
    lines += [
        [None, day, x, str(y), True if x == 2 else None, None, 7 if x == 2 else None]
        for x, y in zip(X, Y, strict=True)
    ]
    assert plain(jc.load_csv(book(notes=[["Read me"]], data=lines, hidden=[[1]]))) == BOTH


def test_one_of_several_sheets_must_be_named(book):
    path = book(first=[["x"], [1]], second=[["x"], [2]])
    for options in ({}, {"sheet": "third"}):
        with pytest.raises(jc.ValueError, match="sheet to one of 'first', 'second'"):
            jc.load_csv(path, **options)
    assert plain(jc.load_csv(path, sheet="second")) == {"x": [2]}


@pytest.mark.parametrize("cell", ["=A2*2", "#DIV/0!", datetime.date(2024, 1, 31), "1,250", "1,5"])
def test_a_cell_that_is_no_plain_number_is_refused_with_its_row(book, cell):
    with pytest.raises(jc.ValueError, match="line 4"):
        jc.load_csv(book(data=[["x", "y"], [1, 2.5], [], [3, cell], [5, 6.5]]))


def test_a_decimal_comma_in_text_leaves_a_sheets_numbers_alone(book):
    assert plain(jc.load_csv(book(data=[["x"], [2.125], ["1,250"]]), decimal=",")) == {"x": [2.125, 1.25]}
    assert plain(jc.load_csv(book(data=[["x"], [2], ["1,25"]]))) == {"x": [2, 1.25]}


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (b"</sheetData>", b"", "not XML"),
        (b'r="A3"', b'r="A1"', "out of order"),
        (b'r="A3"', b'r="A99999999999"', "limit of 1 GiB"),
        (b'r="A3" t="n"', b'r="A3" t="s"', "text is missing"),
        (b"<sheetData>", b"<a>" * 200, "too deeply"),
    ],
)
def test_a_damaged_workbook_is_refused(book, old, new, complaint):
    path = book(data=[["x"], [1], [7]])
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).replace(old, new) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    with pytest.raises(jc.ValueError, match=complaint):
        jc.load_csv(path)
