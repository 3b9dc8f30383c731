"""The verbs that work on a server, with `PATENCY_URL` and `PATENCY_TOKEN`, or on the local home."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from patency.cli.options import AsJson, Earlier, EarlierRuns, Encoding, Headings

app = typer.Typer()

Which = Annotated[str, Argument(metavar="STUDY", help="Its id, its name or its file.")]
Number = Annotated[int, Argument(min=0, help="The trial's number.")]
Save = Annotated[Path | None, Option(metavar="FILE.npz", help="Keep the emulator here too.")]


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
def submit(
    study: Annotated[Path, Argument(metavar="STUDY.toml")],
    earlier: Earlier = None,
    headings: Headings = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Start a study, for workers or for ask and tell."""
    from patency.cli import studies

    studies.submit(study, EarlierRuns.of(earlier, headings, encoding), as_json)


@app.command("list")
def list_(as_json: AsJson = False) -> None:
    """List the studies."""
    from patency.cli import studies

    studies.list_studies(as_json)


@app.command()
def show(study: Which, as_json: AsJson = False) -> None:
    """Show a study's progress and best design."""
    from patency.cli import studies

    studies.show(study, as_json)


@app.command()
def watch(study: Which, as_json: AsJson = False) -> None:
    """Follow a study until it stops running."""
    from patency.cli import studies

    raise typer.Exit(studies.watch(study, as_json))


@app.command()
def change(
    study: Which,
    ranges: Annotated[
        list[str] | None,
        Argument(metavar="NAME=LOW:HIGH", help="New bounds or limits; either end may stay."),
    ] = None,
    budget: Annotated[int | None, Option(help="Trials in all.")] = None,
    state: Literal["paused", "running", "cancelled"] | None = None,
    terms: Annotated[
        Path | None, Option(metavar="STUDY.toml", help="Take all the terms of this file.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Change a study's bounds, limits, budget or state."""
    from patency.cli import studies

    studies.change(study, {"budget": budget, "state": state}, ranges or [], terms, as_json)


@app.command()
def delete(
    study: Which, yes: Annotated[bool, Option("--yes", help="Do not ask first.")] = False
) -> None:
    """Remove a study for good."""
    from patency.cli import studies

    studies.delete(study, sure=yes)


@app.command()
def workers(as_json: AsJson = False) -> None:
    """List the workers that are alive."""
    from patency.cli import studies

    studies.list_workers(as_json)


@app.command()
def ask(
    study: Which,
    count: Annotated[int, Option(help="Designs at once.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Get designs to run yourself."""
    from patency.cli import trials

    raise typer.Exit(trials.ask(study, count, as_json))


@app.command()
def tell(
    study: Which,
    trial: Number,
    outputs: Annotated[
        list[str] | None, Argument(metavar="NAME=VALUE", help="What the run gave.")
    ] = None,
    failed: Annotated[str | None, Option(metavar="WHY", help="It gave no result.")] = None,
    as_json: AsJson = False,
) -> None:
    """Report a trial's outputs, or that it failed."""
    from patency.cli import trials

    trials.tell(study, trial, outputs or [], failed, as_json)


@app.command()
def cancel(study: Which, trial: Number, as_json: AsJson = False) -> None:
    """Give up a pending trial; it returns to the budget."""
    from patency.cli import trials

    trials.cancel(study, trial, as_json)


@app.command("trials")
def list_trials(study: Which, as_json: AsJson = False) -> None:
    """List a study's trials."""
    from patency.cli import trials

    trials.list_trials(study, as_json)


@app.command("trial")
def show_trial(
    study: Which,
    trial: Number,
    save: Annotated[Path | None, Option(metavar="FOLDER", help="Put its files here.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show one trial, with its log."""
    from patency.cli import trials

    trials.show_trial(study, trial, save, as_json)


@app.command()
def predict(
    study: Which,
    values: Annotated[
        list[str] | None,
        Argument(metavar="NAME=VALUE", help="Those left out are the best design's."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show what the model expects of a design."""
    from patency.cli import trials

    trials.predict(study, values or [], as_json)


@app.command("import")
def import_(
    study: Annotated[str, Argument(metavar="STUDY", help="Or, alone, an exported .json file.")],
    table: Annotated[Path | None, Argument(metavar="TABLE", help="CSV or xlsx.")] = None,
    headings: Headings = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Add earlier runs to a study, or bring in a whole one."""
    from patency.cli import studies

    studies.import_file(study, table, headings or [], encoding, as_json)


@app.command()
def export(
    study: Which,
    path: Annotated[Path, Argument(metavar="FILE", help="Ending in .csv, .xlsx, .json or .html.")],
    force: Annotated[bool, Option("--force", help="Replace a table that has other runs.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write the trials as a table, or the whole study as JSON."""
    from patency.cli import studies

    studies.export(study, path, as_json, force=force)


@app.command()
def report(
    study: Which,
    path: Annotated[Path | None, Argument(metavar="FILE.html")] = None,
    as_json: AsJson = False,
) -> None:
    """Write a study's report, as one HTML file."""
    from patency.cli import studies

    studies.export(study, path, as_json)


@app.command()
def confirm(
    study: Which,
    simulator: Annotated[str, Argument(help="Such as stent-fem.")],
    options: Annotated[
        list[str] | None, Argument(metavar="NAME=VALUE", help="The simulator's options.")
    ] = None,
    count: Annotated[int, Option(help="How many of the best designs.")] = 3,
    as_json: AsJson = False,
) -> None:
    """Run the best designs again, at another accuracy.

    Or on another simulator: one that is built in, or that a worker offers.
    """
    from patency.cli.confirm import confirm_best

    raise typer.Exit(confirm_best(study, simulator, options or [], count, as_json))


Signals = Annotated[
    list[str] | None, Option("--signal", help="A series to emulate. [default: all that vary]")
]
Method = Annotated[str, Option(help="auto, gp-time, gp-pca, pce-time or pce-pca.")]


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
    headings: Headings = None,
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
    """Infer a subject's parameters from observed curves."""
    from patency.cli import curves

    fitting = {"signals": signals or [], "method": method, "emulator": emulator}
    sampling = {"exact": exact, "correlated": correlated, "seed": seed, "draws": draws}
    curves.calibrate(
        study, observed, headings or [], save, as_json, encoding=encoding, **fitting, **sampling
    )


@app.command()
def jobs(
    study: Which,
    job: Annotated[str | None, Argument(help="The one to show.")] = None,
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """List a study's emulators and calibrations, or show one."""
    from patency.cli import curves

    curves.show_jobs(study, job, save, as_json)
