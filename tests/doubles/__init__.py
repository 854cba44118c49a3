"""Stand-ins for absent hardware and for scripted times."""

import subprocess
from pathlib import Path


def compile_library(source, soname, folder, *flags):
    folder.mkdir(exist_ok=True)
    compiler = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{soname}", *flags]
    subprocess.run([*compiler, Path(__file__).with_name(source), "-o", folder / soname], check=True)
    return folder / soname
