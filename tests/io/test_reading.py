import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import polars as pl
import pytest

from shrinkwise import InputError, read_table

CLEAN = "id,name,rating,votes\n007,Amélie à Paris,8.25,1200\n010,Léon,7.5,35\n011,Total Recall,6,1234567\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def read(text, **options):
    return read_table(io.BytesIO(text if isinstance(text, bytes) else text.encode()), **options)


def zipped(**files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def saved(write):
    frame = pl.read_csv(CLEAN.encode(), schema_overrides={"id": pl.String})
    write(frame, buffer := io.BytesIO())
    return buffer.getvalue()


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": SEMICOLONS,
    "declared separator": "sep=;\r\n" + SEMICOLONS,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "cp1252": ("Les films préférés des français, classés après la dernière enquête\n" + CLEAN).encode("cp1252"),
    "title": "Films, by rating\n\nExported:,2024-01-02\n\n" + CLEAN,
    "title with a comma over semicolons": "Films, 2024\n" + SEMICOLONS,
    "padded title": "Films,,,\n,,,\n" + CLEAN + ",,,\n,,,\n",
    "two-row header": "Film,,Score,\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n"),
    "footnotes": CLEAN + '\nRatings are as of May, when the poll closed\n"Two\nlines"\n* Provisional\n',
    "footnote with many commas": CLEAN + "Source: one, two, three, four, five and six\n",
    "repeated header": CLEAN.replace("010", "id,name,rating,votes\n010"),
    "padded header": CLEAN.replace("id,name,rating,votes", " ID , Name,RATING ,  Votes"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": CLEAN.replace("\n", ",\n").replace("votes,", "votes"),
    "space before quotes": CLEAN.replace(",1234567", ', "1,234,567"'),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(films=CLEAN),
    "parquet": saved(pl.DataFrame.write_parquet),
    "json lines": saved(pl.DataFrame.write_ndjson),
    "json": saved(pl.DataFrame.write_json),
    "workbook": saved(pl.DataFrame.write_excel),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(form):
    table = read(FORMS[form])
    assert table.frame.shape == (3, 4)
    assert table.labels("id").to_list() == ["007", "010", "011"]
    assert table.labels("name").to_list() == ["Amélie à Paris", "Léon", "Total Recall"]
    assert table.numbers("rating").to_list() == [8.25, 7.5, 6]
    assert table.counts("votes").to_list() == [1200, 35, 1234567]


@pytest.mark.parametrize(
    ("text", "columns", "rows"),
    [
        ("z\n1.5\n-2\n", ["z"], 2),
        ("z\n1,5\n-2,25\n", ["z"], 2),
        ("My scores\n\nz value\n1.5\n-2\n", ["z value"], 2),
        ("a,b\n1,2\n", ["a", "b"], 1),
        ("title,1,2,3\nUp,5,6,7\nIt,8,9,10\n", ["title", "1", "2", "3"], 2),
        (",hits,n\n0,5,6\n1,8,9\n", ["column_1", "hits", "n"], 2),
        (",z\n0,5\n1,8\n", ["column_1", "z"], 2),
        ("low,low,low_2\n1,2,3\n", ["low", "low_3", "low_2"], 1),
        ('"name" "hits"\n"A b" 5\n"C" 6\n', ["name", "hits"], 2),
        ('"hits" "n"\n"A" 5 9\n"C" 6 9\n', ["column_1", "hits", "n"], 2),
        ("*,^a$,n\nx,y,1\n", ["*_", "^a$_", "n"], 1),
        ('{"tags": [1], "n": 2}\n', ["tags", "n"], 1),
        ("name,tags,n\nUp,a|b|c,1\nIt,d|e|f,2\n", ["name", "tags", "n"], 2),
        ("name,a,b\nUp,NA,NA\nIt,1,2\nUs,3,4\nLast one of all,,\n", ["name", "a", "b"], 4),
        ("name,a,b\n#Alive,1,2\n*batteries not included,3,4\n", ["name", "a", "b"], 2),
    ],
)
def test_layouts(text, columns, rows):
    table = read(text)
    assert (table.frame.columns, len(table)) == (columns, rows)


def test_stray_quotes_stay_in_their_cells():
    assert read('name,n\n12" single,1\nLP,2\n7" single,3\n').frame["name"].to_list() == [
        '12" single',
        "LP",
        '7" single',
    ]
    assert read('name\tn\n"Weird" Al\t1\n"Open\t2\nLP\t3\n').frame["name"].to_list() == ['"Weird" Al', '"Open', "LP"]


@pytest.mark.parametrize("separator", [",", "\t"])
def test_stray_quotes_never_lose_a_row(separator):
    rng = np.random.default_rng(0)
    labels = ["plain", "plain", '12" single', 'six foot 2"', 'a "b" c', 'O"Brien'] + ['"Open'] * (separator == "\t")
    for _ in range(60):
        rows = [[str(row), rng.choice(labels), "5", rng.choice(labels)] for row in range(rng.integers(2, 9))]
        table = read("\n".join(map(separator.join, [["id", "name", "n", "remark"], *rows])) + "\n")
        assert table.frame.rows() == list(map(tuple, rows))


def test_json_as_python_writes_it():
    assert read('{"se": NaN}\n{"se": Infinity}\n{"se": 0.5}\n').numbers("se").to_list() == [None, float("inf"), 0.5]


def test_the_only_accent_may_be_in_the_last_row():
    text = "name,n\n" + "plain name,1\n" * 100_000 + "José Peña,2\n"
    assert read(text).frame["name"][-1] == "José Peña"


def test_encoding_can_be_named():
    assert read("name,n\nТо,1\n".encode("koi8-r"), encoding="koi8-r").frame["name"][0] == "То"  # noqa: RUF001


def test_names_are_found_in_any_spelling_or_suggested():
    table = read("At Bats,hits\n5,1\n")
    assert table.counts("at_bats").name == "At Bats"
    with pytest.raises(InputError, match=r"no column 'hist'\. Did you mean 'hits'"):
        table.counts("hist")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"", {}, "empty"),
        (b"\xef\xbb\xbf\r\n", {}, "no text"),
        ("a,b\n", {}, "no rows"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 9, {}, "not a table"),
        ("name,n\nUp,1\nSmith, Jo,2\nIt,3\n", {}, "Line 3 has 3 cells"),
        ('name,n\nUp,1\n"Open,2\nIt,3\n', {}, "Line 3 has a quote"),
        (FORMS["gzip"][:-20], {}, "cut short"),
        (FORMS["parquet"][:-20], {}, "damaged"),
        (FORMS["workbook"][:-200], {}, "cut short"),
        ('{"a": 1}\n{"a": \n', {}, "Line 2 is not valid JSON"),
        ("<!DOCTYPE html>\n<p>Sign in</p>", {}, "web page"),
        (zipped(a="1", b="2"), {}, "holds 2 files"),
        (CLEAN, {"sheet": 1}, "not one"),
        (CLEAN, {"encoding": "klingon"}, "no encoding"),
        (FORMS["cp1252"], {"encoding": "utf-8"}, "--encoding"),
        ("a," * 10_001 + "\n" + "1," * 10_001, {}, "limit is 10,000"),
        ("a,b\n1,2\n3," + "x" * 140_000, {}, "longer than the limit"),
        (",".join(f"c{i}" for i in range(5000)) + "\n" + "1,2\n" * 50_000, {}, "nearly all empty"),
        ('{"a":' + "[" * 100_000, {}, "nested deeper"),
        (gzip.compress(b"0" * 1_000_000) * 5000, {}, "unpacks to more"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 25 else "",
)
def test_refusals_name_the_cause(content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_as_saved_board_games(data):
    table = read_table(data / "as-saved/bgg_board_games.csv")
    assert (len(table), table.numbers("rating average")[0], table.counts("users rated")[0]) == (20_343, 8.79, 42_055)


def test_as_saved_indian_films(data):
    table = read_table(data / "as-saved/imdb_india.csv")
    votes = dict(zip(table.frame["Votes"], table.counts("votes"), strict=True))
    assert (len(table), table.numbers("rating").count()) == (15_509, 7_919)
    assert (votes["1,086"], votes["3,57,889"], votes["$5.16M"]) == (1086, 357_889, None)


def test_as_saved_spanish_films(data):
    text, sheet = (read_table(data / f"as-saved/filmaffinity.{ending}") for ending in ("csv", "xlsx"))
    assert text.counts("vote_count").to_list() == sheet.counts("votes").to_list()
    assert text.numbers("rate").to_list() == sheet.numbers("rate").to_list()


def test_as_saved_keywords(data):
    table = read_table(data / "as-saved/google_ads_keywords.csv")
    assert ((~table.is_unit).sum(), table.counts("impr").sum()) == (34, 43_665)


def test_as_saved_counties(data):
    table = read_table(data / "as-saved/iowa_cancer_incidence.csv", exclude=["Iowa(7)", "fips=00000"])
    assert (len(table), table.is_unit.sum(), table.frame["FIPS"][1]) == (101, 99, "00000")
    assert table.numbers("Lower 95% Confidence Interval")[2] == 531.4
