"""`patency simulate`: one run of a simulator, or a list of what it takes."""

import json
import logging
import sys
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from patency.cli.options import assigned
from patency.cli.terminal import messages, table
from patency.errors import InvalidInputError, unknown
from patency.files import write_folder
from patency.solver.catalogue import BUILT_IN, simulate
from patency.solver.result import Result
from patency.tables.runs import read_design
from patency.tables.writing import to_csv
from patency.trial import check_design
from patency.wording import number


def simulate_once(
    simulator: str, assignments: Sequence[str], save: Path | None, *, as_json: bool
) -> None:
    inputs = assigned(assignments)
    if simulator.lower().endswith(".toml"):
        result = _as_a_trial(Path(simulator), inputs)
    else:
        result = _built_in(simulator, inputs, fields=save is not None)
    series = {name: values.tolist() for name, values in result.series.items()}
    if save is not None:
        curves = {"series.csv": to_csv([list(series), *map(list, zip_longest(*series.values()))])}
        write_folder(save, files := (curves if series else {}) | result.files)
        messages().print(f"Saved in {save}: {', '.join(files) or 'nothing'}")
    if as_json:
        print(json.dumps({"outputs": result.outputs, "series": series}))
        return
    rows = table("output", "value")
    for name, output in result.outputs.items():
        rows.add_row(Text(name), number(output))
    Console().print(rows)


def _built_in(name: str, inputs: dict[str, Any], *, fields: bool) -> Result:
    if not fields and name in BUILT_IN and "fields" in BUILT_IN[name].inputs:
        inputs.setdefault("fields", False)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("patency.solver").setLevel(logging.INFO if sys.stderr.isatty() else 0)
    return simulate(name, {}, **inputs)


def _as_a_trial(path: Path, given: dict[str, Any]) -> Result:
    """Parameters that are not given take the middle of their range."""
    from patency.optimiser.space import Space
    from patency.worker.rehearsal import rehearse
    from patency.worker.simulators import read_study_file

    file = read_study_file(path)
    design = check_design(file.spec, Space.of(file.spec).middle | read_design(file.spec, given))
    messages().print("Running " + " ".join(f"{name}={number(v)}" for name, v in design.items()))
    return rehearse(file, design, lambda log: messages().print(log, end=""))


def describe(simulator: str, *, as_json: bool) -> None:
    if simulator not in BUILT_IN:
        raise InvalidInputError("simulator", unknown("simulator", simulator, BUILT_IN))
    entry = BUILT_IN[simulator]
    schemas = {"parameters": entry.parameters, "options": entry.options}
    if as_json:
        described = {name: schema.model_json_schema() for name, schema in schemas.items()}
        print(json.dumps(described | {"outputs": entry.outputs}))
        return
    rows = table("NAME", "default", "", title=entry.summary)
    for schema in schemas.values():
        for name, field in schema.model_fields.items():
            usual = "" if field.default in (None, ()) else number(field.default)
            default = "required" if field.is_required() else usual
            rows.add_row(name, default, Text(field.description or ""))
        rows.add_section()
    Console().print(rows)
