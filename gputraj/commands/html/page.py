"""One command's results, gathered into report.html and summary.json."""

import base64
import json
import math
import platform
import re
from collections.abc import Iterable
from importlib import metadata
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from gputraj import __version__
from gputraj.backends.engine import count_jobs
from gputraj.commands.html.folder import SUMMARY, Folder
from gputraj.commands.html.tables import write_csv

_MOST_WRITERS = 8  # more would only wait for the disk
_SHOWN_ROWS = 200
_SHOWN_COLUMNS = 24
_SHOWN_LETTERS = 200
_URL_SECRETS = re.compile(r"(?<=://)[^/]*@|\?.*")


def versions() -> dict[str, str]:
    packages = {name: metadata.version(name) for name in ("numpy", "numba", "zarr", "dask")}
    return {"gputraj": __version__, "python": platform.python_version(), **packages}


def _plain(value: Any) -> Any:
    """As JSON can hold it. Reports get passed on, so URLs lose their passwords and signatures."""
    if isinstance(value, pd.DataFrame):
        value = value.astype(object).where(value.notna(), None).to_dict("records")
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int):
        return value
    return _URL_SECRETS.sub("", str(value)) if "://" in str(value) else str(value)


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"
    if value is None:
        return ""
    text = ", ".join(map(_cell, value[:50])) if isinstance(value, list) else str(value)
    return text if len(text) <= _SHOWN_LETTERS else text[:_SHOWN_LETTERS] + "…"


class Report:
    """Commands set `finding`, add to `settings` and `figures`, and add pictures and tables in reading order."""

    def __init__(self, folder: Folder, command: str, settings: dict[str, Any]) -> None:
        self.folder = folder
        self.command = command
        self.settings = settings
        self.finding = ""
        self.notes: list[str] = []  # what a reader must know beside the finding
        self.methods = ""
        self.backend = ""
        self.figures = dict[str, Any]()
        self.scene: dict[str, Any] | None = None
        self.player: dict[str, Any] | None = None
        self._pictures: list[dict[str, str]] = []
        self._tables: list[dict[str, Any]] = []

    def picture(self, name: str, figure: Any, caption: str) -> None:
        from gputraj.commands.html.figures import png

        content = png(figure)
        (self.folder.draft / name).write_bytes(content)
        self._pictures.append({"name": name, "caption": caption, "png": base64.b64encode(content).decode()})

    def csv(self, name: str, tables: Iterable[pd.DataFrame]) -> None:
        jobs = min(count_jobs(self.settings.get("n_jobs")), _MOST_WRITERS)
        write_csv(self.folder.draft / name, tables, jobs)

    def table(self, name: str, table: pd.DataFrame, title: str, note: str = "") -> None:
        """A CSV file whose start is also shown on the page."""
        self.csv(name, [table])
        shown = table.iloc[:_SHOWN_ROWS, :_SHOWN_COLUMNS]
        rows = [list(map(_cell, row.values())) for row in _plain(shown.set_axis(range(shown.shape[1]), axis=1))]
        if shown.shape != table.shape:
            columns = f"{shown.shape[1]} of {table.shape[1]} columns"
            note += f" The first {len(shown):,} of {len(table):,} rows and {columns}."
        numeric = [kind.kind in "iuf" for kind in shown.dtypes]
        self._tables.append(
            {
                "name": name,
                "title": title,
                "note": note,
                "columns": list(map(_cell, shown)),
                "numeric": numeric,
                "rows": rows,
            }
        )

    def finish(self) -> None:
        draft = self.folder.draft
        files = sorted([*(path.name for path in draft.iterdir()), "report.html", SUMMARY])
        settings = _plain({name: value for name, value in self.settings.items() if value is not None and value != []})
        about = {
            "command": self.command,
            "finding": self.finding,
            "notes": self.notes,
            "methods": self.methods,
            "backend": self.backend or None,
            "settings": settings,
            "versions": versions(),
        }
        summary = about | {"figures": _plain(self.figures), "files": files}
        (draft / SUMMARY).write_text(json.dumps(summary, indent=1), "utf-8")
        loader = jinja2.PackageLoader(__package__, "")
        environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
        text = environment.get_template("page.html").render(
            about,
            cell=_cell,
            pictures=self._pictures,
            tables=self._tables,
            scene=self.scene,
            player=self.player,
            files=files,
        )
        (draft / "report.html").write_text(text, "utf-8", "replace")
