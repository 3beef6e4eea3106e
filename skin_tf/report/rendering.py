"""Writes a template as one self-contained HTML file."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2

from skin_tf.errors import UserError
from skin_tf.evaluation import tables
from skin_tf.files import atomic_path
from skin_tf.report.passages import displayable


def write_page(path: Path, name: str, values: Mapping[str, Any], scripts: Sequence[str] = ()) -> None:
    """Writes `templates/NAME.html`, with `base.css`, `NAME.css` and the scripts, whole or not at all."""
    style, script = _join(["base.css", f"{name}.css"]), _join(scripts)
    policy = (
        f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    page = (
        _environment()
        .get_template(f"{name}.html")
        .generate(values, style=style, script=script, policy=policy)
    )
    try:
        with atomic_path(path) as partial, partial.open("w", encoding="utf-8") as file:
            file.writelines(map(displayable, page))
    except OSError as error:
        raise UserError(f"Cannot write the {name} {path}: {error.strerror}. Choose another place.") from None


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("skin_tf.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.globals["metric_titles"] = tables.METRIC_TITLES
    environment.filters.update(
        number=tables.format_number,
        interval=tables.format_interval,
        percent=tables.format_percent,
        percent_interval=tables.format_percent_interval,
        thousands="{:,}".format,
    )
    return environment


def _join(names: Sequence[str]) -> str:
    folder = resources.files("skin_tf.report") / "templates"
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in names)


def _digest(source: str) -> str:
    """Names our own style and script in the page's policy, so that no other can run."""
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
