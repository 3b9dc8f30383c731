import fcntl
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext
from sqlalchemy import String, exc, inspect, select, text, update

from patency.errors import SetupError
from patency.service import projects
from patency.service.records import StudyKey, load_study, update_study
from patency.settings import Settings
from patency.storage import tables
from patency.storage.database import Database
from patency.storage.migrate import migrate, open_database
from tests.support.http import Study


def described(connection):
    """What Alembic's comparison leaves out: checks, and the conditions of partial indexes."""
    schema = inspect(connection)
    return {
        table: (
            sorted((c["name"], c["sqltext"]) for c in schema.get_check_constraints(table)),
            sorted(
                (i["name"], [str(option) for option in i.get("dialect_options", {}).values()])
                for i in schema.get_indexes(table)
            ),
        )
        for table in tables.metadata.tables
    }


def test_the_migrated_schema_is_the_declared_one(database):
    with database.write() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
        migrated = described(connection)
        tables.metadata.drop_all(connection)
        tables.metadata.create_all(connection)
        assert described(connection) == migrated


def test_several_processes_may_migrate_at_once(database):
    with database.write() as connection:
        tables.metadata.drop_all(connection)
        connection.execute(text("DROP TABLE alembic_version"))
    rivals = [Database.at(database.url) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(migrate, rivals))
    for rival in rivals:
        rival.close()
    with database.read() as connection:
        assert connection.execute(select(tables.studies)).all() == []


def test_a_database_from_a_newer_version_is_refused(database):
    with database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(SetupError, match="newer Patency"):
        migrate(database)


def test_a_file_that_is_no_database_is_refused_and_left_alone(tmp_path):
    (tmp_path / "patency.db").write_text("my notes " * 100)
    with pytest.raises(SetupError, match="not a database"):
        open_database(Settings(home=tmp_path, database_url=None))
    assert (tmp_path / "patency.db").read_text() == "my notes " * 100


def test_the_lock_on_a_study_loses_no_update(database, client):
    key = StudyKey(Study.create(client, budget=1000).id)
    rivals = [Database.at(database.url) for _ in range(4)]

    def spend(rival):
        for _ in range(25):
            with rival.write() as connection:
                study = load_study(connection, key, lock=True)
                update_study(connection, key.id, spent=study.spent + 1)
        rival.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(spend, rivals))
    with database.read() as connection:
        assert load_study(connection, key).spent == 100


@pytest.mark.parametrize(
    "statement",
    [
        update(tables.studies).values(spent=21),
        update(tables.trials).values(state="complete"),
        update(tables.trials).values(state="queued", lease_expires_at=1),
        update(tables.trials).values(study_id="none"),
    ],
    ids=["over budget", "complete without outputs", "leased but not running", "orphan"],
)
def test_the_database_itself_refuses_a_broken_invariant(database, client, statement):
    Study.create(client).ask()
    with pytest.raises(exc.IntegrityError), database.write() as connection:
        connection.execute(statement)


def test_a_database_with_no_encoding_holds_any_text(postgres, tmp_path):
    url = postgres.new_database("ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0")
    database = open_database(Settings(home=tmp_path, database_url=url))
    projects.make_token(database, projects.NewToken(project="µm", label="test"))
    assert projects.list_tokens(database).tokens[0].project == "µm"
    database.close()


def test_a_migration_that_rebuilds_a_table_keeps_the_rows_that_refer_to_it(database, client):
    study = Study.create(client)
    trials = study.run(2)
    with database.change_schema() as connection:
        operations = Operations(MigrationContext.configure(connection))
        with operations.batch_alter_table("studies") as table:
            table.alter_column("reason", comment="why", type_=String(9000))
    assert study.trials() == trials


def test_postgres_finds_a_trial_by_its_key_before_it_has_any_statistics(postgres, tmp_path):
    database = open_database(Settings(home=tmp_path, database_url=postgres.new_database()))
    with database.read() as connection:
        query = "EXPLAIN SELECT * FROM trials WHERE study_id = 'a' AND number = 5 FOR NO KEY UPDATE"
        assert "pk_trials" in " ".join(connection.scalars(text(query)))
    database.close()


def test_a_home_on_a_shared_disk_is_used_by_one_host_at_a_time(tmp_path):
    (tmp_path / "hosts").mkdir()
    with (tmp_path / "hosts" / "another").open("w") as lock:
        print("node17", file=lock, flush=True)
        fcntl.flock(lock, fcntl.LOCK_SH)
        with pytest.raises(SetupError, match="in use on node17"):
            open_database(Settings(home=tmp_path, database_url=None))
    open_database(Settings(home=tmp_path, database_url=None)).close()
