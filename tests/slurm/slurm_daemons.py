"""Runs a cluster's daemons inside the namespaces that `unshare` made, until its input ends.

Its input is a pipe from pytest, so it ends however pytest does.
"""

import contextlib
import ctypes
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil

PR_SET_CHILD_SUBREAPER = 36


def start(folder, nodes):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    # With only 127.0.0.1, the resolver finds no usable address, not even Slurm's own.
    subprocess.run(["ip", "address", "add", "127.0.0.2/8", "dev", "lo"], check=True)
    socket.sethostname("localhost")
    key = folder / "munge.key"
    key.write_bytes(os.urandom(128))
    key.chmod(0o600)
    files = {"key-file": key, "socket": folder / "munge.socket"}
    files |= {f"{name}-file": folder / f"munge.{name}" for name in ("pid", "seed", "log")}
    munged = daemon("munged", "--foreground", "--force", *(f"--{k}={v}" for k, v in files.items()))
    while not files["socket"].exists():
        if munged.poll() is not None:
            sys.exit("munged did not start")
        time.sleep(0.02)
    daemon("slurmctld", "-D")
    for node in nodes:
        daemon("slurmd", "-D", "-N", node)


def daemon(*command):
    return subprocess.Popen(command, stdin=subprocess.DEVNULL)


def end_descendants():
    while family := psutil.Process().children(recursive=True):
        for process in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(family, timeout=1)


def reap_until_input_ends():
    os.set_blocking(0, False)
    while sys.stdin.buffer.read() is None:
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        time.sleep(0.1)


if __name__ == "__main__":
    # A job's slurmstepd leaves its parent, and must stay among our descendants.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        start(Path(sys.argv[1]), sys.argv[2:])
        reap_until_input_ends()
    finally:
        end_descendants()
        shutil.rmtree(sys.argv[1], ignore_errors=True)
