"""One study on a service."""

import json
import math
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsFloat, TypeVar, overload
from urllib.parse import quote

from patency.client.connection import Connection
from patency.errors import ConflictError, InvalidInputError, NothingToAskError, SimulationError
from patency.files import read_bytes, write_bytes
from patency.findings import (
    Diagnostics,
    Job,
    JobList,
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
    StudyState,
    StudyView,
    TrialPage,
    TrialView,
)
from patency.tables.observed import read_observed
from patency.tables.writing import rows_of

if TYPE_CHECKING:
    from pandas import DataFrame

FilePath = str | PathLike[str]
Told = Mapping[str, SupportsFloat | None]
Seen = TypeVar("Seen")
FORMATS = ("csv", "xlsx", "json", "html")


class Study:
    """One study on the service. Nothing is cached: each call and property asks it."""

    def __init__(self, connection: Connection, study_id: str) -> None:
        self.id = study_id
        self._connection = connection
        self._path = f"/studies/{quote(study_id, safe='')}"

    def __repr__(self) -> str:
        return f"<study {self.id} at {self._connection.http.base_url}>"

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
        pages = self._connection.pages(f"{self._path}/trials", TrialPage, limit=10_000)
        return [trial for page in pages for trial in page.trials]

    def dataframe(self) -> "DataFrame":
        """A row a trial, with the columns of an export."""
        from pandas import DataFrame

        header, *rows = rows_of(self.status(), self.trials)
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

    def cancel(self, trial: TrialView | int) -> TrialView:
        """Give up a pending trial. It returns to the budget, and nothing is learned."""
        return TrialView.model_validate_json(self._call("POST", _at(trial, "/cancel")))

    def _about(self, trial: TrialView | int, verb: str, **body: object) -> TrialView:
        if isinstance(trial, TrialView):
            body["attempt"] = trial.attempt or None
        return TrialView.model_validate_json(self._call("POST", _at(trial, f"/{verb}"), body))

    def trial(self, number: int) -> TrialView:
        return TrialView.model_validate_json(self._call("GET", _at(number)))

    def log(self, trial: TrialView | int) -> str:
        """What its simulator has printed."""
        return self._call("GET", _at(trial, "/log")).decode()

    def series(self, trial: TrialView | int) -> dict[str, list[float | None]]:
        return dict(json.loads(self._call("GET", _at(trial, "/series"))))

    def artefacts(self, trial: TrialView | int) -> dict[str, bytes]:
        """The files that were kept from its work folder, by their paths within it."""
        listed = json.loads(self._call("GET", _at(trial, "/artefacts")))["artefacts"]
        names = (each["name"] for each in listed)
        return {n: self._call("GET", _at(trial, f"/artefacts/{quote(n, safe='')}")) for n in names}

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

    def import_table(
        self,
        path: FilePath,
        *,
        columns: Mapping[str, str] | None = None,
        encoding: str | None = None,
    ) -> Imported:
        """Runs made elsewhere, from a CSV or xlsx file: all of its rows, or none. `columns` gives,
        by the study's names, the headings that differ from them."""
        query = {"encoding": encoding, "column": list(map("=".join, (columns or {}).items()))}
        reply = self._call(
            "POST",
            "/trials",
            content=read_bytes(Path(path)),
            headers={"Content-Type": "text/csv"},
            params={name: value for name, value in query.items() if value},
        )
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
            page = self._call("GET", "/trials?state=complete&limit=1")
            first = TrialPage.model_validate_json(page).trials
            series = self.series(first[0]) if first else {}
            if not series:
                raise ConflictError("no trial has curves; if the study is running, wait for it")
            options.setdefault("label", (path := Path(observed)).name[:200])
            observed, notes = read_observed(read_bytes(path), list(series), columns or {}, encoding)
            for note in notes:
                warnings.warn(note, stacklevel=2)
        known = {name: [v if v == v else None for v in observed[name]] for name in observed}
        return Job.model_validate_json(
            self._call("POST", "/calibrations", {"observed": known, **options})
        )

    def jobs(self) -> list[Job]:
        """Oldest first, without their results."""
        return JobList.model_validate_json(self._call("GET", "/jobs")).jobs

    def job(self, job_id: str) -> Job:
        return Job.model_validate_json(self._call("GET", f"/jobs/{quote(job_id, safe='')}"))

    def wait_for(self, job: Job, on_progress: Callable[[Job], object] = lambda job: None) -> Job:
        """The job with its `result`. Raises SimulationError if it fails."""
        for now in _polled(lambda: self.job(job.id)):
            on_progress(now)
            if now.is_over:
                break
        if now.result is None:
            raise SimulationError(f"the job gave no result ({now.state}): {now.reason}")
        return now

    def save_emulator(self, job: Job, path: FilePath) -> None:
        """For `Emulator.load`."""
        write_bytes(Path(path), self._call("GET", f"/jobs/{job.id}/emulator.npz"))


def _at(trial: TrialView | int, rest: str = "") -> str:
    return f"/trials/{trial.number if isinstance(trial, TrialView) else trial:d}{rest}"


def _polled(look: Callable[[], Seen], timeout: float = math.inf) -> Iterator[Seen]:
    """Less and less often, until the timeout."""
    began = time.monotonic()
    yield look()
    while (waited := time.monotonic() - began) < timeout:
        time.sleep(min(0.1 + waited / 20, 5, timeout - waited))
        yield look()
