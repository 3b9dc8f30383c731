"""`patency confirm`: a study's best designs, by two simulators side by side."""

from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from patency.cli import display
from patency.cli.connecting import find, working_here
from patency.cli.terminal import assigned, emit, messages, table
from patency.replies import Confirmation, StudyState, StudyView
from patency.settings import Settings
from patency.wording import number

NO_LONGER_FEASIBLE = 3


def confirm_best(
    reference: str, simulator: str, options: Sequence[str], count: int, as_json: bool
) -> int:
    study, settings = find(reference), Settings.from_environment()
    if not settings.url:
        from patency.worker.simulators import built_in_offer

        built_in_offer(simulator)  # refuses one that cannot run here, before anything is made
    rerun = study.sibling(study.confirm(simulator, count=count, **assigned(options)).id)
    now = rerun.status()
    if settings.url and now.reason:
        messages().print(now.reason)
    with working_here(rerun.id), display.live(messages(), now) as update:
        for now in rerun.watch():
            update(now)
    result = next(each for each in study.confirmations() if each.id == rerun.id)
    emit(result, _side_by_side(study.status(), result), as_json)
    if result.state is not StudyState.FINISHED:
        messages().print(f"error: the confirmation is {result.state}: {result.reason}")
        return 1
    return NO_LONGER_FEASIBLE * any(pair.no_longer_feasible for pair in result.designs)


def _side_by_side(study: StudyView, result: Confirmation) -> Table:
    first = study.simulator.name if study.simulator else "as told"
    rows = table("trial", "output", title=f"Run again as study {result.id}")
    for heading in (first, result.simulator.name):
        rows.add_column(Text(heading), justify="right")
    rows.add_column("")
    for pair in result.designs:
        verdict = Text(pair.verdict, "bold red" if pair.no_longer_feasible else "green")
        for index, name in enumerate(study.needed_outputs):
            values = (
                number((outputs or {}).get(name)) for outputs in (pair.original, pair.confirmed)
            )
            rows.add_row(
                "" if index else str(pair.trial), Text(name), *values, "" if index else verdict
            )
        rows.add_section()
    return rows
