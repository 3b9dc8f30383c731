"""The service from Python, with the verbs of `Optimiser`."""

import json
import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, SupportsFloat, TypeVar, overload
from urllib.parse import quote

import httpx

from patency.connection import Connection
from patency.errors import ConflictError, InvalidInputError, NothingToAskError, SimulationError
from patency.files import read_bytes, write_bytes
from patency.findings import (
    Diagnostics,
    Job,
    ModelChecks,
    Prediction,
    Predictions,
    Sensitivity,
    SobolIndex,
)
from patency.replies import (
    Answer,
    Confirmation,
    ConfirmationList,
    Imported,
    StudyPage,
    StudyState,
    StudyView,
    TrialPage,
    TrialView,
)
from patency.settings import Settings
from patency.solver.catalogue import read_study
from patency.spec import StudySpec
from patency.tables.observed import read_observed
from patency.tables.writing import rows_of
from patency.trial import Trial

if TYPE_CHECKING:
    from pandas import DataFrame

FilePath = str | PathLike[str]
Told = Mapping[str, SupportsFloat | None]
Page = TypeVar("Page", StudyPage, TrialPage)
Seen = TypeVar("Seen")
FORMATS = ("csv", "xlsx", "json", "html")


class Client:
    """`url` and `token` default to `PATENCY_URL` and `PATENCY_TOKEN`.

    A call is retried through an outage for `patience_seconds`, and never takes effect twice.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        patience_seconds: float = 300,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        settings = Settings.from_environment()
        token = token or (settings.token.get_secret_value() if settings.token else None)
        if not (url := url or settings.url) or not url.startswith(("http://", "https://")):
            raise InvalidInputError("url", "give one such as http://127.0.0.1:8000, or PATENCY_URL")
        headers = {b"Authorization": f"Bearer {token.strip()}".encode()} if token else {}
        timeout = httpx.Timeout(300, connect=5)
        try:
            http = httpx.Client(base_url=url, headers=headers, timeout=timeout, transport=transport)
        except httpx.InvalidURL as error:
            raise InvalidInputError("url", str(error)) from None
        self._connection = Connection(http, patience_seconds)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.http.close()

    def create(self, study: Mapping[str, Any] | StudySpec | FilePath) -> "Study":
        """Start a study, from its terms or its file."""
        terms = read_study(Path(study)) if isinstance(study, str | PathLike) else study
        body = StudySpec.parse(terms).model_dump(mode="json")
        return self.study(self._connection.call("POST", "/studies", body).json()["id"])

    def study(self, study_id: str) -> "Study":
        return Study(self._connection, study_id)

    def studies(self) -> list[StudyView]:
        """Newest first."""
        pages = _pages(self._connection, "/studies", StudyPage, limit=1000)
        return [study for page in pages for study in page.studies]

    def import_study(self, path: FilePath) -> "Study":
        """A whole study, from the JSON file that `Study.export` wrote."""
        reply = self._connection.call("POST", "/archives", content=read_bytes(Path(path)))
        return self.study(reply.json()["id"])


class Study:
    """One study on the service. Nothing is cached: each call and property asks it."""

    def __init__(self, connection: Connection, study_id: str) -> None:
        self.id = study_id
        self._connection = connection
        self._path = f"/studies/{quote(study_id, safe='')}"

    def __repr__(self) -> str:
        return f"<study {self.id} at {self._connection.http.base_url}>"

    def sibling(self, study_id: str) -> "Study":
        """Another study on the same service."""
        return Study(self._connection, study_id)

    def _call(self, method: str, path: str = "", body: object = None, **options: Any) -> bytes:
        return self._connection.call(method, self._path + path, body, **options).content

    def status(self) -> StudyView:
        return StudyView.model_validate_json(self._call("GET"))

    @property
    def best(self) -> TrialView | None:
        return self.status().best

    @property
    def pareto(self) -> list[TrialView]:
        return self.status().recommended

    @property
    def trials(self) -> list[TrialView]:
        pages = _pages(self._connection, f"{self._path}/trials", TrialPage, limit=10_000)
        return [trial for page in pages for trial in page.trials]

    def dataframe(self) -> "DataFrame":
        """A row a trial, with the columns of an export."""
        from pandas import DataFrame

        study = self.status()
        trials = [Trial(**{n: getattr(t, n) for n in Trial.__slots__}) for t in self.trials]
        header, *rows = rows_of(study, trials)
        return DataFrame(rows, columns=header).set_index(header[0])

    def ask(self, *, lease_seconds: float | None = None) -> TrialView:
        """A trial to run. If there is none, raises NothingToAskError, which says why."""
        answer = self.ask_for(1, lease_seconds=lease_seconds)
        if not answer.trials:
            raise NothingToAskError(str(answer.reason), temporary=answer.retry_after is not None)
        return answer.trials[0]

    def ask_for(self, count: int, *, lease_seconds: float | None = None) -> Answer:
        body = {"count": count, "lease_seconds": lease_seconds}
        return Answer.model_validate_json(self._call("POST", "/ask", body))

    def tell(
        self, trial: TrialView | int, outputs: Told | None = None, *, failed: str | None = None
    ) -> TrialView:
        return self._about(trial, "tell", outputs=outputs, failed=failed)

    def heartbeat(self, trial: TrialView | int) -> TrialView:
        """Renew a lease. Raises ConflictError if the trial is no longer yours."""
        return self._about(trial, "heartbeat")

    def _about(self, trial: TrialView | int, verb: str, **body: object) -> TrialView:
        if isinstance(trial, TrialView):
            body["attempt"] = trial.attempt or None
            trial = trial.number
        return TrialView.model_validate_json(self._call("POST", f"/trials/{trial:d}/{verb}", body))

    def add(
        self,
        parameters: Mapping[str, object],
        outputs: Told | None = None,
        *,
        failed: str | None = None,
    ) -> Imported:
        """A run made elsewhere. It takes no budget."""
        run = {"parameters": parameters, "outputs": outputs, "failed": failed}
        return Imported.model_validate_json(self._call("POST", "/trials", [run]))

    def import_table(self, path: FilePath, *, encoding: str | None = None) -> Imported:
        """Runs made elsewhere, from a CSV or xlsx file: all of its rows, or none."""
        options = {
            "params": {"encoding": encoding} if encoding else {},
            "content": read_bytes(Path(path)),
        }
        reply = self._call("POST", "/trials", headers={"Content-Type": "text/csv"}, **options)
        return Imported.model_validate_json(reply)

    def export(self, path: FilePath) -> None:
        """By the file's ending: the trials as .csv or .xlsx, the whole study as .json, or the
        report as .html."""
        if (kind := Path(path).suffix[1:].lower()) not in FORMATS:
            raise InvalidInputError(str(path), f"expected a name ending in .{', .'.join(FORMATS)}")
        write_bytes(Path(path), self._call("GET", f"/export.{kind}"))

    def change(self, **terms: object) -> StudyView:
        """Such as `budget=60`, `state="paused"` or `parameters={"x": {"low": 0, "high": 2}}`."""
        return StudyView.model_validate_json(self._call("PATCH", "", terms))

    def delete(self) -> None:
        self._call("DELETE")

    def wait(self, timeout: float = math.inf) -> StudyView:
        """Until it has finished. Raises ConflictError if it is paused or cancelled instead, and
        TimeoutError after `timeout` seconds."""
        last = deque(self.watch(timeout), maxlen=1).pop()
        if last.state is not StudyState.FINISHED:
            raise ConflictError(f"the study is {last.state}: {last.reason}")
        return last

    def watch(self, timeout: float = math.inf) -> Iterator[StudyView]:
        """Its status, again and again until it stops running."""
        for now in _polled(self.status, timeout):
            yield now
            if now.state is not StudyState.RUNNING:
                return
        raise TimeoutError(now.reason or f"the study is still running after {timeout:g} s")

    @overload
    def predict(self, designs: Mapping[str, Any]) -> Prediction: ...
    @overload
    def predict(self, designs: Sequence[Mapping[str, Any]]) -> list[Prediction]: ...
    def predict(self, designs: Any) -> Prediction | list[Prediction]:
        if isinstance(designs, Mapping):
            return self.predict([designs])[0]
        reply = self._call("POST", "/predict", {"designs": designs})
        return Predictions.model_validate_json(reply).predictions

    def sensitivity(self) -> dict[str, dict[str, SobolIndex]]:
        return Sensitivity.model_validate_json(self._call("GET", "/sensitivity")).outputs

    def diagnostics(self) -> dict[str, Diagnostics]:
        return ModelChecks.model_validate_json(self._call("GET", "/diagnostics")).outputs

    def confirm(self, simulator: str, *, count: int = 3, **options: object) -> Confirmation:
        """Start running the best designs again. `confirmations` shows how they turn out."""
        body = {"simulator": {"name": simulator, "options": options}, "count": count}
        return Confirmation.model_validate_json(self._call("POST", "/confirmations", body))

    def confirmations(self) -> list[Confirmation]:
        reply = self._call("GET", "/confirmations")
        return ConfirmationList.model_validate_json(reply).confirmations

    def emulate(self, signals: Sequence[str] = (), *, method: str = "auto") -> Job:
        """Start fitting an emulator to the trials' curves."""
        body = {"signals": signals, "method": method}
        return Job.model_validate_json(self._call("POST", "/emulators", body))

    def calibrate(
        self,
        observed: Mapping[str, Any] | FilePath,
        *,
        columns: Mapping[str, str] | None = None,
        encoding: str | None = None,
        **options: object,
    ) -> Job:
        """Start inferring the parameters behind observed curves: columns by the names of the
        simulator's series, or a table, whose headings `columns` may give by those names."""
        if isinstance(observed, str | PathLike):
            first = TrialPage.model_validate_json(
                self._call("GET", "/trials?state=complete&limit=1")
            ).trials
            series = (
                json.loads(self._call("GET", f"/trials/{first[0].number}/series")) if first else {}
            )
            if not series:
                raise ConflictError("the study has no curves")
            observed = read_observed(
                read_bytes(Path(observed)), list(series), columns or {}, encoding
            )
        known = {name: [v if v == v else None for v in observed[name]] for name in observed}
        return Job.model_validate_json(
            self._call("POST", "/calibrations", {"observed": known, **options})
        )

    def wait_for(self, job: Job, on_progress: Callable[[Job], object] = lambda job: None) -> Job:
        """The job with its `result`. Raises SimulationError if it fails."""
        for now in _polled(lambda: Job.model_validate_json(self._call("GET", f"/jobs/{job.id}"))):
            on_progress(now)
            if now.is_over:
                break
        if now.result is None:
            raise SimulationError(f"the job gave no result ({now.state}): {now.reason}")
        return now

    def save_emulator(self, job: Job, path: FilePath) -> None:
        """For `Emulator.load`."""
        write_bytes(Path(path), self._call("GET", f"/jobs/{job.id}/emulator.npz"))


def _polled(look: Callable[[], Seen], timeout: float = math.inf) -> Iterator[Seen]:
    """Less and less often, until the timeout."""
    began = time.monotonic()
    yield look()
    while (waited := time.monotonic() - began) < timeout:
        time.sleep(min(0.1 + waited / 20, 5, timeout - waited))
        yield look()


def _pages(connection: Connection, path: str, kind: type[Page], limit: int) -> Iterator[Page]:
    query: dict[str, object] = {"limit": limit}
    while True:
        yield (page := kind.model_validate_json(connection.call("GET", path, params=query).content))
        if page.next is None:
            return
        query["after"] = page.next
