"""Tells nodes whose numbers belong together from those whose numbers do not."""

from collections.abc import Iterator

from msgspec.structs import replace

from benchtui.results.session.case import CaseResult
from benchtui.results.session.environment import Environment, Node, facts_of

_MEMORY_SLACK = 0.05  # firmware and kernels keep back different amounts


def differences(one: Node, other: Node) -> list[str]:
    """A phrase for each, such as "cores 64 against 32"."""
    return list(_differences(one.environment, other.environment))


def common_environment(cases: list[CaseResult]) -> Environment | None:
    """That of the first node which gave a number, if all the others are like it."""
    nodes = [case.node for case in cases if case.node and case.status == "ok"]
    are_alike = nodes and not any(differences(nodes[0], node) for node in nodes)
    return nodes[0].environment if are_alike else None


def without_hardware(found: Environment) -> Environment:
    return Environment(
        python=found.python,
        libraries=found.libraries,
        git_commit=found.git_commit,
        git_dirty=found.git_dirty,
    )


def _differences(one: Environment, other: Environment) -> Iterator[str]:
    ours, theirs = _facts(one), _facts(other)
    for name in {**ours, **theirs}:
        if ours.get(name) != theirs.get(name):
            yield f"{name} {ours.get(name) or 'none'} against {theirs.get(name) or 'none'}"
    mine, yours = one.memory_bytes or 0, other.memory_bytes or 0
    if abs(mine - yours) > _MEMORY_SLACK * max(mine, yours):
        yield f"memory {mine / 2**30:.0f} GiB against {yours / 2**30:.0f} GiB"


def _facts(found: Environment) -> dict[str, object]:
    """Only those that make nodes unlike. Memory is compared apart, with some slack."""
    return facts_of(
        replace(found, memory_bytes=None, os=None, python=None, variables={}, git_dirty=None)
    )
