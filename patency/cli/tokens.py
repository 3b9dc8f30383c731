"""`patency token`: run where the database can be reached, since that is the authority."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from patency.cli.options import AsJson

if TYPE_CHECKING:
    from patency.storage.database import Database

app = typer.Typer(help="Make, list and revoke tokens.", no_args_is_help=True)


def _database() -> "Database":
    from patency.settings import Settings
    from patency.storage.migrate import open_database

    database = open_database(settings := Settings.from_environment())
    if settings.url:
        print(f"This works on {database.address}, not through PATENCY_URL.", file=sys.stderr)
    return database


@app.command()
def create(
    project: Annotated[str, Option(help="Whose studies it opens; made if new.")] = "default",
    label: Annotated[str, Option(help="Who or what will hold it.")] = "unlabelled",
) -> None:
    """Make a token and print it. It cannot be shown again."""
    from patency.service.projects import NewToken, make_token

    print(make_token(_database(), NewToken.parse({"project": project, "label": label})))


@app.command("list")
def list_(as_json: AsJson = False) -> None:
    """List the tokens of every project."""
    from rich.console import Console
    from rich.text import Text

    from patency.cli.terminal import table
    from patency.service.projects import list_tokens

    listed = list_tokens(_database())
    if as_json:
        print(listed.model_dump_json(ensure_ascii=True))
        return
    rows = table("id", "project", "label", "made", "revoked")
    for token in listed.tokens:
        days = (f"{day:%Y-%m-%d}" if day else "" for day in (token.created_at, token.revoked_at))
        rows.add_row(str(token.id), Text(token.project), Text(token.label), *days)
    Console().print(rows)


@app.command()
def revoke(token_id: Annotated[int, Argument(metavar="ID", min=1, max=2**31 - 1)]) -> None:
    """Revoke a token at once. Its project's studies stay."""
    from patency.service.projects import revoke_token

    revoke_token(_database(), token_id)
    print(f"Token {token_id} is revoked.")
