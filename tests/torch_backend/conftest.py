from runtimes.fixtures import in_worker, reference  # noqa: F401
