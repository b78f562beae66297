import io

import polars as pl
import pytest

from shrinkwise import InputError, read_table


def read(rows, **options):
    return read_table(io.BytesIO(("name,n\n" + rows.replace("|", "\n")).encode()), **options)


@pytest.mark.parametrize(
    ("rows", "totals"),
    [
        ("a,10|b,20|Total,30", [2]),
        ("TOTAL,99|a,10|b,20", [0]),
        ("a,10|b,20|Total: account,500|Grand total,900", [2, 3]),
        ("a,10|b,20|Subtotal,30|c,1|d,2|Subtotal,3", [2, 5]),
        ("a,10|b,20|East Total,30|c,15|d,25|West Total,40|Grand Total,70", [2, 5, 6]),
        ("All regions,30|a,10|b,20", [0]),
        ("a,10|b,20|,30", [2]),
        ("1,10|2,20|3,5|Total,35", [3]),
        ("a,10|b,20|,31", []),
        ("a,10|b,20|Total Recall,500", []),
        ("a,10|Eclipse total,40|All About Eve,7|b,20", []),
        ("Shell,10|Total,40|BP,20", []),
        ("a,10|b,20|Total,31|c,1|d,2|Total,3", [2, 5]),
        ("Shell,90|Total,40|BP,20|Total,7|Esso,55|Total,12", []),
        ("a,10|b,20|All of Me,30|c,1|" + "All Is Lost,50|d,7|" * 9, []),
        ("Total,10|Total,40", []),
    ],
)
def test_totals(rows, totals):
    table = read(rows)
    assert (~table.is_unit).arg_true().to_list() == totals
    assert table.counts("n").is_null().arg_true().to_list() == totals
    assert read(rows, keep_totals=True).is_unit.all()


@pytest.mark.parametrize(
    ("exclude", "rows"), [("iowa", [0]), ("Iowa*", [0, 1]), ("N=7", [2]), (["US (1)", "Iowa"], [0, 2])]
)
def test_exclude(exclude, rows):
    assert (~read("Iowa,5|Iowa County,6|US (1),7|Polk,8", exclude=exclude).is_unit).arg_true().to_list() == rows


def test_an_exclusion_that_matches_nothing_is_an_error():
    with pytest.raises(InputError, match=r"Did you mean 'Iowa\(7\)'"):
        read("Iowa(7),5|Polk,8", exclude="Iowa")


def test_results_line_up_with_their_rows():
    table = read("Total,30|a,10|x,1|b,20|c,lots|d,4", exclude="x")
    table.counts("n")
    joined = table.with_results(pl.DataFrame({"shrunk": [1, 2, 3, 4], "shrunk_note": [None, None, "missing", "odd"]}))
    assert joined["shrunk"].to_list() == [None, 1, None, 2, 3, 4]
    assert joined["shrunk_note"].to_list() == ["total row", None, "excluded row", None, "unreadable n", "odd"]
