"""Hashes of a builder and the user's files that it imports, which tell one program from another.

Each is kept under its file's path, as the preset would spell it.
"""

from collections.abc import Iterable, Mapping

CodeHashes = Mapping[str, str]

_DIGITS = 12
_MOST_NAMED = 3  # a checkout of another branch changes hundreds


def hash_of(source: bytes) -> str:
    import hashlib  # slow to import, and `show` has no use for it

    return hashlib.sha256(source).hexdigest()[:_DIGITS]


def differing(programs: Iterable[CodeHashes]) -> list[str]:
    """The files that two of them loaded with different contents."""
    first: dict[str, str] = {}
    found = (
        file
        for hashes in programs
        for file, digest in hashes.items()
        if first.setdefault(file, digest) != digest
    )
    return list(dict.fromkeys(found))


def named(files: list[str]) -> str:
    more = f" and {len(files) - _MOST_NAMED} more" if len(files) > _MOST_NAMED else ""
    return ", ".join(files[:_MOST_NAMED]) + more


def changes(before: CodeHashes, after: CodeHashes) -> list[tuple[str, str, str]]:
    """Each changed file with its two hashes. Past the first few, the rest count as one."""
    files = differing([before, after])
    found = [(file, before[file], after[file]) for file in files[:_MOST_NAMED]]
    if rest := files[_MOST_NAMED:]:
        old, new = (hash_of("".join(side[f] for f in rest).encode()) for side in (before, after))
        found.append((f"the code in {len(rest)} more of the builder's files", old, new))
    return found
