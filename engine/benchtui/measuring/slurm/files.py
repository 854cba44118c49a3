"""Where a session's jobs keep their files: beside it, in a folder for each job."""

import contextlib
import json
import re
import secrets
import shutil
from dataclasses import dataclass
from pathlib import Path

from benchtui.measuring.slurm import commands
from benchtui.preset.secrets import redact

_PREFIX = "benchtui-"
_NAME = re.compile(_PREFIX + "[0-9a-f]{12}")
# Slurm and submitit both expand % in a path, and a line break would end an #SBATCH line.
_UNSAFE = re.compile(r"[%\\]")
_LOG_BYTES = 8192


@dataclass(frozen=True)
class JobFiles:
    folder: Path

    @classmethod
    def new(cls, session: Path) -> "JobFiles":
        return cls(jobs_folder(session) / f"{_PREFIX}{secrets.token_hex(6)}")

    @classmethod
    def beside(cls, session: Path) -> list["JobFiles"]:
        """The oldest first, with any that were copied along with the session."""
        orders = jobs_folder(session).glob("*/order.json")
        ours = [order for order in orders if _NAME.fullmatch(order.parent.name)]
        return [cls(order.parent) for order in sorted(ours, key=lambda o: o.stat().st_mtime)]

    @classmethod
    def of_session(cls, session: Path) -> list["JobFiles"]:
        return [files for files in cls.beside(session) if not files.is_copy]

    @property
    def is_copy(self) -> bool:
        """Whether the job belongs to another session, which still has these files."""
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            session = Path(json.loads(self.order.read_bytes())["output"])
            return not self.folder.samefile(jobs_folder(session) / self.name)
        return False

    @property
    def name(self) -> str:
        """The job's name in Slurm. Unlike its id, it is known beforehand and never used again."""
        return self.folder.name

    @property
    def order(self) -> Path:
        return self.folder / "order.json"

    @property
    def events(self) -> Path:
        return self.folder / "events.jsonl"

    @property
    def skip(self) -> Path:
        return self.folder / "skip"

    def create(self) -> None:
        self.folder.parent.mkdir(exist_ok=True)
        self.folder.mkdir(mode=0o700)  # the job will unpickle a file in it

    def plain_folder(self) -> Path:
        """The folder by a path that Slurm takes as it is, which may have to be a link."""
        if _is_plain(self.folder):
            return self.folder
        link = self._link
        if not _is_plain(link):
            raise OSError(0, "Slurm cannot take a path with a %, a backslash or a line break")
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(self.folder)
        return link

    def log(self) -> str | None:
        """The end of what the job and Slurm printed. None if there is no such file."""
        with contextlib.suppress(OSError):
            for path in self.folder.glob("*_log.out"):
                with path.open("rb") as file:
                    start = file.seek(max(0, path.stat().st_size - _LOG_BYTES))
                    lines = file.read(_LOG_BYTES).splitlines()[bool(start) :]
                ours = (line for line in lines if not line.startswith(b"submitit INFO"))
                return redact(b"\n".join(ours).decode(errors="replace"))
        return None

    def discard(self) -> None:
        """Cancels the job too, if it is still there and is this session's."""
        if self.is_copy:
            shutil.rmtree(self.folder, ignore_errors=True)
            with contextlib.suppress(OSError):
                self.folder.parent.rmdir()
            return
        with contextlib.suppress(commands.SlurmError):
            commands.cancel(self.name)
        self.remove()

    def remove(self) -> bool:
        """False while a file is held open, which on NFS keeps its folder."""
        with contextlib.suppress(OSError):
            self.order.unlink()  # first, since it is what marks a job as not yet collected
        shutil.rmtree(self.folder, ignore_errors=True)
        with contextlib.suppress(OSError):
            self._link.unlink()
        with contextlib.suppress(OSError):
            self.folder.parent.rmdir()
        return not self.folder.exists()

    @property
    def _link(self) -> Path:
        import platformdirs

        return platformdirs.user_state_path("benchtui") / "jobs" / self.name


def jobs_folder(session: Path) -> Path:
    real = session.resolve()
    return real.with_name(f"{real.name}.jobs")


def _is_plain(path: Path) -> bool:
    return str(path).isprintable() and not _UNSAFE.search(str(path))
