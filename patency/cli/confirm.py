"""`patency confirm`: a study's best designs, by two simulators side by side."""

from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from patency.cli import display
from patency.cli.connecting import Service
from patency.cli.options import assigned
from patency.cli.terminal import emit, messages, table
from patency.errors import InvalidInputError, unknown
from patency.replies import Confirmation, StudyState, StudyView
from patency.solver.catalogue import BUILT_IN
from patency.wording import number

NO_LONGER_FEASIBLE = 3


def confirm_best(
    reference: str, simulator: str, options: Sequence[str], count: int, as_json: bool
) -> int:
    service = Service.connect()
    study = service.find(reference)
    if service.home:
        if simulator not in BUILT_IN:
            cause = unknown("simulator", simulator, BUILT_IN)
            raise InvalidInputError("", f"{cause}. Your own needs a server, with --simulators")
        BUILT_IN[simulator].check_installed()
    rerun = service.client.study(study.confirm(simulator, count=count, **assigned(options)).id)
    now = rerun.status()
    with service.working_on(rerun.id, now.reason), display.live(messages(), now) as update:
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
    given = study.simulator.options if study.simulator else {}
    changed = [f"{n}={v}" for n, v in result.simulator.options.items() if given.get(n) != v]
    for heading in (first, "\n".join([result.simulator.name, *changed])):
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
