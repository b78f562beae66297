import datetime

import openpyxl
import pytest

from shrinkwise import InputError, read_table


@pytest.fixture
def book(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "About"
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    day = datetime.date(2024, 5, 1)
    rows = [[], ["Report"], [], ["id", "country", "day", "p", "n"], ["007", "NA", day, 1.25e-12, 30]]
    for row in [*rows, [], ["008", "DE", day, "<0.1", 12], ["009", "FR", day, 0.5, 8], [], ["Source: a survey"]]:
        sheet.append([None, *row])
    book.save(path := tmp_path / "book.xlsx")
    return path


@pytest.mark.parametrize("sheet", [None, "data", 2, "2"])
def test_a_sheet_keeps_its_types_text_and_precision(book, sheet):
    table = read_table(book, sheet=sheet)
    assert table.frame.drop("p").row(0) == ("007", "NA", datetime.date(2024, 5, 1), 30)
    assert table.numbers("p").to_list() == [1.25e-12, None, 0.5]


def test_the_choice_of_sheet_is_told(book):
    assert "Read the sheet 'Data'" in read_table(book).notes[0]
    with pytest.raises(InputError, match="Did you mean 'Data'"):
        read_table(book, sheet="Dta")


def test_a_far_off_cell_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ZZ1000000"] = "a", "stray"
    book.save(path := tmp_path / "sparse.xlsx")
    with pytest.raises(InputError, match="stray cell"):
        read_table(path)
