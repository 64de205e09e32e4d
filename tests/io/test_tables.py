import gzip
import io

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from bridge.core import InputError, TooLargeError
from bridge.io import typed_tables
from bridge.io.formats import read_arrays
from bridge.io.source import Source
from tests.io.refusals import asks_for

CLEAN = {"id": [1, 2], "p": [0.5, -1.25]}


def read(content, name="t.csv", sheet=None):
    source = Source(name, content.encode() if isinstance(content, str) else content)
    return {column: values.tolist() for column, values in read_arrays(source, sheet).items()}


@pytest.mark.parametrize(
    "text",
    [
        "id,p\n1,0.5\n2,-1.25",
        "\ufeffid,p\r\n1,0.5\r\n2,-1.25\r\n",
        "sep=;\nid;p\n1;0,5\n2;-1,25\n",
        "id\tp\n1\t0,5\n2\t\u22121,25\n",
        'id, p\n"1", "5e-1"\n2 , -1.25 \n',
        "# id p\n1   0.5\n2 -1.25\n",
        "Results of run 3\nSaved on 2 May, by Kim\n\nid,p\n1,0.5\n\n,\n2,-1.25\n\n",
        "Results,\nid,p\n1,0.5\n2,-1.25\n",
        "id,p\n1,0.5\nid,p\n2,-1.25\n",
        "id,p,\n1,0.5,\n2,-1.25,\n",
        "# two words\nid p\n1 0.5 # the first\n% a remark\n2 -1.25\n# the end\n",
        "#saved on Monday, at noon\nid,p\n1,0.5\n#3,0.7\n%4,0.1\n2,-1.25\n",
        "```csv\nid,p\n1,0.5\n2,-1.25\n```\n",
        "id,p\n\uff11,0.5\n2,(1.25)\n",
        "id,p\n1,0.5\n2,1.25-\n",
        "#id,p\n1,0.5\n2,-1.25\n",
        "id,p,id\n1,0.5,1\n2,-1.25,2\n",
    ],
)
def test_forms_of_delimited_text_give_the_clean_table(text):
    assert read(text) == CLEAN


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("logit\n0.5\n-2\n", {"logit": [0.5, -2]}),
        (
            "a;b;c\n1,234.5;1.234,5;1\xa0234\n2,000;2.000;7\n",
            {"a": [1234.5, 2000], "b": [1234.5, 2000], "c": [1234, 7]},
        ),
        ("a;b\n1,335,030;122.750.697\n2,000;5.000\n", {"a": [1335030, 2000], "b": [122750697, 5000]}),
        ("note,n\n(1),1\n(2),2\n", {"note": ["(1)", "(2)"], "n": [1, 2]}),
        ("logit\n0,5\n-2\n", {"logit": [0.5, -2]}),
        ("0.5 1.5\n2.5 3.5\n", {"column 0": [0.5, 2.5], "column 1": [1.5, 3.5]}),
        ("0,1\n0.5,1.5\n", {"0": [0.5], "1": [1.5]}),
        ("0,1,2\n3,4,0.5\n", {"column 0": [0, 3], "column 1": [1, 4], "column 2": [2, 0.5]}),
        (",index,y\n0,7,NA\n1,3,EU\n", {"level_0": [0, 1], "index": [7, 3], "y": ["NA", "EU"]}),
        ("id\n18446744073709551617\n18446744073709551618\n", {"id": ["18446744073709551617", "18446744073709551618"]}),
        ('id,y\n999,0\n"1,000",1\n', {"id": ["999", "1,000"], "y": [0, 1]}),
        (
            "id,s\na,train\nb,test\n7,test\n8,train\n",
            {"id": ["a", "b", "7", "8"], "s": ["train", "test", "test", "train"]},
        ),
        ("u,v\na,b\nc,d\ne,f\ng,7\n", {"u": ["a", "c", "e", "g"], "v": ["b", "d", "f", "7"]}),
    ],
)
def test_no_row_is_lost_and_no_value_changed(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", "a,b\n1,2\n3,4\n5\n", "'5' has 1 fields"),
        ("t.csv", "label,label\n1,2\n", "more than one column named 'label'"),
        ("t.csv", "logit,logit\n1,2\n", "more than one column named 'logit'"),
        ("t.dat", b"\x80\x02]q\x01(K\x01e.", "not text"),
        ("t.tar.gz", "a", "Unpack it"),
        ("t.mat", "a", "only as a graph"),
        ("t.csv.gz", gzip.compress(b"a,b\n1,2\n" * 9)[:-9], "truncated"),
        ("t.csv", "a,b\n", "empty"),
        ("t.csv", "\n\n", "empty"),
        ("t.csv", "", "empty"),
        ("t.jsonl", '{"a": 1}\n{"a": \n', "line 3"),
        ("t.parquet", "a,b\n1,2\n", "not a Parquet file"),
        ("t.pkl", "a", "Save it as one of"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content, name)


@pytest.mark.parametrize(
    "text",
    [
        '{"id": 1, "p": 0.5}\n\n{"p": "-1.25", "id": 2}\n',
        '[{"id": 1, "p": 0.5},\n {"id": 2, "p": -1.25}]',
        '{\n "id": [1, 2],\n "p": [0.5, -1.25],\n "epoch": 3\n}',
    ],
)
def test_forms_of_json_give_the_clean_table(text):
    assert read(text, "t.json") == CLEAN


def test_nested_records_become_columns_and_missing_lists_nan():
    text = '{"p": {"a": 0.5}, "z": [1, 2]}\n{"p": {"a": 1}, "z": null}\n'
    np.testing.assert_equal(read(text, "t.jsonl"), {"p.a": [0.5, 1], "z": [[1, 2], [np.nan, np.nan]]})


def test_parquet_keeps_the_index_of_a_slice():
    frame = pd.DataFrame({"y": pd.Categorical(list("abab")), "z": [[1.0, 2.0]] * 4}).iloc[2:]
    assert read(frame.to_parquet(), "t.parquet") == {"y": ["a", "b"], "z": [[1, 2]] * 2, "index": [2, 3]}


def test_parquet_drops_an_index_that_no_longer_fits_its_rows():
    stream = io.BytesIO()
    pyarrow.parquet.write_table(pa.Table.from_pandas(pd.DataFrame({"y": range(9)}).iloc[5:]).slice(2), stream)
    assert read(stream.getvalue(), "t.parquet") == {"y": [7, 8]}


def workbook(**sheets):
    stream = io.BytesIO()
    with pd.ExcelWriter(stream) as writer:
        for title, columns in sheets.items():
            pd.DataFrame(columns).to_excel(writer, sheet_name=title, index=False)
    return stream.getvalue()


def test_the_only_sheet_with_a_table_is_read():
    assert read(workbook(about={"notes": ["first try"]}, scores=CLEAN), "t.xlsx") == CLEAN


def test_among_several_tables_the_user_names_the_sheet():
    content = workbook(val={"id": [8, 9]}, test=CLEAN)
    assert read(content, "t.xlsx", "test") == CLEAN
    for sheet in (None, "other"):
        with asks_for("--sheet", match="sheets val, test"):
            read(content, "t.xlsx", sheet)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_is_read_as_it_was_written_however_few_its_letters(encoding):
    minus = "-" if encoding == "cp1252" else "\u2212"
    text = "label,logit\n" + "".join(f"\u00e9,{minus}0.{i + 100}\n" for i in range(300))
    arrays = read_arrays(Source("p.csv", text.encode(encoding)))
    assert (arrays["label"][0], arrays["logit"][0]) == ("\u00e9", -0.1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("word", ["\u00e9", "\u00df", "\u20ac", "S\u00e3o", "\u2019"])
def test_one_accent_in_a_short_file_is_kept(encoding, word):
    mark = "\ufeff" if "16" in encoding else ""
    assert read(f"{mark}label,p\r\n{word},0.5\r\n".encode(encoding)) == {"label": [word], "p": [0.5]}


def test_bytes_of_another_encoding_keep_their_words_apart():
    assert len(set(read(b"label,p\n\x81@,0.5\n\x8d@,0.25\n")["label"])) == 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('a,b\n"1,234",0.5\n"5,678",2\n', [1234, 5678]),
        ('a,b\n"-1,234",0.5\n999,2\n', [-1234, 999]),
        ("a;b\n1.234;0,5\n5.678;2\n", [1234, 5678]),
        ("a;b\n1,234;0,5\n5,678;2\n", [1.234, 5.678]),
        ("a;b\n1.234;0.5\n5.678;2\n", [1.234, 5.678]),
        ("a;b\n1.234;1\n5.678;2\n", [1.234, 5.678]),
        ("a;b\n1,234;1\n0,678;2\n", [1.234, 0.678]),
        ("a;b\n1,234;1\n5,678;2\n", ["1,234", "5,678"]),
    ],
)
def test_the_other_columns_tell_thousands_from_decimals(text, expected):
    assert read(text)["a"] == expected


@pytest.mark.parametrize(
    ("top", "header"),
    [
        ("# Saved by run 3 of 5\n# id p\n", ["id", "p"]),
        ("% 2 rows of 2\n", ["column 0", "column 1"]),
        ("% sym weighted\n% 2 2\n", ["column 0", "column 1"]),
        ("# Nodes: 2\n", ["column 0", "column 1"]),
    ],
)
def test_comments_above_a_table_are_no_rows(top, header):
    assert read(f"{top}1 0.5\n2 -1.25\n") == dict(zip(header, CLEAN.values(), strict=True))


@pytest.mark.parametrize(
    ("header", "names"),
    [("#,0,1", ["index", "0", "1"]), ("# y,2019,2020", ["y", "2019", "2020"]), ("% sure,a,b", ["% sure", "a", "b"])],
)
@pytest.mark.parametrize("delimiter", ",\t")
def test_a_header_may_start_with_a_comments_sign(header, names, delimiter):
    assert list(read(f"{header}\n1,0.5,0.5\n2,0.25,0.75\n".replace(",", delimiter))) == names


def test_a_cell_may_start_with_a_comments_sign():
    assert read("# of tag,tag\n1,#ai\n2,#ml\n") == {"of tag": [1, 2], "tag": ["#ai", "#ml"]}
    assert read("#ai,1\n#ml,2\n#db,3\n")["column 0"] == ["#ai", "#ml", "#db"]
    assert read("kind,n\nsum of it,1\n% of it,2\n")["kind"] == ["sum of it", "% of it"]
    assert read("p,n\n0.5,1\n#DIV/0!,2\n0.1,3\n")["p"] == ["0.5", "#DIV/0!", "0.1"]


@pytest.mark.parametrize("name", ["t.content", "t.cites", "t.edgelist", "t.dat", "t", "t.csv.gz"])
def test_any_text_ending_is_a_table(name):
    assert read("id\tp\n1\t0.5\n2\t-1.25\n", name) == CLEAN


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "npz", "xlsx"])
def test_any_format_may_be_gzipped(suffix):
    frame, stream = pd.DataFrame(CLEAN), io.BytesIO()
    np.savez(stream, **CLEAN)
    content = {
        "csv": frame.to_csv(index=False).encode(),
        "jsonl": frame.to_json(orient="records", lines=True).encode(),
        "parquet": frame.to_parquet(index=False),
        "npz": stream.getvalue(),
        "xlsx": workbook(scores=CLEAN),
    }
    assert read(gzip.compress(content[suffix]), f"t.{suffix}.gz") == CLEAN


def test_columns_of_one_name_are_numbered():
    assert read("node_id\tnode_id\n1\t2\n3\t4\n") == {"node_id 1": [1, 3], "node_id 2": [2, 4]}
    assert read("f,g,f\n0,1,0\n") == {"f 1": [0], "g": [1], "f 2": [0]}


@pytest.mark.parametrize("cell", ["{};{}", "{} {}", '"{},{}"', '"({}, {})"', "[{} {}]", "{}; {};"])
def test_fractions_in_one_cell_are_a_vector(cell):
    text = f"id,p\n1,{cell.format(0.25, 0.75)}\n2,\n3,{cell.format(1, '-1e-3')}\n"
    np.testing.assert_equal(read(text)["p"], [[0.25, 0.75], [np.nan, np.nan], [1, -0.001]])


def test_a_vector_may_have_decimal_commas():
    assert read("id\tp\n1\t0,25;0,75\n2\t1;0\n")["p"] == [[0.25, 0.75], [1, 0]]


@pytest.mark.parametrize("cells", [["3;17", "4;5"], ["1 234.5", "2 000.25"], ["0.5;1", "0.5;1;2"], ["1.2.3", "1.2.4"]])
def test_tags_thousands_and_uneven_cells_are_no_vectors(cells):
    assert read("id,c\n" + "".join(f"{i},{cell}\n" for i, cell in enumerate(cells)))["c"] == cells


def test_the_attributes_in_an_edge_list_of_networkx_become_columns():
    graph, stream = nx.Graph([("a", "b", {"weight": np.float64(0.5), "kind": "x y"}), ("b", "c")]), io.BytesIO()
    nx.write_edgelist(graph, stream)
    expected = {"source": ["a", "b"], "target": ["b", "c"], "weight": [0.5, np.nan], "kind": ["x y", ""]}
    np.testing.assert_equal(read(stream.getvalue(), "g.edgelist"), expected)


def test_dates_in_a_numpy_file_are_text():
    np.savez(stream := io.BytesIO(), day=np.array(["2024-01-31", "NaT"], "datetime64[D]"))
    assert read(stream.getvalue(), "t.npz") == {"day": ["2024-01-31", ""]}


def test_the_shortcuts_for_long_columns_of_text_change_no_value(tmp_path, monkeypatch):
    n = 3000
    columns = {
        "id": [f"card-{i * 7919}" for i in range(n)],
        "name": [[f"n{i}", f"\u00e9{i}", None][i % 3] for i in range(n)],
        "type": [[" user", "item", None][i % 3] for i in range(n)],
        "grade": pd.Categorical([["1", "2"][i % 2] for i in range(n)], categories=["none of them", "1", "2"]),
    }
    pd.DataFrame(columns).to_parquet(path := tmp_path / "t.parquet", index=False, row_group_size=1000)
    monkeypatch.setattr(typed_tables, "_MANY_ROWS", 10)
    expected = {name: [(cell or "").strip() for cell in cells] for name, cells in columns.items()}
    found = {name: values.tolist() for name, values in read_arrays(Source.at(path)).items()}
    assert found == {**expected, "grade": [1, 2] * (n // 2)}


def test_a_long_repeated_word_among_varied_ones_is_still_measured_first(tmp_path, monkeypatch):
    words = ["x" * 5000] * 1000 + [f"word {i}" for i in range(1000)]
    pd.DataFrame({"text": words}).to_parquet(path := tmp_path / "t.parquet")
    monkeypatch.setattr(typed_tables, "_MANY_ROWS", 10)
    monkeypatch.setattr("bridge.io.source.MAX_UNPACKED_BYTES", 10**6)
    with pytest.raises(TooLargeError):
        read_arrays(Source.at(path))


def test_a_first_row_with_a_gap_is_no_title():
    assert read("p1,,0,1,1,Tides\np2,1,0,0,1,Logic\np3,0,1,0,1,Tides\n")["column 0"] == ["p1", "p2", "p3"]


def test_a_first_row_with_a_bad_cell_is_no_header():
    assert read("oops,7,2,900\n1,3,4,800\n2,5,1,700\n")["column 1"] == [7, 3, 5]
    assert list(read("city,2019,2020,2021\n1,3,4,8\n2,5,1,7\n")) == ["city", "2019", "2020", "2021"]


@pytest.mark.parametrize("first", [2**53, -(2**60), 2**62])
def test_long_ids_beside_blanks_stay_apart(first):
    frame = pd.DataFrame({"user": pd.array([first, first + 1, None], dtype="Int64"), "p": [0.5, 1e20, 1]})
    files = {
        "t.csv": frame.to_csv(index=False),
        "t.parquet": frame.to_parquet(),
        "t.json": frame.to_json(orient="records"),
    }
    for name, content in files.items():
        columns = read(content, name)
        assert (columns["user"], columns["p"][:2]) == ([str(first), str(first + 1), ""], [0.5, 1e20])
