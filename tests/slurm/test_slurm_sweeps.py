"""Real models on the real cluster, through the app and the command line."""

import asyncio
import json
import os
import pty
import subprocess
import sys
from dataclasses import replace

import pytest
from slurm_cluster import PATIENCE_S, wait_for
from slurm_runs import builds, follow, job_of_case, of_type, warnings, write_preset

from benchtui.measuring import events
from benchtui.measuring.runner import resume_session, run_preset
from benchtui.preset.files import read_preset
from benchtui.results.session import store
from benchtui.system.limits import usable_cores
from benchtui_tui.app import Workbench
from benchtui_tui.draft import Draft

RUN = [sys.executable, "-m", "benchtui", "run"]
SECRET = "z" * 12


async def see(pilot, *texts):
    for _ in range(PATIENCE_S * 2):
        shown = "\n".join(strip.text for strip in pilot.app.screen._compositor.render_strips())
        if all(text in shown for text in texts):
            return shown
        await asyncio.sleep(0.5)
    pytest.fail(f"{texts} not in\n{shown}")


def on_a_terminal(*arguments, until, then):
    """The exit code and all that was painted. `then` is called once `until` has all been seen."""
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm-256color", "NO_COLOR": "1", "COLUMNS": "120"}
    screen = b""
    with subprocess.Popen([*RUN, *arguments], env=environment, stdout=theirs, stderr=theirs) as run:
        os.close(theirs)
        try:
            while data := os.read(ours, 65536):
                screen += data
                if all(text.encode() in screen for text in until):
                    then()
        except OSError:  # the terminal's other end has closed
            run.wait()
        finally:
            run.kill()
    os.close(ours)
    return run.returncode, screen.decode()


@pytest.mark.slow
async def test_a_sweep_is_seen_live_outlives_a_job_and_equals_a_local_one(
    cluster, tmp_path, monkeypatch, machine
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    matrix = {"batch_size": list(range(1, 13))}
    preset = read_preset(write_preset(tmp_path, matrix, {"max_jobs": 2}))
    for case_id in (6, 8):  # the third and the fourth of the two jobs
        (tmp_path / f"hold-{case_id}").touch()

    async with Workbench(Draft(preset)).run_test(size=(120, 40)) as pilot:
        await see(pilot, "Plan: ")
        await pilot.press("r")
        await see(pilot, "running 5/12", "1 more running")
        live = pilot.app.active_run.live
        while not all(i in live.tracks and live.tracks[i].readings for i in ("6", "8")):
            await asyncio.sleep(0.25)
        assert 0 < live.progress.run_share < 1
        await see(pilot, "Host memory, MiB")
        (path,) = (tmp_path / "benchtui-sessions").glob("*.json")
        cluster.ask("scancel", "--full", "--signal=KILL", f"--name={job_of_case(path, '6')}")
        (tmp_path / "hold-8").unlink()
        await see(pilot, "8 ok, 4 crashed")

    first = store.load(path)
    lost = {case.id: case.status for case in first.cases if case.status != "ok"}
    assert lost == dict.fromkeys(["6", "7", "10", "11"], "crashed")
    assert {case.node.name for case in first.cases if case.status == "ok"} == {"n1", "n2"}
    assert {case.node.environment.cores for case in first.cases} == {usable_cores()}
    assert first.environment == first.cases[0].node.environment

    path.write_text(path.read_text().replace('"max_jobs": 2', '"max_jobs": 1'))  # one import less
    release = (tmp_path / "hold-6").unlink
    code, screen = on_a_terminal(
        *("--resume", path, "--retry"),
        until=("batch 6", "building", "memory "),
        then=lambda: release(missing_ok=True),
    )
    assert code == 0
    assert all(text in screen for text in ("━", "queued", "8/12 cases", "12 ok"))
    assert builds(tmp_path) == sorted([*range(1, 13), 6])
    assert list(path.parent.iterdir()) == [path]

    def outline(session):
        return [(case.id, case.config, case.status, case.parameters) for case in session.cases]

    local = run_preset(replace(preset, slurm=None), machine=machine)
    assert outline(store.load(path)) == outline(local)


@pytest.fixture
def one_core_on_n2(cluster):
    (slurmd,) = (p for p in cluster.processes() if p.cmdline()[-2:] == ["-N", "n2"])
    cores = slurmd.cpu_affinity()
    slurmd.cpu_affinity(cores[:1])
    yield
    slurmd.cpu_affinity(cores)


@pytest.mark.slow
def test_a_resume_collects_reattaches_and_submits_only_the_rest(
    cluster, one_core_on_n2, tmp_path, monkeypatch
):
    """Of three jobs with a comparison each, one ends, one is lost and one goes on meanwhile."""
    matrix = {
        "batch_size": [1, 2, 3],
        "precision": ["fp32", "amp-bf16"],
        "options": {"api_key": SECRET},
    }
    compare = {"axis": "precision", "fail_on_slower": True, "max_time": 0.01}
    preset = write_preset(tmp_path, matrix, {"max_jobs": 3}, compare=compare)
    output = tmp_path / "s.json"
    monkeypatch.setenv("BENCHTUI_SECRET_1", SECRET)  # which a resume asks for
    for batch in (1, 2):
        (tmp_path / f"hold-{batch}").touch()
    with subprocess.Popen([*RUN, preset, "-o", output]) as submitter:
        try:
            wait_for(lambda: builds(tmp_path) == [1, 2] and len(cluster.jobs()) == 3)
        finally:
            submitter.kill()
    ends, goes_on, is_lost = sorted(cluster.jobs(), key=int)
    cluster.ask("scancel", is_lost)
    (tmp_path / "hold-1").unlink()
    wait_for(lambda: list(cluster.jobs()) == [goes_on])
    files = [path for path in tmp_path.glob("s.json*/**/*") if path.is_file()]
    assert any(b"building with" in path.read_bytes() for path in files)
    assert [path for path in files if SECRET.encode() in path.read_bytes()] == []

    seen = []

    def listen(event):
        seen.append(event)
        if isinstance(event, events.JobChanged) and event.state == "queued":
            (tmp_path / "hold-2").unlink(missing_ok=True)

    session = resume_session(output, listen)

    assert [case.status for case in session.cases] == ["ok"] * 6
    assert builds(tmp_path) == [1, 1, 2, 2, 3, 3]
    jobs = [case.node.job_id for case in session.cases]
    assert jobs == [ends, goes_on, str(int(is_lost) + 1)] * 2
    assert {event.case_id for event in of_type(seen, events.CaseStarted)} == {"2", "5", "3", "6"}
    pairs = sorted((c.baseline, c.candidate, c.paired) for c in session.comparisons)
    assert pairs == [("1", "4", True), ("2", "5", True), ("3", "6", True)]
    assert [c.confidence for c in session.comparisons] == [pytest.approx(1 - 0.05 / 3)] * 3
    assert not (tmp_path / "s.json.jobs").exists()

    for case in session.cases:
        assert case.config["threads"] == (1 if case.node.name == "n2" else usable_cores())
    marked = [c.id for c in session.cases if "unlike_nodes" in [w.code for w in c.warnings]]
    if usable_cores() > 1:
        unlike = [c.id for c in session.cases if c.node.name != session.cases[0].node.name]
        assert marked == unlike != []
        assert session.environment.cores is None
        assert sum("is unlike" in message for message in warnings(seen)) == 1


@pytest.mark.slow
def test_cases_that_turn_out_the_same_merge_across_jobs_and_traces_land_beside_the_session(
    cluster, tmp_path
):
    matrix, profile = {"device": ["auto", "cpu"]}, {"trace": True, "flops": False}
    session, _ = follow(write_preset(tmp_path, matrix, {}, profile=profile))
    (case,) = session.cases
    assert (case.id, case.config["device"]) == ("1", "cpu")
    assert json.loads((tmp_path / case.trace).read_text())
