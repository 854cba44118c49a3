"""Writes a session to files that other people and programs read."""

import contextlib
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchtui.errors import InputError
from benchtui.results.comparison.matching import SessionComparison
from benchtui.results.session import store
from benchtui.results.session.model import Session
from benchtui.session_locks import check_not_in_use, journal_path
from benchtui.spec.phrases import either
from benchtui.view.export import changes, transformers_csv
from benchtui.view.export.formats import FORMATS

# By format, the suffix of its path. transformers-csv has none, as it fills a folder.
EXPORTS = {
    "html": ".html",
    "markdown": ".md",
    "csv": ".csv",
    "json": ".json",
    "toml": ".toml",
    "transformers-csv": "",
}
COMPARISON_EXPORTS = {form: suffix for form, suffix in EXPORTS.items() if suffix}


def export_session(
    session: Session, form: str, path: Path, *, force: bool = False, origin: Path | None = None
) -> list[Path]:
    """Writes a session, and gives the files. Raises `InputError`, and then has replaced nothing.

    `origin` is the session's own file, which even `force` does not replace. Without it, no file
    that holds the same run is replaced.
    """
    if form not in EXPORTS:
        raise InputError(f"{form} is not a format. Use {either(EXPORTS)}.")
    if form == "transformers-csv":
        texts = {path / name: text for name, text in transformers_csv.files(session).items()}
        transformers_csv.check_leftovers(texts)
    elif form == "html":
        from benchtui.view.html.render import session_page  # jinja2 is slow to import

        texts = {path: session_page(session)}
    else:
        texts = {path: FORMATS[form](session)}
    kept = [origin] if origin else [target for target in texts if _holds(target, session)]
    return write_files(texts, force=force, sessions=kept)


def comparison_text(
    found: SessionComparison, form: str, sides: Sequence[tuple[Path, Session]]
) -> str:
    if form != "html":
        return changes.FORMATS[form](found)
    from benchtui.view.html.render import comparison_page

    (base_path, base), (new_path, new) = sides
    return comparison_page(found, f"{new_path.name} against {base_path.name}", base, new)


def write_files(texts: Mapping[Path, str], *, force: bool, sessions: list[Path]) -> list[Path]:
    """Writes every file in full before any takes its place.

    Neither `sessions` nor any session that a run is writing is replaced.
    """
    drafts: dict[Path, Path] = {}
    try:
        for path in texts:
            check_target(path, force=force, sessions=sessions)
        for number, (path, text) in enumerate(texts.items()):
            target = path.resolve()
            target.parent.mkdir(parents=True, exist_ok=True)
            drafts[target] = target.with_name(f".benchtui-{os.getpid()}-{number}.tmp")
            drafts[target].write_bytes(text.encode(errors="replace"))
            with contextlib.suppress(OSError):  # a private file stays private
                shutil.copymode(target, drafts[target])
        for target, draft in drafts.items():
            draft.replace(target)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"Cannot write {path}: {cause}. Choose another path.") from None
    finally:
        for draft in drafts.values():
            with contextlib.suppress(OSError):
                draft.unlink()
    return list(texts)


def check_target(path: Path, *, force: bool, sessions: Sequence[Path] = ()) -> None:
    if path.parent.is_file():
        raise InputError(f"{path.parent} is a file, and a folder is needed. Choose another path.")
    check_not_in_use(path)
    if not path.exists():
        return
    # After a kill, the latest results are only in the journal.
    kept = (file for session in sessions for file in (session, journal_path(session)))
    if any(file.exists() and path.samefile(file) for file in kept):
        raise InputError(f"{path} is the session itself. Choose another path.")
    if not path.is_file():
        raise InputError(f"{path} is not a regular file. Choose another path.")
    if not force:
        raise InputError(f"{path} already exists. Choose another path, or add --force.")


def _holds(path: Path, session: Session) -> bool:
    with contextlib.suppress(InputError, OSError):
        if store.is_session(path):
            saved = store.load(path)
            return (saved.name, saved.started_at) == (session.name, session.started_at)
    return False
