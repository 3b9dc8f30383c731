"""`patency simulate`: one run of a built-in simulator, or a list of what it takes."""

import json
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.text import Text

from patency.cli.terminal import assigned, table
from patency.errors import InvalidInputError, unknown
from patency.solver.catalogue import BUILT_IN, simulate
from patency.wording import number


def simulate_once(
    simulator: str, assignments: Sequence[str], save: Path | None, *, as_json: bool
) -> None:
    inputs = assigned(assignments)
    if save is None and simulator in BUILT_IN and "fields" in BUILT_IN[simulator].inputs:
        inputs.setdefault("fields", False)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("patency.solver").setLevel(logging.INFO if sys.stderr.isatty() else 0)
    result = simulate(simulator, {}, **inputs)
    if save is not None:
        result.save_files(save)
    if as_json:
        series = {name: values.tolist() for name, values in result.series.items()}
        print(json.dumps({"outputs": result.outputs, "series": series}))
        return
    rows = table("output", "value")
    for name, output in result.outputs.items():
        rows.add_row(name, number(output))
    Console().print(rows)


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
    rows.columns[0].no_wrap = True
    Console().print(rows)
