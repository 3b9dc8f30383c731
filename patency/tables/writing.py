"""A study's trials as a table. Users' text never becomes a formula."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from patency.parameters import Value
from patency.replies import StudyView, TrialView
from patency.trial import Trial

Row = list[Value | None]

_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")


def rows_of(study: StudyView, trials: Sequence[Trial | TrialView]) -> Iterator[Row]:
    """The header, then a row a trial. `best` marks the best feasible trial, or the Pareto front."""
    given = (name for trial in trials for name in trial.outputs or ())
    outputs = [
        n for n in dict.fromkeys((*study.needed_outputs, *given)) if n not in study.parameters
    ]
    theirs = [*study.parameters, *outputs]
    ours = ["trial", "state", "feasible", "best", "in_bounds", "imported", "failure"]
    *before, after = (f"({name})" if name in theirs else name for name in ours)
    yield [*before, *theirs, after]
    for trial in trials:
        yield [
            *(
                trial.number,
                trial.state.value,
                trial.feasible,
                trial.number in study.recommended_numbers,
            ),
            *(study.admits(trial.parameters), trial.imported),
            *(trial.parameters[name] for name in study.parameters),
            *map((trial.outputs or {}).get, outputs),
            trial.failure,
        ]


def guarded(cell: Value | None) -> Value | None:
    """A spreadsheet shows text after an apostrophe as it is."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def to_csv(rows: Iterable[Row]) -> bytes:
    """With a byte-order mark, without which Excel misreads UTF-8. All text is quoted, so that a
    semicolon in it starts no cell where semicolons separate."""
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(guarded, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")


def to_xlsx(rows: Iterable[Row]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)
    sheet = book.create_sheet("trials")
    sheet.freeze_panes = "A2"

    def as_text(text: str) -> object:
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", text))
        cell.data_type = "s"
        return cell

    header = next(rows := iter(rows))
    for column, heading in enumerate(header, 1):
        sheet.column_dimensions[get_column_letter(column)].width = max(len(str(heading)), 10) + 2
    for row in chain([header], rows):
        sheet.append([as_text(cell) if isinstance(cell, str) else cell for cell in row])
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()
