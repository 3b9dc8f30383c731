"""Tables as people and their programs save them."""

import io
import itertools
import math
from zipfile import ZipFile

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from patency import InvalidInputError
from patency.spec import StudySpec
from patency.tables.records import Table
from patency.tables.runs import read_runs

SPEC = StudySpec.parse(
    {
        "budget": 1,
        "parameters": {
            "Mass": {"low": 0, "high": 9},
            "metal": {"choices": ["steel", "cobalt"]},
            "n": {"low": 1, "high": 9, "integer": True},
            "width": {"value": 3},
        },
        "objective": {"minimise": "peak_load"},
    }
)
EXPECTED = [
    ({"Mass": 1.5, "metal": "steel", "n": 2, "width": 3}, {"peak_load": -1234.5}),
    ({"Mass": 2.5e-7, "metal": "cobalt", "n": 3, "width": 3}, {"peak_load": None}),
]
CLEAN = "Mass,metal,n,peak_load\n1.5,steel,2,-1234.5\n2.5e-7,cobalt,3,\n"
NOTED = "Mass,metal,n,peak_load,note\n"


def read(content, encoding=None):
    content = content.encode() if isinstance(content, str) else content
    return [
        (design, verdict.outputs) for design, verdict in read_runs(SPEC, content, encoding).runs
    ]


def workbook(**sheets):
    book = Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def edited(book, old, new):
    with ZipFile(io.BytesIO(book)) as source, ZipFile(content := io.BytesIO(), "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(old, new))
    return content.getvalue()


SHEET = [["Runs"], [], [None, "Mass", "metal", "n", "peak_load"], [None, 1.5, "steel", 2, -1234.5]]
SHEET += [[], [None, 2.5e-7, "cobalt", 3, "#N/A"]]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t").replace("steel", "\uff53\uff54\uff45\uff45\uff4c"),
        "sep=;\nMass;metal;n;peak_load\n1,5;steel;2;-1.234,5\n;;;\n2,5E-07;cobalt;3;#DIV/0!\n",
        'Mass,metal,n,peak_load\n"1,5",steel,2,"\u22121 234,5"\n"2,5e-7",cobalt,3,NaN\n',
        'Last year, "final"\n\nnote, MASS ,Metal,N,Peak Load\n'
        '"a, b",1.5, Steel ,2.0,"-1,234.5"\n\n,2.5D-7,COBALT,3,Inf\n',
        '% Model,a.mph\n% Title,"3" stent"\n% Mass (kg),metal,n,peak_load (N)\n'
        "1.5,steel,2,-1234.5\n2.5E-7,cobalt,3,NaN\n",
        "% Table: 1\n% Mass (kg)   metal   n   peak_load (N)\n"
        "1.5    steel   2   -1234.5\n2.5E-7   cobalt  3   NaN\n",
        CLEAN.replace("\n2.5", "\nMass,metal,n,peak_load\n% more\n2.5"),
        workbook(notes=[["Mass"]], runs=SHEET),
        CLEAN.replace("load\n", "load\n[kg],,-,N m\n"),
        CLEAN.replace("peak_load", "Peak (load)").replace(",3,", ",3,FAILED"),
        CLEAN.replace("peak_load\n", "Peak\n,,,load\n"),
        CLEAN.replace("load\n", "load\nkg,,1,N\n").replace("\n2.5", "\nkg,,1,N\n2.5"),
        workbook(runs=[*SHEET[:3], [None, "kg", "type", None, "N"], *SHEET[3:]]),
        '"Two\nlines";\nMass;metal;n;peak_load;note\n1,5;steel;2;-1234,5;"a\n% b"\n'
        "2,5e-7;cobalt;3;;\n",
    ],
    ids=itertools.count(),
)
def test_every_way_of_saving_gives_the_same_runs(content):
    assert read(content) == EXPECTED
    assert type(read(content)[0][0]["n"]) is int


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_needs_the_option_that_the_error_names(encoding):
    content = f"Läufe\n{CLEAN}".encode(encoding)
    with pytest.raises(InvalidInputError, match="--encoding"):
        read(content)
    assert read(content, encoding) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        (
            CLEAN.replace("peak_load", "peek_load"),
            r"row 1, which lacks peak_load \(is it 'peek_load'",
        ),
        (CLEAN.replace("n,peak", "n,n,peak"), "columns 3 and 4 could each be n"),
        (
            CLEAN.replace("1.5", "1,5"),
            "row 2: 5 cells under 4 headings; do its numbers have decimal",
        ),
        (CLEAN.replace("1.5", "1.5 g"), "row 2, column Mass: '1.5 g' is not a number"),
        (CLEAN.replace("1.5,steel,2,-1234.5", "1 g,steel,2 x,"), "row 2, column Mass"),
        (CLEAN.replace("Mass", "Mass (%),Mass (g)"), "columns 1 and 2 could each be Mass"),
        (CLEAN.replace("1.5", ""), "row 2, column Mass: it is empty"),
        (CLEAN.replace("cobalt", "kobalt"), "row 3, column metal: .* did you mean 'cobalt'"),
        ('Mass,metal,n,peak_load\n1,steel,2,"1,234"\n', "'1,234' could have decimals or thousands"),
        ("Mass;metal;n;peak_load\n1;steel;2;1.234\n", "'1.234' could have decimals or thousands"),
        (workbook(a=SHEET, b=SHEET), "the sheets 'a' and 'b'"),
        (workbook(a=SHEET)[:-99], "not a readable .xlsx"),
        (NOTED + '1,steel,2,3,"big\n2,steel,2,3,\n', "row 2: .* is a quote left open"),
        (NOTED + '1,steel,2,3,"big\n2,steel,2,3,"small\n', "row 2: .* is a quote left open"),
        (workbook(a=[*SHEET, [None, 1, "steel", 2, "=B7*2"]]), "row 7, column peak_load: '=B7"),
        (workbook(a=[*SHEET, *[{"XFD": 1}] * 1300]), "the sheet 'a' is too large"),
        (edited(workbook(a=SHEET), b'<row r="3"', b'<row r="9"'), "row 4 comes after row 9"),
        (edited(workbook(a=SHEET), b'<c r="B4"', b'<c r="F4"'), "row 4 has cells out of order"),
        (edited(workbook(a=SHEET), b"</row>", b"<c/>" * 10**5 + b"</row>"), "or too many"),
        (edited(workbook(a=SHEET), b"</cellXfs>", b"<xf/>" * 10**6), "too many styles"),
        (CLEAN + "\n" * 2**20, "more than 1,048,576 lines"),
        ("1," * 10**6, "row 1: longer than"),
        (CLEAN.replace("1.5", "1" * 100_000 + "g"), "is not a number"),
    ],
    ids=itertools.count(),
)
def test_what_is_wrong_or_ambiguous_is_refused_by_row_and_column(content, message):
    with pytest.raises(InvalidInputError, match=message):
        read(content)


def test_a_unit_in_a_heading_is_pointed_out():
    (note,) = read_runs(SPEC, CLEAN.replace("Mass", "Mass [mg]").encode()).notes
    assert "'Mass [mg]' was read as Mass" in note


def test_a_comment_that_may_be_a_run_is_pointed_out():
    (note,) = read_runs(SPEC, f"{CLEAN}% end\n# 1,steel,2,3\n".encode()).notes
    assert note.endswith("skipped as comments: 1, from row 5")


@pytest.mark.parametrize("heading", ["state", "Status"])
def test_a_row_marked_as_failed_is_failed_whatever_its_outputs(heading):
    rows = ["Failed,", "CRASH,no licence", "OK,", " Running,", "dubious,"]
    content = f"Mass,metal,n,peak_load,{heading},Notes\n1,steel,2,0," + "\n1,steel,2,0,".join(rows)
    table = read_runs(SPEC, content.encode())
    reasons = [verdict.failure for _, verdict in table.runs]
    assert (
        reasons
        == [f"the table marks it as {why}" for why in ("Failed", "CRASH; no licence")] + [None] * 2
    )
    assert table.notes == ["runs marked 'dubious', as in row 6, were read as complete"]


@pytest.mark.parametrize(
    ("ending", "states", "noted"),
    [
        (",Not run yet,,", [], False),
        (",pruned,,", ["failed"], True),
        ("5,Error-free,,", ["complete"], True),
        ("5,Finished (diverged),,", ["complete"], True),
        ("5,steady,failed,", ["failed"], False),
    ],
)
def test_no_word_on_a_runs_state_is_misread_in_silence(ending, states, noted):
    content = f"Mass,metal,n,peak_load,state,status,Notes,Notes\n1,steel,2,{ending}"
    table = read_runs(SPEC, content.encode())
    assert ([verdict.state for _, verdict in table.runs], bool(table.notes)) == (states, noted)


@pytest.mark.parametrize(
    ("heading", "noted"), [("Power (mW)", False), ("Power (MW)", True), ("power_mW (%)", True)]
)
def test_only_a_unit_that_is_surely_the_names_own_goes_unremarked(heading, noted):
    assert bool(Table.read(f"{heading}\n1".encode(), None, ["power_mW"]).notes) == noted


def test_a_file_that_was_cut_off_is_pointed_out():
    (note,) = read_runs(SPEC, CLEAN[:-2].encode()).notes
    assert note == "rows that end early were read as empty there: 1, from row 3"


def test_other_headings_can_be_named_even_if_they_are_swapped():
    content = CLEAN.replace("Mass,metal,n", "n,Alloy,Mass").encode()
    table = read_runs(SPEC, content, None, {"Mass": "n", "n": "Mass", "metal": "alloy"})
    assert [(design, verdict.outputs) for design, verdict in table.runs] == EXPECTED


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5))
@example([1.234])
def test_numbers_with_decimal_commas_are_read_exactly(values):
    rows = "".join(f"1;steel;2;{value!r}\n" for value in values).replace(".", ",")
    assert [o["peak_load"] for _, o in read(f"Mass;metal;n;peak_load\n{rows}")] == values


@settings(max_examples=300)
@given(
    st.integers(0, len(CLEAN)), st.text(',;\t"\n\r%#.e-+019 \0é()_', max_size=6), st.integers(0, 3)
)
def test_a_damaged_table_is_read_or_refused_and_nothing_else(at, insertion, cut):
    try:
        runs = read(CLEAN[:at] + insertion + CLEAN[at + cut :])
    except InvalidInputError:
        return
    assert all(math.isfinite(design["Mass"]) for design, _ in runs)
