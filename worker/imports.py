"""Which of the user's own modules a Python script imports."""

import ast
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path

from patency.worker.paths import module_files


def with_imports(scripts: Sequence[Path], folder: Path) -> list[Path]:
    """The scripts, and all that they import from beside them or from the folder. Nothing is run."""
    roots, found = sorted({folder, *(script.parent for script in scripts)}), list(scripts)
    for file in found:
        for level, module in _imports(file):
            for root in file.parents[level - 1 : level] if level else roots:
                for name in accumulate(filter(None, module.split(".")), "{}.{}".format):
                    found += [path for path in module_files(name, root) if path not in found]
    return found


def _imports(file: Path) -> Iterator[tuple[int, str]]:
    """The leading dots and the name of each module that it may mean."""
    try:
        tree = ast.parse(file.read_bytes() if file.suffix == ".py" else "")
    except (SyntaxError, ValueError, OSError):
        return  # running it will say so
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.level, f"{node.module or ''}.{alias.name}") for alias in node.names)
