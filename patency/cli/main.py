"""The `patency` command: its verbs and their options."""

import io
import signal
import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from patency.cli import remote, tokens
from patency.cli.options import (
    AsJson,
    Earlier,
    EarlierRuns,
    Encoding,
    Headings,
    Simulators,
    Slots,
    Threads,
)
from patency.errors import InvalidInputError, PatencyError
from patency.starting import collect_seldom

app = typer.Typer(
    help="Find the best design of an expensive simulator in the fewest runs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(remote.app)
app.add_typer(tokens.app, name="token")


@app.command()
def run(
    study: Annotated[Path, Argument(metavar="STUDY.toml", help="The study file.")],
    as_json: AsJson = False,
    earlier: Earlier = None,
    headings: Headings = None,
    encoding: Encoding = None,
    fresh: Annotated[bool, Option("--fresh", help="Start anew rather than resume.")] = False,
    same_physics: Annotated[
        bool, Option("--same-physics", help="Resume although the simulator was edited.")
    ] = False,
    slots: Slots = None,
    threads: Threads = None,
) -> None:
    """Run a study to its end. Running it again resumes."""
    from patency.cli.run import Run, run_study
    from patency.settings import Settings
    from patency.storage.migrate import open_database

    runs = EarlierRuns.of(earlier, headings, encoding)
    database = open_database(settings := Settings.from_environment())
    opened = Run.open(settings, database, study, fresh=fresh, same_physics=same_physics)
    if runs:
        opened.import_table(runs)
    raise typer.Exit(run_study(opened, slots, threads, as_json=as_json))


@app.command()
def serve(
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    simulators: Simulators = None,
    slots: Slots = None,
    threads: Threads = None,
) -> None:
    """Serve the HTTP interface. Without a broker URL, run the trials too."""
    from patency.cli.serve import serve_http

    serve_http(host, port, simulators, slots, threads)


@app.command()
def dashboard(
    url: Annotated[
        str, Option(envvar="PATENCY_URL", help="Where `patency serve` listens.")
    ] = "http://127.0.0.1:8000",
) -> None:
    """Print a link that signs you in once. Run it where the server's database is."""
    from patency.cli.serve import print_another_link

    print_another_link(url)


@app.command()
def worker(
    simulators: Simulators = None,
    slots: Slots = None,
    threads: Threads = None,
    ranks: Annotated[
        int | None, Option(min=1, max=1024, help="MPI ranks for each stent-fem run. [default: 1]")
    ] = None,
) -> None:
    """Run trials for a server, through Postgres and Redis. SIGTERM drains."""
    from patency.cli.worker import work

    work(simulators, slots, threads, ranks)


@app.command()
def worker_health() -> None:
    """Succeed if a worker on this host is alive."""
    from patency.cli.worker import check_health

    check_health()


@app.command()
def simulate(
    simulator: Annotated[str, Argument(help="A built-in one, such as stent, or a study file.")],
    inputs: Annotated[
        list[str] | None,
        Argument(
            metavar="NAME=VALUE",
            help="Parameters; for a built-in one, options too, and none lists them.",
        ),
    ] = None,
    save: Annotated[
        Path | None, Option(metavar="FOLDER", help="Keep its curves and files here.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run a simulator once."""
    from patency.cli.simulate import describe, simulate_once

    if inputs or simulator.lower().endswith(".toml"):
        simulate_once(simulator, inputs or [], save, as_json=as_json)
    else:
        describe(simulator, as_json=as_json)


@app.command()
def benchmark(
    parts: Annotated[
        list[str] | None,
        Argument(metavar="PART", help="comparison, toy or stent. [default: all three]"),
    ] = None,
    problems: Annotated[
        str, Option(help="To compare on: names or groups (talk, papers, held-out, all), by commas.")
    ] = "talk",
    methods: Annotated[
        str, Option(help="To compare: names or groups (papers, all), by commas.")
    ] = "all",
    seeds: Annotated[int, Option(min=1, help="Runs of each method on each problem.")] = 10,
    budget: Annotated[int, Option(min=1, help="Trials in each, the start included.")] = 30,
    initial: Annotated[int, Option(min=0, help="Size of the start that they share.")] = 10,
    out: Annotated[Path, Option(help="For runs and figures.")] = Path("benchmark-results"),
    fresh: Annotated[bool, Option("--fresh", help="Use no run that the folder holds.")] = False,
    slots: Slots = None,
    as_json: AsJson = False,
) -> None:
    """Compare the methods, and redraw the papers' figures. Running it again resumes."""
    from patency.benchmark.archive import Archive
    from patency.benchmark.comparison import Plan
    from patency.cli.benchmark import run_benchmark

    plan = Plan.of(problems.split(","), methods.split(","), seeds, budget, initial)
    run_benchmark(parts or [], plan, Archive(out, fresh=fresh, slots=slots), as_json=as_json)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"patency {version('patency')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    collect_seldom()
    # A scheduler's SIGTERM deserves the same clean stop as Ctrl-C, which a shell makes
    # background jobs ignore.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the locale cannot spell
    warnings.formatwarning = lambda message, *_, **__: f"Note: {message}\n"
    try:
        app(prog_name="patency")
    except PatencyError as error:
        for line in str(error).splitlines():
            print(f"error: {line}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InvalidInputError) else 1)
    except Exception as error:
        from patency.logs import first_line
        from patency.storage.database import OUTAGES

        if isinstance(error, OUTAGES):
            sys.exit(f"error: the database is unavailable: {first_line(error)}")
        raise
