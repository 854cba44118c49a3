"""Runs a command on the null GPU."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from doubles.null_gpu import NullGpu
from doubles.null_gpu.build import SOURCES, build_cuda, build_nvml

with tempfile.TemporaryDirectory(prefix="null-gpu-") as scratch:
    folder = Path(scratch)
    build_cuda(folder)
    build_nvml(folder)
    NullGpu(folder)
    paths = filter(None, [str(SOURCES / "site"), os.environ.get("PYTHONPATH")])
    variables = {
        "NULL_GPU": scratch,
        "LD_PRELOAD": str(folder / "libcuda.so.1"),
        "LD_LIBRARY_PATH": scratch,
        "PYTHONPATH": os.pathsep.join(paths),
        # cuDNN's newer interface asks far more questions. So do its attention kernels.
        "TORCH_CUDNN_V8_API_DISABLED": "1",
        # What was tuned here must never reach a real card's cache.
        "TORCHINDUCTOR_CACHE_DIR": os.environ.get("NULL_GPU_CACHE", scratch) + "/inductor",
        "XDG_CACHE_HOME": scratch + "/cache",
    }
    signal.signal(signal.SIGINT, lambda *_: None)  # the command gets it too
    sys.exit(subprocess.call(sys.argv[1:], env=os.environ | variables))
