"""Tells which tool wrote some files, and makes one session of them."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import msgspec
from msgspec.structs import asdict, replace

from benchtui.errors import InputError
from benchtui.results.importing import (
    optimum_csv,
    optimum_json,
    pytest_json,
    timm_csv,
    transformers_csv,
)
from benchtui.results.importing.imported_run import ImportedRun, JsonFile, Stated
from benchtui.results.importing.sheets import Sheet, read_sheet
from benchtui.results.session import store
from benchtui.results.session.case import CaseResult
from benchtui.results.session.environment import Environment
from benchtui.results.session.model import FORMAT, Session
from benchtui.spec.identity import identity
from benchtui.spec.phrases import either, flag
from benchtui.user_files import read_text


class Importer(Protocol):
    TOOL: str

    def recognises(self, file: object) -> bool: ...

    def read(self, files: Sequence[Any], stated: Stated) -> list[ImportedRun]: ...


IMPORTERS: tuple[Importer, ...] = (
    transformers_csv,
    timm_csv,
    pytest_json,
    optimum_json,
    optimum_csv,
)


def files_in(paths: Sequence[Path]) -> list[Path]:
    """The files to import. A folder stands for the CSV and JSON files in it."""
    found = []
    for path in paths:
        is_folder = os.path.isdir(path)  # noqa: PTH112 - Path's raises where it may not look
        inside = sorted([*path.glob("*.csv"), *path.glob("*.json")]) if is_folder else [path]
        if not inside:
            raise InputError(f"{path} holds no .csv or .json file. Name the result files.")
        found += inside
    return list(dict.fromkeys(found))


def import_files(paths: Sequence[Path], stated: Stated) -> tuple[Session, list[str]]:
    """The session, and what its user should be told."""
    files = [_parse(path) for path in paths]
    importers = [_importer(path, file) for path, file in zip(paths, files, strict=True)]
    first = importers[0]
    for path, importer in zip(paths, importers, strict=True):
        if importer.TOOL != first.TOOL:
            raise InputError(
                f"{paths[0]} is from {first.TOOL}, and {path} from {importer.TOOL}. "
                "Import each tool's files apart, and then compare them."
            )
    found: list[ImportedRun] = []
    try:
        for importer in dict.fromkeys(importers):
            found += importer.read(list(filter(importer.recognises, files)), stated)
    except RecursionError:
        raise InputError(f"A file is nested too deeply to be from {first.TOOL}.") from None
    cases = list(_numbered([case for part in found for case in part.cases]))
    if not cases:
        raise InputError(f"{paths[0]} is from {first.TOOL}, but holds no result.")
    session = Session(
        name=paths[0].stem if len(paths) == 1 else first.TOOL,
        state="complete",
        source=first.TOOL,
        started_at=min((part.started_at for part in found if part.started_at), default=None),
        preset={},
        environment=_shared([part.environment for part in found]),
        cases=cases,
    )
    try:
        msgspec.json.encode(session)
    except UnicodeError:
        raise InputError(f"{paths[0]} or its name holds text that is not valid Unicode.") from None
    return session, [*(note for part in found for note in part.notes), *_gaps(cases)]


def _parse(path: Path) -> Sheet | JsonFile | None:
    text = read_text(path, store.MAX_BYTES, "an imported file")
    if not text.lstrip().startswith("{"):
        return read_sheet(path, text)
    try:
        return JsonFile(path, json.loads(text, parse_constant=lambda _: None))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is cut short, or is not valid JSON: {error}.") from None


def _importer(path: Path, file: Sheet | JsonFile | None) -> Importer:
    for importer in IMPORTERS:
        if importer.recognises(file):
            return importer
    if file.table.get("format") == FORMAT if isinstance(file, JsonFile) else store.is_session(path):
        raise InputError(f"{path} is a benchtui session already. `benchtui show` prints it.")
    columns = file.columns if isinstance(file, Sheet) else []
    seen = f" Its columns are {', '.join(columns)}." if columns else ""
    tools = either(dict.fromkeys(importer.TOOL for importer in IMPORTERS))
    raise InputError(f"{path} is not a result file of {tools}.{seen[:200]}")


def _numbered(cases: Sequence[CaseResult]) -> Iterator[CaseResult]:
    seen: dict[str, CaseResult] = {}
    for case in cases:
        first = seen.setdefault(identity(case.config), case)
        if first is case:
            yield replace(case, id=str(len(seen)))
        elif (first.time_s, first.memory) != (case.time_s, case.memory):
            files = dict.fromkeys(c.imported.file for c in (first, case) if c.imported)
            raise InputError(
                f"One case of {case.config['model']} has two results, in {' and '.join(files)}. "
                "Import each run apart, and then compare them."
            )


def _shared(environments: Sequence[Environment]) -> Environment:
    """The environment, as far as all the files agree on it."""
    first, *others = map(asdict, environments)
    return Environment(**{k: v for k, v in first.items() if all(o[k] == v for o in others)})


def _gaps(cases: Sequence[CaseResult]) -> Iterator[str]:
    timed = [case.config for case in cases if case.status == "ok" and "mode" in case.config]
    axes = [a for a in ("device", "precision", "batch_size") if any(a not in c for c in timed)]
    if axes:
        yield (
            f"The files do not give the {either(axes)}. If you know, "
            f"add {either(map(flag, axes))}, which `compare` then checks."
        )
