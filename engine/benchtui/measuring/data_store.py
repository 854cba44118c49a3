"""A run's data. It is read once, so that every process of every case gets the same."""

import contextlib
import tempfile
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from benchtui.data.hashes import hash_of_data
from benchtui.data.sample import read_items
from benchtui.errors import InputError
from benchtui.measuring.plans.standing import Standing
from benchtui.preset.cases import Case
from benchtui.preset.models import absolute
from benchtui.spec.axes import Config
from benchtui.spec.data import Items
from benchtui.spec.kinds import AUTO


class DataStore:
    """Its methods raise `InputError`."""

    def __init__(self, preset_folder: Path) -> None:
        self.feeds: dict[str, str] = {}  # the folders of batches, by what decides those
        self._preset_folder = preset_folder
        self._hashes: dict[tuple[Path, bool], str] = {}
        self._items: dict[tuple[Path, str], Items] = {}
        self._cleanup = contextlib.ExitStack()

    def check(self, cases: Iterable[Case]) -> None:
        """So that a bad row stops the run before it has begun. A builder reads its own data."""
        for case in cases:
            if self.hash_of(case) and case.model.kind != "builder":
                self.items(case.config)

    def path(self, config: Config) -> Path:
        return Path(absolute(config.data, self._preset_folder))

    def hash_of(self, case: Case) -> str | None:
        if not case.config.has(Config.data):
            return None
        key = path, only_media = self.path(case.config), case.model.kind != "builder"
        if key not in self._hashes:
            with _reading(path):
                self._hashes[key] = hash_of_data(path, only_media=only_media)
        return self._hashes[key]

    def items(self, config: Config) -> Items:
        key = self.path(config), config.table.get("data_column", AUTO)
        if key not in self._items:
            with _reading(key[0]):
                self._items[key] = read_items(*key)
        return self._items[key]

    def new_folder(self) -> str:
        return tempfile.mkdtemp(dir=self._scratch)

    def close(self) -> None:
        self._cleanup.close()

    @cached_property
    def _scratch(self) -> str:
        return self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="benchtui-data-"))


def checked_data(standing: Standing) -> DataStore:
    """That of the cases left to run. Raises `InputError`."""
    data = DataStore(standing.preset.folder)
    data.check(_left_to_run(standing))
    return data


def changed_data(standing: Standing, data: DataStore) -> list[str]:
    """That of the cases left to run, where it is no longer what a finished case read."""
    now = {case.config.data: data.hash_of(case) for case in _left_to_run(standing)}
    saved = ((r.config.get("data"), r.data.hash) for r in standing.results.values() if r.data)
    return sorted({str(name) for name, before in saved if name in now and now[name] != before})


def _left_to_run(standing: Standing) -> Iterator[Case]:
    return (case for case in standing.remaining() if case.id not in standing.obstacles)


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename or path}: {error.strerror or error}."
        ) from None
