"""Packages as pip leaves them: a module beside a dist-info folder."""

import contextlib

from benchtui.preset.models import locate_model
from benchtui.preset.plugins import GROUP, plugins


def install(site, name, **entry_points):
    info = site / f"{name}-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    lines = (f"{prefix} = {target}" for prefix, target in entry_points.items())
    (info / "entry_points.txt").write_text("\n".join([f"[{GROUP}]", *lines]))


@contextlib.contextmanager
def on_path(site, monkeypatch):
    """For this process. A worker's template has a path of its own."""
    site.mkdir(exist_ok=True)
    monkeypatch.syspath_prepend(site)
    plugins.cache_clear()
    locate_model.cache_clear()
    try:
        yield site
    finally:
        plugins.cache_clear()
        locate_model.cache_clear()
