"""Templates to HTML. Everything is escaped unless it is one of our own assets."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from patency import wording

if TYPE_CHECKING:
    from jinja2 import Environment

_PLOTLY = find_spec("plotly")
assert _PLOTLY is not None
ASSETS = {path.name: path for path in Path(__file__).with_name("static").iterdir()} | {
    "plotly.js": Path(str(_PLOTLY.origin)).with_name("package_data") / "plotly.min.js"
}


def _address(name: str) -> str:
    status = ASSETS[name].stat()
    return f"/static/{name}?v={status.st_mtime_ns ^ status.st_size:x}"


def _inline(name: str) -> Markup:
    return Markup(ASSETS[name].read_text(encoding="utf-8"))


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("patency.api.pages"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"address": _address, "inline": _inline, "standalone": False}
    environment.filters |= {
        each.__name__: each
        for each in (
            wording.number,
            wording.searched,
            wording.duration,
            wording.margin,
            wording.tally,
        )
    }
    environment.globals["aim"] = wording.aim
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)
