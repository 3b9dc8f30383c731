"""The verbs that work on a server, with `PATENCY_URL` and `PATENCY_TOKEN`, or on the local home."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from patency.cli.options import AsJson

app = typer.Typer()

Which = Annotated[str, Argument(metavar="STUDY", help="Its id, its name or its file.")]
Encoding = Annotated[str | None, Option(help="Of a CSV file that is not UTF-8, such as cp1252.")]
Pairs = Annotated[list[str] | None, Argument(metavar="[NAME=VALUE]...")]


@app.command()
def init(
    path: Annotated[Path, Argument(metavar="FILE")] = Path("study.toml"), as_json: AsJson = False
) -> None:
    """Write a study file, with comments, to edit."""
    import json

    from patency.errors import InvalidInputError
    from patency.files import starter_study, write_bytes

    if path.exists():
        raise InvalidInputError(str(path), "it exists already; name another file")
    write_bytes(path, starter_study().encode())
    print(
        json.dumps({"path": str(path)})
        if as_json
        else f"Wrote {path}. Edit it, then `patency run` it."
    )


@app.command()
def submit(study: Annotated[Path, Argument(metavar="STUDY.toml")], as_json: AsJson = False) -> None:
    """Start a study, and leave it to the workers or to ask and tell."""
    from patency.cli import verbs

    verbs.submit(study, as_json)


@app.command("list")
def list_(as_json: AsJson = False) -> None:
    """List the studies."""
    from patency.cli import verbs

    verbs.list_studies(as_json)


@app.command()
def show(study: Which, as_json: AsJson = False) -> None:
    """Show a study's progress and best design."""
    from patency.cli import verbs

    verbs.show(study, as_json)


@app.command()
def watch(study: Which, as_json: AsJson = False) -> None:
    """Follow a study until it stops running."""
    from patency.cli import verbs

    raise typer.Exit(verbs.watch(study, as_json))


@app.command()
def change(
    study: Which,
    budget: Annotated[int | None, Option(help="Trials in all.")] = None,
    state: Annotated[str | None, Option(help="paused, running or cancelled.")] = None,
    terms: Annotated[
        Path | None,
        Option(metavar="STUDY.toml", help="Take the bounds, limits and budget of this file."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Pause, resume, cancel or extend a study, or change its bounds and limits."""
    from patency.cli import verbs

    verbs.change(study, budget, state, terms, as_json)


@app.command()
def ask(
    study: Which,
    count: Annotated[int, Option(help="Designs at once.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Get designs to run yourself."""
    from patency.cli import verbs

    raise typer.Exit(verbs.ask(study, count, as_json))


@app.command()
def tell(
    study: Which,
    trial: Annotated[int, Argument(min=0, help="The number that `ask` gave.")],
    outputs: Pairs = None,
    failed: Annotated[str | None, Option(metavar="WHY", help="It gave no result.")] = None,
    as_json: AsJson = False,
) -> None:
    """Report a trial's outputs, or that it failed."""
    from patency.cli import verbs

    verbs.tell(study, trial, outputs or [], failed, as_json)


@app.command("import")
def import_(
    words: Annotated[
        list[str],
        Argument(metavar="STUDY TABLE | WHOLE.json", help="Runs for a study, or a whole study."),
    ],
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Add earlier runs from CSV or xlsx, or bring in a whole study that was exported."""
    from patency.cli import verbs

    verbs.import_file(words, encoding, as_json)


@app.command()
def export(
    study: Which,
    path: Annotated[Path, Argument(metavar="FILE", help="Ending in .csv, .xlsx or .json.")],
    as_json: AsJson = False,
) -> None:
    """Write the trials as a table, or the whole study as JSON."""
    from patency.cli import verbs

    verbs.export(study, path, as_json)


@app.command()
def report(
    study: Which,
    path: Annotated[Path | None, Argument(metavar="[FILE.html]")] = None,
    as_json: AsJson = False,
) -> None:
    """Write a study's report, as one HTML file."""
    from patency.cli import verbs

    verbs.export(study, path, as_json)


@app.command()
def confirm(
    study: Which,
    simulator: Annotated[str, Argument(help="Such as stent-fem.")],
    options: Pairs = None,
    count: Annotated[int, Option(help="How many of the best designs.")] = 3,
    as_json: AsJson = False,
) -> None:
    """Run a study's best designs again, on another simulator or accuracy, and compare."""
    from patency.cli.confirm import confirm_best

    raise typer.Exit(confirm_best(study, simulator, options or [], count, as_json))


Signals = Annotated[
    list[str] | None, Option("--signal", help="A series to emulate. [default: all that vary]")
]
Method = Annotated[str, Option(help="auto, gp-time, gp-pca, pce-time or pce-pca.")]
Save = Annotated[Path | None, Option(metavar="FILE.npz", help="Keep the emulator here too.")]


@app.command()
def emulate(
    study: Which,
    signals: Signals = None,
    method: Method = "auto",
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """Fit an emulator to a study's curves. In the local home, a study file is run first."""
    from patency.cli import curves

    curves.emulate(study, signals or [], method, save, as_json)


@app.command()
def calibrate(
    study: Which,
    observed: Annotated[Path, Argument(help="A table with the times, and one signal or more.")],
    headings: Annotated[
        list[str] | None,
        Argument(metavar="[SERIES=HEADING]...", help="Where the table has other names."),
    ] = None,
    signals: Signals = None,
    method: Method = "auto",
    emulator: Annotated[str | None, Option(metavar="JOB", help="Use its emulator again.")] = None,
    exact: Annotated[bool, Option("--exact", help="Correct against the simulator.")] = False,
    correlated: Annotated[bool, Option("--correlated/--white", help="The noise.")] = True,
    draws: Annotated[
        int | None, Option(help="From the posterior. [default: 8000; exact, 1600]")
    ] = None,
    seed: int = 0,
    encoding: Encoding = None,
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """Infer a subject's parameters from observed curves, through an emulator of a study's."""
    from patency.cli import curves

    fitting = {"signals": signals or [], "method": method, "emulator": emulator}
    sampling = {"exact": exact, "correlated": correlated, "seed": seed, "draws": draws}
    curves.calibrate(
        study, observed, headings or [], save, as_json, encoding=encoding, **fitting, **sampling
    )
