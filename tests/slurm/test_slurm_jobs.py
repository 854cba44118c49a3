"""What Slurm does to jobs, and what the submitter does to them, on a real cluster."""

import os
import shutil
from pathlib import Path

import pytest
from slurm_cluster import wait_for
from slurm_runs import follow, hanging, of_type, refused_on_the_node, warnings, write_preset

from benchtui.measuring import events
from benchtui.measuring.control import Control
from benchtui.measuring.runner import resume_session


def once_started(action, cases=1):
    """A listener that acts with the ids of the running jobs, when that many cases have begun."""
    jobs, started = [], []

    def listen(event):
        if isinstance(event, events.JobChanged) and event.state == "running":
            jobs.append(event.job_id)
        if isinstance(event, events.PhaseChanged) and event.case_id not in started:
            started.append(event.case_id)
            if len(started) == cases:
                action(jobs)

    return listen


def replace_command(name, script, folder, monkeypatch):
    """$REAL is the test cluster's own."""
    (folder / "bin").mkdir(exist_ok=True)
    (folder / "bin" / name).write_text(f"#!/bin/sh\nREAL={shutil.which(name)}\n{script}\n")
    (folder / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder / 'bin'}:{os.environ['PATH']}")


def test_the_job_gets_what_the_table_asks_whatever_the_environment_says(
    cluster, tmp_path, monkeypatch
):
    for name in ("SBATCH_PARTITION", "SBATCH_JOB_NAME", "SQUEUE_PARTITION", "SLURM_JOB_ID"):
        monkeypatch.setenv(name, "main")
    slurm = {"partition": "urgent", "constraint": "any&(one|two)", "account": 7, "time": "2h"}
    preset = write_preset(tmp_path, refused_on_the_node(), slurm | {"nodes": 2})
    session, seen = follow(preset)

    (case,) = session.cases
    assert case.status == "unsupported", case.reason
    assert [job.state for job in of_type(seen, events.JobChanged)][-2:] == ["running", "ended"]
    shown = cluster.ask("scontrol", "show", "job", case.node.job_id).split()
    wanted = ["Partition=urgent", "Features=any&(one|two)", "Account=7", "TimeLimit=02:00:00"]
    assert {*wanted, "NumNodes=2", "NumCPUs=4", "Requeue=0"} <= set(shown)
    assert os.environ["SBATCH_PARTITION"] == "main"


def test_a_shared_node_gives_the_cores_that_the_cases_need(cluster, tmp_path):
    matrix = refused_on_the_node() | {"threads": 2}
    (case,) = follow(write_preset(tmp_path, matrix, {"exclusive": False}))[0].cases
    shown = cluster.ask("scontrol", "show", "job", case.node.job_id).split()
    assert {"CPUs/Task=2", "OverSubscribe=OK"} <= set(shown)


@pytest.mark.parametrize("name", ["""a b'c"d #$(touch x) `é`""", "50%all %j\\\ntouch x\n"])
def test_any_folder_and_any_text_stay_data(cluster, tmp_path, monkeypatch, name):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (folder := tmp_path / name).mkdir()
    monkeypatch.chdir(folder)
    Path("submitit.py").write_text("raise SystemExit('shadowed')")
    matrix = refused_on_the_node() | {"options": {"text": name}}
    (case,) = follow(write_preset(folder, matrix, {}, name=name))[0].cases

    assert (case.status, case.config["options"]) == ("unsupported", {"text": name})
    assert case.node is not None
    assert [path for path in tmp_path.rglob("*") if path.name == "x" or "jobs/" in str(path)] == []
    assert not Path("s.json.jobs").exists()


def test_a_refusal_is_given_in_sbatchs_words(cluster, tmp_path, capfd):
    session, _ = follow(write_preset(tmp_path, refused_on_the_node(2), {"partition": "nowhere"}))
    assert {case.status for case in session.cases} == {"failed"}
    assert "sbatch refused the job: invalid partition specified: nowhere" in session.cases[0].reason
    assert capfd.readouterr().err == ""
    assert not (tmp_path / "s.json.jobs").exists()


def test_a_stop_cancels_running_and_queued_jobs(cluster, tmp_path):
    control, daemons = Control(), cluster.processes()
    preset = write_preset(tmp_path, hanging(tmp_path, 6), {"max_jobs": 3})
    session, _ = follow(preset, once_started(lambda _: control.stop(), cases=2), control)

    assert session.state == "interrupted"
    assert [case.status for case in session.cases] == ["cancelled"] * 2 + ["pending"] * 4
    wait_for(lambda: not cluster.jobs() and set(cluster.processes()) <= set(daemons))


@pytest.mark.slow
def test_a_skip_ends_one_case_and_its_job_goes_on(cluster, tmp_path):
    control = Control()

    def listen(event):
        if isinstance(event, events.CaseStarted):
            control.skip()

    preset = write_preset(tmp_path, hanging(tmp_path), {"max_jobs": 1})
    session, _ = follow(preset, listen, control)
    assert session.state == "complete"
    assert [case.reason for case in session.cases] == ["The case was skipped."] * 2


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ("scancel {job}", "crashed", "was cancelled from outside"),
        ("sbatch -p urgent -N2 --exclusive --wrap true", "crashed", "was pre-empted"),
        ("scontrol update nodename=n1 state=down reason=test", "crashed", "lost its node"),
        pytest.param(
            "scontrol update job={job} timelimit=1",
            "timeout",
            "reached its time limit",
        ),
    ],
)
@pytest.mark.slow
def test_a_lost_job_gives_its_cause_and_is_not_requeued(cluster, tmp_path, command, status, cause):
    preset = write_preset(tmp_path, hanging(tmp_path), {"max_jobs": 1, "constraint": "one"})
    listen = once_started(lambda jobs: cluster.ask(*command.format(job=jobs[0]).split()))
    session, seen = follow(preset, listen)

    assert session.state == "complete"
    for case in session.cases:
        assert (case.status, case.node.name) == (status, "n1")
        assert f"job {case.node.job_id} on n1 {cause}" in case.reason
        assert "--retry" in case.hint
    assert session.cases[0].reason in warnings(seen)
    assert cluster.jobs().get(case.node.job_id) in (None, "COMPLETING")


@pytest.mark.slow
def test_a_job_that_cannot_start_says_why(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.executable", "/only/on/the/login/node/python")
    (case,) = follow(write_preset(tmp_path, refused_on_the_node(), {}))[0].cases
    assert case.status == "crashed"
    assert "node/python: No such file" in case.reason
    assert "at the same paths" in case.hint


@pytest.mark.slow
def test_a_squeue_that_fails_for_a_while_loses_no_job(cluster, tmp_path, monkeypatch):
    blocker = cluster.ask("sbatch", "--parsable", "-N2", "--exclusive", "--wrap", "sleep 600")
    calls = tmp_path / "calls"
    script = f"""echo >> {calls}; case $(wc -l < {calls}) in
        1|2|3) echo 'squeue: error: Socket timed out' >&2; exit 1;;
        4) exit 0;;
        6) scancel {blocker};;
    esac; exec $REAL "$@" """
    replace_command("squeue", script, tmp_path, monkeypatch)
    session, seen = follow(write_preset(tmp_path, refused_on_the_node(), {}))

    assert session.cases[0].status == "unsupported"
    assert warnings(seen) == ["squeue failed: Socket timed out. It will be asked again."]
    assert "Resources" in [job.reason for job in of_type(seen, events.JobChanged)]


@pytest.mark.slow
def test_a_job_that_slurm_will_never_start_is_pointed_out(cluster, tmp_path):
    control = Control()
    preset = write_preset(tmp_path, refused_on_the_node(), {"time": "2d"})
    _, seen = follow(preset, lambda e: isinstance(e, events.RunWarning) and control.stop(), control)
    assert "is waiting, and Slurm says: Partition" in warnings(seen)[0]


@pytest.mark.slow
def test_jobs_that_could_not_be_cancelled_are_named_and_collected(cluster, tmp_path, monkeypatch):
    control = Control()
    preset = write_preset(tmp_path, refused_on_the_node(), {})
    with monkeypatch.context() as patch:
        replace_command("scancel", "echo 'scancel: error: Busy' >&2; exit 1", tmp_path, patch)
        session, seen = follow(
            preset, lambda e: isinstance(e, events.JobChanged) and control.stop(), control
        )
    job_id = of_type(seen, events.JobChanged)[0].job_id
    assert session.cases[0].status == "pending"
    assert f"`scancel {job_id}`" in warnings(seen)[0]
    assert resume_session(tmp_path / "s.json").cases[0].node.job_id == job_id


def test_a_new_session_takes_nothing_from_the_jobs_of_the_one_it_replaces(
    cluster, tmp_path, monkeypatch
):
    control = Control()
    with monkeypatch.context() as patch:
        replace_command("scancel", "exit 1", tmp_path, patch)
        preset = write_preset(tmp_path, refused_on_the_node(), {"time": "2d"})
        follow(preset, lambda e: isinstance(e, events.JobChanged) and control.stop(), control)
    (old,) = cluster.jobs()
    (case,) = follow(write_preset(tmp_path, refused_on_the_node(), {}))[0].cases
    assert old not in (case.node.job_id, *cluster.jobs())
    assert not (tmp_path / "s.json.jobs").exists()
