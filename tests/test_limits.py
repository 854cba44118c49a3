"""A container's limits, from the files that each version of cgroups has."""

from types import SimpleNamespace

import pytest

from benchtui.machine.telemetry import host
from benchtui.system import limits

MIB = 2**20
V2 = {
    "job/memory.max": 100 * MIB,
    "job/memory.current": 60 * MIB,
    "job/memory.stat": f"anon 1\ninactive_file {5 * MIB}\nactive_file {5 * MIB}",
    "job/cpu.max": "50000 100000",
    "job/step/memory.max": "max",
    "job/step/memory.current": MIB,
    "job/step/cpu.max": "max 100000",
}


def version_1(place):
    return {
        f"memory/{place}memory.limit_in_bytes": 100 * MIB,
        f"memory/{place}memory.usage_in_bytes": 60 * MIB,
        f"memory/{place}memory.stat": f"inactive_file 1\ntotal_inactive_file {10 * MIB}",
        f"cpu/{place}cpu.cfs_quota_us": 50000,
        f"cpu/{place}cpu.cfs_period_us": 100000,
    }


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/job/step", V2),
        ("4:memory:/job/step\n2:cpu,cpuacct:/job\n0::/", version_1("job/")),
        ("4:memory:/docker/a:b\n2:cpu,cpuacct:/docker/a:b", version_1("")),
    ],
    ids=["v2", "v1", "v1 in a container"],
)
def test_the_tightest_cgroup_bounds_memory_and_cores(tmp_path, monkeypatch, membership, files):
    for name, content in {**files, "cgroup": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(limits, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(limits, "MEMBERSHIP", tmp_path / "cgroup")
    assert (limits.available_memory_bytes(), limits.usable_cores.__wrapped__()) == (50 * MIB, 1)


@pytest.mark.parametrize(("sysctl", "cores"), [("echo 6", 6), ("exit 1", 10)])
def test_a_mac_uses_its_performance_cores(monkeypatch, tmp_path, sysctl, cores):
    (tmp_path / "sysctl").write_text(f'#!/bin/sh\n[ "$2" = hw.perflevel0.physicalcpu ] && {sysctl}')
    (tmp_path / "sysctl").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delattr("os.sched_getaffinity")
    monkeypatch.setattr("psutil.cpu_count", lambda logical: 10)
    assert limits.usable_cores.__wrapped__() == cores


@pytest.mark.parametrize(("platform", "swapped_bytes"), [("darwin", 5), ("linux", 700)])
def test_a_macs_paging_of_files_is_no_swapping(monkeypatch, platform, swapped_bytes):
    swap = SimpleNamespace(total=9, used=5, sin=300, sout=400)
    monkeypatch.setattr("psutil.swap_memory", lambda: swap)
    monkeypatch.setattr(host, "sys", SimpleNamespace(platform=platform))
    assert host.Counters.now([]).swapped_bytes == swapped_bytes
