import subprocess
import sys
import tomllib

import pytest

from tests.support.studies import ROOT

SETUPTOOLS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]


def test_the_package_list_matches_the_disk():
    on_disk = {
        ".".join(["patency", *module.parent.relative_to(ROOT).parts]).replace(".patency", "")
        for folder in ROOT.iterdir()
        if (folder / "__init__.py").exists() and folder.name not in ("tests", "benchmarks")
        for module in folder.rglob("*.py")
    }
    assert set(SETUPTOOLS["packages"]) == on_disk


def test_the_checkers_see_every_root_folder():
    for package, folder in SETUPTOOLS["package-dir"].items():
        assert (ROOT / package.replace(".", "/")).resolve() == (ROOT / folder).resolve()


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("patency", {"numpy", "pydantic", "sqlalchemy"}),
        ("patency.cli.main", {"numpy", "pydantic", "sqlalchemy", "fastapi"}),
        ("patency.cli.studies", {"numpy", "sqlalchemy", "fastapi"}),
        ("patency.api.interface", {"numpy", "jinja2", "prometheus_client"}),
        ("patency.api.app", {"numba", "celery", "scipy", "sklearn", "alembic"}),
    ],
)
def test_importing_loads_no_library_that_it_does_not_need(module, unwanted):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-P", "-c", code], text=True).split()
    assert module in loaded
    assert not unwanted & set(loaded)
