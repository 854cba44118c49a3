"""The engine's logic, against scripted workers: exact, and with no waiting."""

import pytest


@pytest.fixture
def machine(scripted):
    return scripted


@pytest.fixture
def model(write_builder):
    """Only its signature is read."""
    return write_builder("def build(batch_size, **options): ...")
