import io

import numpy as np
import polars as pl
import pytest

from shrinkwise import InputError, read_table
from shrinkwise.io.numbers import read_numbers


def values(cells, **options):
    return read_numbers(pl.Series("x", cells, pl.String), **options).values.to_list()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1,234", "2.5"], [1234, 2.5]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["1\u00a0234,5", "1\u202f000"], [1234.5, 1000]),
        (["1'234.5", "1\u2019000"], [1234.5, 1000]),
        (["$1,200.50", "-$3", "$-4", "(5.5)", "6-", "\u22127"], [1200.5, -3, -4, -5.5, -6, -7]),
        (["12,5 €", "3 €"], [12.5, 3]),
        (["12.5%", "3 %", "0"], [12.5, 3, 0]),
        (["8.7/10", "9/10"], [8.7, 9]),
        (["109 min", "90 mins", "12*"], [109, 90, 12]),
        (["1,5E-3", "2e2"], [0.0015, 200]),
        ([" 1.5 ", "inf", "+.5", "\uff11\uff12"], [1.5, np.inf, 0.5, 12]),
        (["1", "NA", " --", "#DIV/0!", "", None, "n/a", ".", "NaN", "*", "<5"], [1] + [None] * 10),
    ],
)
def test_measurements(cells, expected):
    assert values(cells) == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,086", "3,57,889", "8", "$5.16M"], [1086, 357_889, 8, None]),
        (["12.451 votos", "1 voto", "409 votos"], [12_451, 1, 409]),
        (["12.0", "3.0"], [12, 3]),
        (["12.000", "0.000"], [12, 0]),
        (["1.5K", "2M", "950", "(1,200)"], [1500, 2e6, 950, 1200]),
        (["1,000", "250", "2,000"], [1000, 250, 2000]),
    ],
)
def test_counts(cells, expected):
    assert values(cells, whole=True) == expected


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (["1,234", "5"], {}),
        (["12.451", "950"], {"wary": True}),
        (["12.000", "45.000"], {"whole": True}),
        (["12.451", "3.200"], {"whole": True, "hint": "point"}),
        (["1,5", "2.5"], {}),
    ],
)
def test_what_could_be_read_either_way_is_not_guessed(cells, options):
    with pytest.raises(InputError, match=rf"'x'.*{cells[0]} \(row 1\).*--decimal"):
        values(cells, **options)


def test_the_user_or_the_other_columns_settle_it():
    assert values(["1,234", "5"], decimal="comma") == [1.234, 5]
    assert values(["1,234", "5"], decimal="point") == [1234, 5]
    assert values(["1.234", "5"], decimal="comma") == [1234, 5]
    assert read_table(io.BytesIO(b"a;b\n1,234;0,5\n5;1\n")).numbers("a").to_list() == [1.234, 5]
    assert read_table(io.BytesIO(b"a;b\n1,234;0.5\n5;1\n")).numbers("a").to_list() == [1234, 5]


def test_a_cell_in_another_unit_or_style_is_noted_and_never_misread():
    assert values(["5 kg", "6 kg", "7 kg", "300 g"]) == [5, 6, 7, None]
    assert values(["5%", "6%", "0.07"]) == [5, 6, None]
    read = read_numbers(pl.Series("x", ["1.5", "2.5", "3,5", "<1"]))
    assert read.remarks.to_list() == [None, None, "unreadable x", "suppressed x"]
    assert "row 3, '3,5'" in read.notes[0]


def test_a_column_of_text_is_an_error():
    with pytest.raises(InputError, match=r"'x' is unreadable in 3 rows \(first: row 2, 'Up'\)"):
        values(["300", "Up", "It", "Us"])


@pytest.mark.parametrize(("group", "point"), [(",", "."), (".", ","), (" ", ","), ("'", "."), ("", ",")])
def test_formatted_numbers_come_back(group, point):
    rng = np.random.default_rng(0)
    numbers = (rng.choice([-1, 1], 500) * rng.lognormal(5, 4, 500)).round(3)
    cells = [f"{number:,.3f}".translate({ord(","): group, ord("."): point}) for number in numbers]
    assert values(cells) == numbers.tolist()
