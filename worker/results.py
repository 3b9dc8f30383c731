"""Read what a simulator left in its work folder: outputs, series and files to keep."""

import json
import math
import os
import shutil
import stat
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, TypeGuard

from patency.errors import InvalidInputError
from patency.service.claims import Finished
from patency.spec import StudySpec
from patency.trial import Report, read_outputs
from patency.worker.log import Log

INPUT_FILE = "input.json"
OUTPUT_FILE = "output.json"
MAX_OUTPUT_BYTES = 20_000_000
MAX_ARTEFACT_BYTES = 50_000_000
MAX_ARTEFACTS = 200


def failure(reason: str) -> Finished:
    return Finished(Report(failed=reason))


def read_output(work: Path, spec: StudySpec, log: Log) -> Finished:
    """Numbers are outputs and lists of numbers are series; `failed` gives a reason instead."""
    content = _read_regular_file(work / OUTPUT_FILE, MAX_OUTPUT_BYTES + 1)
    if not content:
        return failure("the simulator ended without writing its outputs")
    if len(content) > MAX_OUTPUT_BYTES:
        return failure(f"the outputs are larger than {MAX_OUTPUT_BYTES:,} bytes")
    try:
        written = json.loads(content, parse_int=float)
    except (ValueError, RecursionError) as error:
        return failure(f"the outputs are not valid JSON: {error}")
    if not isinstance(written, dict):
        return failure(f"the outputs must map names to numbers, not be {written!r:.100}")
    try:
        return _sort(written, spec, log)
    except InvalidInputError as error:
        return failure(str(error))


def _sort(written: dict[str, Any], spec: StudySpec, log: Log) -> Finished:
    named = {name: value for name, value in written.items() if _is_name(name)}
    if (report := Report.parse({"outputs": named})).failed is not None:
        return Finished(report)
    outputs = read_outputs(spec, named)
    curves = written.pop("series") if isinstance(written.get("series"), dict) else {}
    curves |= {name: value for name, value in written.items() if name not in outputs}
    series = {
        name: [value if value is not None and math.isfinite(value) else None for value in values]
        for name, values in curves.items()
        if _is_name(name) and _is_series(values)
    }
    # An extra that makes no sense to us is no reason to waste the run.
    if ignored := sorted(curves.keys() - series.keys()):
        log.note(f"ignored, being neither numbers nor lists of numbers: {ignored!r:.500}")
    return Finished(Report.parse({"outputs": outputs}), series)


def _is_name(name: str) -> bool:
    return 0 < len(name) <= 200 and name.isprintable()


def _is_series(value: object) -> TypeGuard[list[float | None]]:
    return isinstance(value, list) and all(isinstance(item, float | None) for item in value)


def collect_artefacts(work: Path, patterns: Sequence[str]) -> tuple[dict[str, bytes], list[str]]:
    """The matching files that fit under the caps, smallest first, and the names of the rest."""
    found = []
    for folder, _, names in os.walk(work):  # which follows no links
        for path in (Path(folder, name) for name in names):
            name = path.relative_to(work).as_posix()
            if name != INPUT_FILE and any(fnmatchcase(name, pattern) for pattern in patterns):
                with suppress(FileNotFoundError):
                    status = path.lstat()
                    if stat.S_ISREG(status.st_mode):
                        found.append((status.st_size, name))
    kept: dict[str, bytes] = {}
    left = []
    # The database may be on this disk, where it needs room for the result itself, and writes
    # each file twice.
    room = min(MAX_ARTEFACT_BYTES, shutil.disk_usage(work.parent).free // 4)
    for size, name in sorted(found):
        fits = size <= room and len(kept) < MAX_ARTEFACTS and _is_name(name)
        content = _read_regular_file(work / name, size) if fits else None
        if content is None:
            left.append(name)
        else:
            kept[name] = content
            room -= size
    return kept, left


def _read_regular_file(path: Path, limit: int) -> bytes | None:
    """None for a link, which could lead to the worker's own files, or a pipe, which could hang."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return None
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        return None
    with os.fdopen(descriptor, "rb") as file:
        return file.read(limit)
