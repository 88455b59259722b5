import csv
import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kerasgraph as kg
from kerasgraph.data.table import write_table

CLEAN = "name,smiles,logp\nwater é,O,-1.38\nbenzene,c1ccccc1,2.13\nunknown,CCN,\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return kg.data.read_csv(tmp_path / name, **options)

    return read


VARIANTS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "hint": "sep=;\n" + SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "crlf and blank rows": CLEAN.replace("\n", "\r\n\r\n,,\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": "Measured values,,\n\n" + CLEAN,
    "comment": "# measured, once\n" + CLEAN,
    "spaces": CLEAN.replace(",", " , "),
    "upper case": CLEAN.replace("smiles", "SMILES"),
    "unnamed smiles": CLEAN.replace("smiles", "structure"),
    "n.a.": CLEAN.replace("CCN,", "CCN,n.a."),
    "short row": CLEAN.replace("CCN,", "CCN"),
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_read_alike(read, variant):
    data = read(VARIANTS[variant])
    assert data.smiles == ["O", "c1ccccc1", "CCN"] and data.target_names == ["logp"]
    np.testing.assert_array_equal(data.labels.ravel(), [-1.38, 2.13, np.nan])


@pytest.mark.parametrize(
    "name",
    [
        "clean.csv",
        "semicolon_decimal_comma.csv",
        "title_and_blank_rows.csv",
        "unicode_text_export.txt",
    ],
)
def test_shared_inputs(shared, name):
    data = kg.data.read_csv(shared / "inputs" / name)
    assert data.num_graphs == 6 and data.labels.mean() == pytest.approx(0.7767, abs=1e-4)


def test_lines_count_blank_rows_and_quoted_line_breaks(read):
    with pytest.warns(kg.data.InvalidRowsWarning, match="line 5: invalid"):
        data = read('name,smiles,y\n"two\nlines",C,1\n\nbad,C(,2\nnone,,3\n')
    assert [row.line for row in data.invalid] == [5, 6]


def test_identifiers_are_not_targets(read):
    rows = "".join(f"{i},{i + 1},{7 * i},{3 * i},C,{i / 2}\n" for i in range(12))
    assert read(",entry,Compound ID,num,smiles,acid\n" + rows).target_names == ["acid"]


def test_words_as_labels(read):
    assert read("smiles,y\nC,Yes\nN,no\n").labels.ravel().tolist() == [1, 0]
    data = read("smiles,y\nC,low\nN,high\nO,none\n", target_columns="Y")
    assert data.class_names == ["high", "low", "none"] and data.labels.ravel().tolist() == [1, 0, 2]


def test_smi(read):
    data = read("CCO ethyl alcohol\n\nCCN\n", "molecules.smi")
    assert data.smiles == ["CCO", "CCN"] and data.lines == [1, 3] and data.labels is None


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("smiles,y\n", {}, "no rows"),
        (b"PK\3\4\0\0\x81abc", {}, "not text"),
        (gzip.compress(CLEAN.encode())[:30], {}, "damaged gzip"),
        ("CCO,1\nCCN,2\n", {}, "no header"),
        ("a,b\nC,N\nO,CC\n", {}, "several columns of SMILES: 'a', 'b'.*--smiles-column"),
        ("a,b\n1,2\n", {}, "no column of SMILES"),
        (CLEAN, {"target_columns": ["logd"]}, "no column 'logd'.*'logp'"),
        ("smiles,y,y\nC,1,2\n", {}, "'y' is used twice"),
        ("smiles,y\nC,1\nN,>10\n", {}, "line 3, column 'y': '>10' is a censored"),
        ("smiles,y\nC,1\nO,2\nN,1O\n", {}, "line 4, column 'y': '1O' is not a number"),
        ("smiles,y,z\nC,1.5-,1\nO,2-,2\n", {}, "line 2, column 'y': '1.5-' is not a number"),
        ('smiles,y\nC,"1,234"\n', {}, "line 2, column 'y': '1,234' is ambiguous"),
        ("smiles,y\nC,1\nN,2,5\n", {}, "line 3: 3 cells"),
        ('smiles,y\nC,1\n"N,2\nO,3\n', {}, "line 3.*quotes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_the_cause(read, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)


@pytest.mark.filterwarnings("ignore::kerasgraph.data.InvalidRowsWarning")
@given(st.integers(0, len(CLEAN)), st.integers(0, 5), st.text(',;\t"\r\n\0 #1.e-C', max_size=4))
def test_damage_gives_a_result_or_a_message(tmp_path_factory, start, length, text):
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_bytes((CLEAN[:start] + text + CLEAN[start + length :]).encode())
    try:
        assert kg.data.read_csv(path).num_graphs > 0
    except ValueError as error:
        assert "damaged.csv" in str(error)


def test_written_text_stays_text_and_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.csv"
    write_table(path, ["a", "b", "c"], [["=1+1", "-1.5e-3", "@x"]])
    with pytest.raises(ZeroDivisionError):
        write_table(path, ["a"], ([str(1 / n)] for n in (1, 0)))
    assert list(csv.reader(path.read_text().splitlines()))[1] == ["'=1+1", "-1.5e-3", "'@x"]
    assert list(tmp_path.iterdir()) == [path]
