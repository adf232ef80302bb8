"""The kinds and values of a catalogue's columns."""

import pytest

from hvdb.catalogue import table
from hvdb.errors import InputError


@pytest.fixture
def column(match):
    def read(cells, separator=";", name="x", **options):
        quoted = ('"' + cell.replace('"', '""') + '"' for cell in cells)
        lines = [
            f"id{separator}{name}",
            *(f"{number}{separator}{cell}" for number, cell in enumerate(quoted)),
        ]
        files = [f"{number}.jpg" for number in range(len(cells))]
        return match("\n".join(lines), "id", files=files, **options).column(name)

    return read


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-20", "", "N/A"], [1, -20, None, None]),
        (["007", "12"], ["007", "12"]),
        (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        (["12E3", "45E1"], ["12E3", "45E1"]),
        (["1,234.50", "2"], [1234.5, 2.0]),
        (["1.234,50", "1.234"], [1234.5, 1234.0]),
        (["1 234", "0,125"], [1234.0, 0.125]),
        (["$1,200.50", "$3", "#DIV/0!"], [1200.5, 3.0, None]),
        (["1\xa0200,50\xa0€", "３ €"], [1200.5, 3.0]),
        (["$5", "€5"], ["$5", "€5"]),
        (["9.50 USD", "1,200.00 USD"], [9.5, 1200.0]),
        (["EUR 9,50", "EUR 120,-"], [9.5, 120.0]),
        (["R$ 9,50", "R$ 1.200,00"], [9.5, 1200.0]),
        (["95 kr", "1 200 kr."], [95, 1200]),
        (["Rs. 1,20,000", "Rs. 95"], [120000, 95]),
        (["-$5.25", "($3.00)", "$-1"], [-5.25, -3.0, -1.0]),
        (["(1,200.50)", "2.50-", "3"], [-1200.5, -2.5, 3.0]),
        (["9 USD", "9 EUR"], ["9 USD", "9 EUR"]),
        (["CAD100", "CAD200"], ["CAD100", "CAD200"]),
        (["5 kg", "6 kg"], ["5 kg", "6 kg"]),
        (["4", "'-2"], [4, -2]),
        (["'007", "'=1+1", "'tis", "'-quoted-'"], ["007", "=1+1", "'tis", "'-quoted-'"]),
        (["2012.0", ""], [2012, None]),
        (["2024-01-05 10:00:00", "0000-00-00 00:00:00"], ["2024-01-05T10:00:00", None]),
        (["25.04.2024", "00.00.0000"], ["2024-04-25", None]),
        (["0000-00-00"], [None]),
        (["red|blue", "blue", "red"], [["red", "blue"], "blue", "red"]),
        (["['a', 'b, c']", '["d"]', "[]"], [["a", "b, c"], ["d"], None]),
        (["Paris, France", "Rome, Italy"], ["Paris, France", "Rome, Italy"]),
        (["Soft, warm and made of wool", "Soft"], ["Soft, warm and made of wool", "Soft"]),
        (["TRUE", "false"], [True, False]),
        (["38", "XL"], ["38", "XL"]),
        (["1.2.3", "1.10.2"], ["1.2.3", "1.10.2"]),
        (["2024-04-03", "2024/4/5 10:30"], ["2024-04-03", "2024-04-05T10:30:00"]),
        (["03/04/2024", "25/04/2024"], ["2024-04-03", "2024-04-25"]),
        (["03/04/2024", "4/25/2024 1:05 PM"], ["2024-03-04", "2024-04-25T13:05:00"]),
        (["03.04.2024"], ["2024-04-03"]),
        (["3 Apr 2024", "April 5, 2024", "06-Apr-24"], ["2024-04-03", "2024-04-05", "2024-04-06"]),
    ],
)
def test_columns_are_typed(column, cells, values):
    assert repr(column(cells)) == repr(values)


def test_ambiguous_values_are_not_guessed(column):
    with pytest.raises(InputError, match=r"line 3: '03/04/2024'.*date_order='dmy' or 'mdy'") as raised:
        column(["01/01/2024", "03/04/2024"])
    assert "--date-order dmy|mdy" in raised.value.for_command_line()
    assert column(["03/04/2024"], date_order="mdy") == ["2024-03-04"]
    with pytest.raises(InputError, match="decimal_mark"):
        column(["1.234"])
    assert column(["1.234"], decimal_mark="comma") == [1234]
    assert column(["1.234"], separator=",") == [1.234]


def test_the_last_row_of_a_long_table_has_its_say(column, monkeypatch):
    monkeypatch.setattr(table, "_CELLS_IN_A_BLOCK", 1)
    assert column(["1.234"] * 50 + ["2,5"])[::50] == [1234.0, 2.5]
    assert column(["$1"] * 50 + ["€1"])[::50] == ["$1", "€1"]


def test_a_stray_cell_is_named_and_a_row_of_units_spoils_no_type(column, match, caplog):
    assert column(["1", "about 2", "3"]) == ["1", "about 2", "3"]
    assert "line 3 has 'about 2'" in caplog.text
    matched = match("path,price\n,USD\nmug.jpg,5")
    assert (matched.catalogue.kinds, matched.without_picture) == (
        {"price": "integer"},
        ["c.csv, line 2"],
    )


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1", "2-", "3"], "line 3 has '2-'"),
        (["2024-01-05", "2024-02-31", "2024-03-01"], "line 3 has '2024-02-31'"),
        (["9 USD", "9 EUR"], "it mixes eur and usd"),
    ],
)
def test_a_column_that_nearly_has_a_kind_is_explained(column, caplog, cells, cause):
    assert column(cells) == cells
    assert cause in caplog.text


def test_lists_are_known_by_their_name_or_by_the_users_word(column):
    assert column(["sale, kitchen", "new"], name="tags") == [["sale", "kitchen"], "new"]
    assert column(["38,40", "42"], name="sizes") == [[38, 40], 42]
    assert column(["sale, kitchen"], name="tags", list_columns="") == ["sale, kitchen"]
    assert column(["Paris, France"], list_columns="X", kinds={"x": "text"}) == [["Paris", "France"]]


def test_a_stored_column_keeps_its_kind(column):
    assert column(["12"], kinds={"x": "text"}, forms={"x": "single"}) == ["12"]
    assert repr(column(["12.0"], kinds={"x": "float"})) == "[12.0]"
    assert column(["N/A"], kinds={"x": "float"}) == [None]


SHOP = """sku,image,image2,price,stock,added,tags
'007,mug.jpg,mug2.jpg,9.50 USD,'-2,0000-00-00,"sale, kitchen"
'008,cap.jpg,,12.00 USD,4,2024-01-05,sale
"""


def test_a_second_reading_gives_what_the_first_did(match):
    first = match(SHOP, "sku")
    expected = {"sku": "007", "price": 9.5, "stock": -2, "added": None, "tags": ["sale", "kitchen"]}
    assert (first.files[0], first.listings[0].columns) == (("007", "mug.jpg", "mug2.jpg"), expected)
    second = match(SHOP, "sku", kinds=first.catalogue.kinds, forms=first.catalogue.forms)
    assert (second.listings, second.catalogue.forms) == (first.listings, first.catalogue.forms)
