"""The calls that programs make, as a FastAPI application."""

from importlib.metadata import version

from fastapi import FastAPI

from patency.api import errors, evidence, fleet, jobs, knowledge, studies, transfers, trials
from patency.api.context import Context

DESCRIPTION = """
Create a study. If it names a simulator, workers run it to its end; if not, ask for designs,
run them yourself and tell the results. Send `Authorization: Bearer TOKEN` with every call.
"""


def create_interface(context: Context) -> FastAPI:
    app = FastAPI(
        title="Patency",
        version=version("patency"),
        description=DESCRIPTION,
        generate_unique_id_function=lambda route: route.name,
        # FastAPI's own pages run scripts from another host, beside the dashboard's cookie.
        docs_url=None,
        redoc_url=None,
    )
    app.state.context = context
    errors.install(app)
    for resource in (studies, trials, evidence, knowledge, jobs, transfers, fleet):
        app.include_router(resource.router)
    return app
