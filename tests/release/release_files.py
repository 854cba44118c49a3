"""Each release leaves a folder in frozen/, whose files are never edited."""

from pathlib import Path

RELEASES = sorted(Path(__file__).with_name("frozen").iterdir())
RESUMABLE = ("finished.json", "killed.json", "paired.toml")
