"""Workbooks and SD files, the limits of all readers, and damage to any file."""

import contextlib
import csv
import gzip
import io
import re
import zipfile

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rdkit import Chem

import kerasgraph as kg

ROWS = [
    ["name", "smiles", "logp", "active"],
    ["water é", "O", -1.38, True],
    ["alanine", "C[C@H](N)C(=O)O", 2.13, False],
    ["unknown", "C/C=C/Cl", None, True],
]
NODES = [
    ["id", "label", "split", "f"],
    [1, "a", "train", 0.5],
    [2, "b", "val", 1],
    [3, "a", "test", 2],
]
EDGES = [["source", "target"], [1, 2], [2, 3]]


def workbook(*sheets):
    book, file = openpyxl.Workbook(write_only=True), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def sd_file(v3000=False, titles=True):
    file = io.StringIO()
    with Chem.SDWriter(file) as writer:
        writer.SetForceV3000(v3000)
        for name, smiles, logp, active in ROWS[1:]:
            molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
            molecule.SetProp("_Name", name * titles)
            molecule.SetProp("logp", "" if logp is None else str(logp))
            molecule.SetProp("active", str(active))
            writer.write(molecule)
    return file.getvalue()


def text(rows):
    file = io.StringIO()
    csv.writer(file).writerows(rows)
    return file.getvalue()


def saved(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


SDF = sd_file()
FILES = {
    "clean.csv": text(ROWS),
    "clean.xlsx": workbook(ROWS),
    "misnamed.csv": workbook(ROWS),
    "titled.xlsx": workbook([["Measured"], [], *([None, *row] for row in ROWS), [" "]]),
    "notes.xlsx": workbook([["Sent by", "the lab"]], [], ROWS),
    "as_text.xlsx": workbook(
        [[str(c or "").replace(".", ",") for c in row[:3]] + row[3:] for row in ROWS]
    ),
    "clean.sdf": SDF,
    "v3000.SDF": sd_file(v3000=True),
    "stripped.sdf": sd_file(titles=False).strip().removesuffix("$$$$"),
    "spaced.sdf": SDF.replace("$$$$\n", "$$$$\n\n\n"),
    "windows.sdf": SDF.replace("\n", "\r\n").encode("cp1252"),
    "zipped.sdf.gz": gzip.compress(SDF.encode("utf-16")),
    "own_smiles.sdf": SDF.replace(">  <logp>", "> <SMILES>\nC\n\n>  <logp>"),
}


@pytest.mark.parametrize("name", FILES)
def test_formats_read_alike(tmp_path, name):
    data = kg.data.read_csv(saved(tmp_path, name, FILES[name]))
    assert data.smiles == [row[1] for row in ROWS[1:]] and data.target_names == ["logp", "active"]
    np.testing.assert_array_equal(data.labels, [[-1.38, 1], [2.13, 0], [np.nan, 1]])


def test_nodes_and_edges_in_workbooks(tmp_path):
    graphs = [
        kg.data.read_node_csv(saved(tmp_path, "n", form(NODES)), saved(tmp_path, "e", form(EDGES)))
        for form in (text, workbook)
    ]
    for name in ("features", "edges", "labels", "ids"):
        np.testing.assert_array_equal(*(getattr(graph, name) for graph in graphs))


def test_a_bad_record_keeps_its_row_and_labels(tmp_path):
    first, second, third = (record + "$$$$\n" for record in SDF.split("$$$$\n")[:3])
    content = first.replace(" O  ", " F  ").replace(" H  ", " C  ")
    content += second.replace(" 13 12", " 99 12") + third
    with pytest.warns(kg.data.InvalidRowsWarning):
        data = kg.data.read_sdf(saved(tmp_path, "export.txt", content), "logp")
    assert [row.line for row in data.invalid] == [1, 1 + first.count("\n")]
    assert "valence" in data.errors[0] and "cannot read" in data.errors[1]
    np.testing.assert_array_equal(data.labels.ravel(), [-1.38, 2.13, np.nan])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("two.xlsx", workbook(ROWS, ROWS), "several sheets.*'Sheet', 'Sheet1'"),
        ("empty.xlsx", workbook([]), "is empty"),
        ("empty.smi", "\n", "has no rows of molecules"),
        ("formula.xlsx", workbook([*ROWS, ["x", "C", "=C2*2"]]), "line 5, cell C5.*not stored"),
        ("censored.xlsx", workbook([*ROWS, [], ["x", "C", ">10"]]), "line 6, column 'logp'"),
        ("old.xls", b"\xd0\xcf\x11\xe0" + bytes(600), "Save it as .xlsx"),
        ("table.sdf", text(ROWS), "not an SD file"),
        ("joined.sdf", SDF.replace("$$$$\n", "", 1), r"line \d+: a second molecule"),
        ("twice.sdf", SDF.replace("<active>", "<logp>"), "'logp' is repeated"),
        (
            "long.csv.gz",
            gzip.compress(b"smiles\n" + b"C" * 50_000_000, 1),
            "line 2: over the limit",
        ),
        ("wide.csv", "smiles" + ",y" * 20_000 + "\nC" + ",1" * 20_000, "line 1: 20,001 columns"),
    ],
    ids=lambda value: value if isinstance(value, str) and re.fullmatch(r"[\w.]+", value) else "",
)
def test_errors_name_the_cause(tmp_path, name, content, message):
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        kg.data.read_csv(saved(tmp_path, name, content))


def test_numbers_that_may_be_ids_are_never_taken_silently(tmp_path):
    rows = [["smiles", "Reg. No.", "vial", "logp"], *(["C", n, 9000 - n, n / 3] for n in range(7))]
    path = saved(tmp_path, "ids.csv", text(rows))
    with pytest.warns(UserWarning, match="'vial' never repeat.*not targets"):
        assert kg.data.read_csv(path).target_names == ["logp"]
    assert kg.data.read_csv(path, target_columns="vial").target_names == ["vial"]
    with pytest.warns(UserWarning, match="for want of others"):
        kg.data.read_csv(saved(tmp_path, "ids.csv", text(row[:3] for row in rows)))


DAMAGE = st.lists(
    st.tuples(
        st.floats(0, 1),
        st.integers(0, 12),
        st.binary(max_size=3)
        | st.sampled_from([b"$$$$\n", b"M  END\n", b"> <x>\n", b"\n", b'"', b",", b"-1", b"1e999"]),
    ),
    min_size=1,
    max_size=3,
)


def damaged(content, damage):
    content = content.encode() if isinstance(content, str) else content
    for share, length, insert in damage:
        start = int(share * len(content))
        content = content[:start] + insert + content[start + length :]
    return content


@contextlib.contextmanager
def result_or_message():
    try:
        yield
    except ValueError as error:
        assert "damaged" in str(error)  # the file's name


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "name", ["clean.csv", "clean.xlsx", "clean.sdf", "v3000.SDF", "zipped.sdf.gz", "list.smi"]
)
@given(damage=DAMAGE)
def test_damaged_molecules(tmp_path_factory, name, damage):
    content = damaged(FILES.get(name, "CCO ethanol\nc1ccccc1\tbenzene\n"), damage)
    with result_or_message():
        path = saved(tmp_path_factory.getbasetemp(), f"damaged-{name}", content)
        assert kg.data.read_csv(path).num_graphs


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(DAMAGE)
def test_a_damaged_sheet_inside_a_sound_archive(tmp_path_factory, damage):
    path = tmp_path_factory.getbasetemp() / "damaged.xlsx"
    with zipfile.ZipFile(io.BytesIO(FILES["clean.xlsx"])) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, damaged(old.read(name), damage if "sheet1" in name else []))
    with result_or_message():
        assert kg.data.read_csv(path).num_graphs


@given(DAMAGE, st.booleans())
def test_damaged_nodes_or_edges(tmp_path_factory, damage, of_nodes):
    paths = [
        saved(tmp_path_factory.getbasetemp(), f"damaged-{hit}", damaged(text(rows), damage * hit))
        for rows, hit in ((NODES, of_nodes), (EDGES, not of_nodes))
    ]
    with result_or_message():
        assert kg.data.read_node_csv(*paths).num_nodes
