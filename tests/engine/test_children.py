"""The processes that a model starts are stopped, and ended, with their worker."""

import os
import signal
import subprocess
import sys

import psutil
import pytest
from doubles.processes import survivors

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux")

# An engine whose two workers each start a child, and of which one is frozen.
ENGINE = """
import sys, time
from benchtui.measuring.processes.templates import Template
from benchtui.measuring.processes.worker_process import WorkerProcess

template = Template(sys.argv[1], "torch")
workers = [WorkerProcess(template, lambda: None) for _ in range(2)]
while not all(worker.process.children() for worker in workers):
    time.sleep(0.01)
workers[0].freeze()
print(flush=True)
time.sleep(99)
"""
# Stands in for the interpreter, so that the template's workers need no framework.
TEMPLATE = f"""#!{sys.executable}
import socket, subprocess, sys
from benchtui.worker.process.template import Template

control = socket.socket(fileno=int(sys.argv[-1]))
Template(control, lambda *_: subprocess.run(["sleep", "99"])).serve()
"""


def test_they_end_when_the_engine_and_the_template_are_killed_at_once(tmp_path):
    (python := tmp_path / "python").write_text(TEMPLATE)
    python.chmod(0o755)
    with subprocess.Popen([sys.executable, "-c", ENGINE, python], stdout=subprocess.PIPE) as engine:
        engine.stdout.readline()
        template, *others = psutil.Process(engine.pid).children(recursive=True)
        template.suspend()  # so that it has no moment in which to tidy up
        os.kill(engine.pid, signal.SIGKILL)
        template.kill()
    left = survivors(process.pid for process in others)
    for pid in left:
        os.kill(pid, signal.SIGKILL)
    assert (len(others), left) == (4, [])


@pytest.mark.slow
def test_one_in_a_session_of_its_own_is_frozen_with_its_worker(run, write_builder):
    source = """
        import os, psutil, subprocess
        def build(side):
            subprocess.Popen(["sleep", "99"], start_new_session=True)
            workers = psutil.Process().parent().children
            def step():
                others = (worker for worker in workers() if worker.pid != os.getpid())
                print(*(child.status() for other in others for child in other.children()))
            return step, ()
    """
    keys = {"options": [{"side": 1}, {"side": 2}], "compare": {"axis": "options", "max_time": 0.01}}
    cases = run(model=write_builder(source), **keys).cases
    assert ["stopped" in case.log for case in cases] == [True, True]
