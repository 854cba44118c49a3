import pytest
from runtimes.fixtures import in_worker, reference  # noqa: F401


@pytest.fixture
def probe(in_worker):  # noqa: F811
    """Calls a function of tf_probes.py in a fresh worker."""
    return lambda name, *args, **kwargs: in_worker(
        "tensorflow", f"tensorflow_backend.tf_probes:{name}", *args, **kwargs
    )
