"""Writes a template as one self-contained HTML file."""

import base64
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2

from skin_tf.ensemble.binomial import RISK
from skin_tf.errors import UserError
from skin_tf.evaluation import tables
from skin_tf.files import atomic_path
from skin_tf.report.passages import displayable


def write_page(path: Path, name: str, values: Mapping[str, Any], scripts: Sequence[str] = ()) -> None:
    """Writes `templates/NAME.html`, with its styles and the scripts, whole or not at all."""
    style, script = _join(["base.css", "page.css", f"{name}.css"]), _join(scripts)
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
    environment.globals.update(metric_titles=tables.METRIC_TITLES, certainty=f"{1 - RISK:.0%}")
    environment.filters.update(
        number=tables.format_number,
        interval=tables.format_interval,
        percent=tables.format_percent,
        percent_interval=tables.format_percent_interval,
        thousands="{:,}".format,
        exactly=lambda fraction: f"{100 * fraction:.12g}%",  # A cut or a target, as the terminal gives it.
        counted=lambda count, noun: f"{count:,} {noun}{'s' * (count != 1)}",
        listed=_listed,
    )
    return environment


def _listed(names: Iterable[str], most: int = 6, last: str = "and") -> str:
    """As in "a, b and c"."""
    names = list(names)
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} others"]
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if len(names) > 1 else "".join(names)


def _join(names: Sequence[str]) -> str:
    folder = resources.files("skin_tf.report") / "templates"
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in names)


def _digest(source: str) -> str:
    """Names our own style and script in the page's policy, so that no other can run."""
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
