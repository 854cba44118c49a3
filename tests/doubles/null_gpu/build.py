"""Compiles the null GPU's two libraries."""

import re
import subprocess
import sysconfig
from pathlib import Path

SOURCES = Path(__file__).parent
PACKAGES = Path(sysconfig.get_path("purelib"))
_CUDA_HEADERS = PACKAGES / "nvidia/cu13/include"
_HEADERS = (
    _CUDA_HEADERS,
    PACKAGES / "nvidia/nccl/include",
    PACKAGES / "triton/backends/nvidia/include",  # has the compiler's own, which the first lacks
)
_OF_CUDA = re.compile(r"__cuda|cuda[A-Z]|cu[A-Z]|cublas|cudnn|cupti|nccl")
# These work without a card, so the real libraries answer.
_LEFT_REAL = re.compile(
    r"^cuFile|Get(Last)?Error(String|Name)|(?<!cupti)Get(Cudart)?Version|GetProperty"
    r"|cudnn(Create|Destroy|Set|Get).*Descriptor|cudnnSetConvolution"
)
_LAUNCHES = re.compile(
    r"Launch(Cooperative)?Kernel|^cublas.*([gG]em[mv]|[dD]ot)|^cublasLtMatmul$"
    r"|^cudnn(Convolution|BatchNormalization|Pooling|RNN|BackendExecute)"
)


def build_nvml(folder, *flags):
    _compile(folder / "libnvidia-ml.so.1", SOURCES / "nvml.c", SOURCES / "folder.c", *flags)


def build_cuda(folder):
    """One library for the driver, the runtime, cuBLAS, cuDNN, CUPTI and NCCL."""
    sources = [path for path in SOURCES.glob("*.c") if path.name != "nvml.c"]
    rest = folder / "rest.c"
    rest.write_text("int launch_kernel(void);\n" + "".join(map(_stub, sorted(_called_names()))))
    _compile(folder / "libcuda.so.1", *sources, rest, *(f"-I{path}" for path in _HEADERS))


def _called_names():
    """What torch links to, and all of the driver, in which libraries look names up."""
    libraries = [*PACKAGES.glob("torch/lib/lib*.so"), *PACKAGES.glob("torchvision/*.so")]
    listed = subprocess.check_output(["nm", "-D", "--undefined-only", *libraries], text=True)
    driver = (_CUDA_HEADERS / "cuda.h").read_text()
    names = re.findall(r" U (\w+)", listed) + re.findall(r"\bcu[A-Z]\w+(?=[()])|cu\w+_v\d", driver)
    return {name for name in names if _OF_CUDA.match(name) and not _LEFT_REAL.search(name)}


def _stub(name):
    """Weak, so it stands only where the sources have nothing of that name."""
    result = "launch_kernel()" if _LAUNCHES.search(name) else "0"
    return f"__attribute__((weak)) int {name}(void) {{ return {result}; }}\n"


def _compile(library, *arguments):
    library.parent.mkdir(exist_ok=True)
    flags = [
        "-shared",
        "-fPIC",
        "-Wall",
        "-Werror",
        f"-Wl,-soname,{library.name}",
        "-Wl,-Bsymbolic",
    ]
    subprocess.run(["cc", *flags, *arguments, "-o", library], check=True)
