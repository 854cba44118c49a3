"""Each release leaves a folder in frozen/, whose files are never edited."""

from pathlib import Path

FROZEN = Path(__file__).with_name("frozen")
RELEASES = sorted(FROZEN.iterdir())
RESUMABLE = ("finished.json", "killed.json", "paired.toml")  # of 0.1.0
