"""What is decided before any job runs. None of this needs a cluster."""

import datetime
import sys
from types import SimpleNamespace

import pytest
from slurm_runs import write_preset

from benchtui.cli.main import invoke
from benchtui.errors import InputError, PresetError
from benchtui.measuring.events import CaseFinished
from benchtui.measuring.plans.standing import Standing
from benchtui.measuring.runner import run_preset
from benchtui.measuring.slurm import on_node
from benchtui.measuring.slurm.commands import SlurmError
from benchtui.measuring.slurm.job_results import JobResults
from benchtui.measuring.slurm.partition import split
from benchtui.measuring.slurm.submission import cpus_needed
from benchtui.preset.cases import planned_cases
from benchtui.preset.files import read_preset
from benchtui.preset.overrides import override
from benchtui.preset.pairs import find_pairs
from benchtui.preset.schema import Slurm
from benchtui.results.session.case import CaseResult
from benchtui.system.limits import usable_cores


@pytest.fixture
def preset(tmp_path):
    def preset(matrix=None, slurm=None, **tables):
        matrix = {"model": "bert-tiny", **(matrix or {})}
        return read_preset(write_preset(tmp_path, matrix, slurm or {}, **tables))

    return preset


@pytest.fixture
def commands(tmp_path, monkeypatch):
    """A PATH with nothing on it, until a test puts something there."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "bin"


def shares(preset, most):
    cases = planned_cases(preset)
    pairs = find_pairs(preset, cases)
    found = split(cases, pairs, most)
    assert sorted(case.id for share in found for case in share.cases) == sorted(c.id for c in cases)
    assert sorted(pair for share in found for pair in share.pairs) == sorted(pairs)
    return found


def values(share, axis):
    return {case.config.table.get(axis) for case in share.cases}


def test_an_empty_table_asks_for_slurm_and_outlives_an_override(preset):
    assert override(preset(), {"batch_size": [2]}).slurm == Slurm()
    assert override(None, {"model": ["gpt2"]}).slurm is None
    changed = override(None, {"model": ["gpt2"]}, ["slurm.gres=gpu:1", "slurm.time=01:30:00"])
    assert changed.slurm == Slurm(gres="gpu:1", time="01:30:00")


@pytest.mark.parametrize(
    ("given", "sent"),
    [(90, "90"), ("2h", "120"), ("1-12:00", "1-12:00"), (datetime.time(1, 30), "01:30:00")],
)
def test_a_time_limit_is_read_as_people_write_it(preset, given, sent):
    assert preset(slurm={"time": given}).slurm.time == sent


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *(("partition", text) for text in ("a\ntouch x", "a --uid=0", "$(x)", "a'b", "a#b", True)),
        *(("time", text) for text in ("soon", 0, "0:00", -5, 1.5, "1\n2")),
        ("nodes", 0),
        ("max_jobs", 0),
        ("queue", "gpu"),
    ],
)
def test_a_bad_value_is_refused_by_name(preset, key, value):
    with pytest.raises(PresetError, match=f"slurm.{key}"):
        preset(slurm={key: value})


def test_the_login_machines_cores_decide_nothing(preset):
    cores = usable_cores()
    sweep = preset(
        {"threads": ["auto", cores], "batch_size": [1, 2]},
        compare={"axis": "threads"},
        exclude=[{"threads": cores, "batch_size": 2}],
    )
    cases = planned_cases(sweep)
    assert [case.config.table["threads"] for case in cases] == ["auto", cores, "auto"]
    assert find_pairs(sweep, cases) == [("1", "2")]


def test_a_dry_run_leaves_devices_and_frameworks_to_the_nodes(
    preset, commands, capsys, monkeypatch
):
    monkeypatch.setattr("benchtui.preset.libraries.is_installed", lambda name: False)
    preset({"device": ["cuda", "mps"], "mode": ["inference", "generate"]})
    assert invoke(["run", "sweep.toml", "--dry-run"]) == 0
    out, err = capsys.readouterr()
    assert all(text in out for text in ("2 unsupported", "not a decoder", "job 2: #3", "no Slurm"))
    assert "thread" not in out
    assert "slurm.gres" in err


def test_without_slurm_nothing_is_written(preset, commands, capsys, tmp_path):
    preset()
    assert invoke(["run", "sweep.toml", "-o", "s.json"]) == 2
    assert "this machine has no Slurm: sbatch is not on PATH" in capsys.readouterr().err
    assert list(tmp_path.glob("*s.json*")) == []


def test_without_the_extra_or_an_output_the_message_says_so(preset, commands, monkeypatch):
    for name in ("sbatch", "srun", "squeue", "scancel"):
        (commands / name).touch(0o755)
    pytest.importorskip("submitit")
    with pytest.raises(InputError, match="Give an output"):
        run_preset(preset())
    monkeypatch.setitem(sys.modules, "submitit", None)
    with pytest.raises(InputError, match=r"needs submitit.*\.\[slurm\]"):
        run_preset(preset(), commands / "s.json")


@pytest.mark.parametrize(("most", "sizes"), [(1, [8]), (2, [4, 4]), (4, [2] * 4), (99, [1] * 8)])
def test_a_job_imports_one_framework_where_there_are_jobs_enough(preset, most, sizes):
    found = shares(preset({"framework": ["torch", "tensorflow"], "batch_size": [1, 2, 4, 8]}), most)
    assert [len(share.cases) for share in found] == sizes
    assert {len(values(share, "framework")) for share in found} == {2 if most == 1 else 1}


def test_no_job_gets_all_the_large_cases(preset):
    found = shares(preset({"batch_size": [1, 2], "sequence_length": [8, 512]}), 2)
    assert [values(share, "sequence_length") for share in found] == [{8, 512}] * 2


@pytest.mark.parametrize(
    ("axis", "swept", "tables"),
    [
        ("precision", ["fp32", "bf16", "fp16"], {"compare": {"axis": "precision"}}),
        ("framework", ["torch", "tensorflow"], {"compare": {"axis": "framework"}}),
        ("workers", [1, 2, 4], {}),
    ],
)
def test_cases_that_are_judged_by_each_other_stay_in_one_job(preset, axis, swept, tables):
    found = shares(preset({axis: swept, "batch_size": [1, 2]}, **tables), 99)
    assert [values(share, axis) for share in found] == [set(swept)] * 2


def test_training_on_ranks_shares_a_job_with_its_one_worker(preset):
    sweep = preset({"mode": "train", "workers": [1, 2], "parallelism": ["ddp", "fsdp"]})
    assert [len(share.cases) for share in shares(sweep, 99)] == [3]


@pytest.mark.parametrize(
    ("matrix", "on_a_node"), [({"mode": "serve", "replicas": 4}, 4), ({"workers": 4}, 2)]
)
def test_replicas_share_one_nodes_cores_and_ranks_spread_out(
    preset, monkeypatch, matrix, on_a_node
):
    monkeypatch.setattr(on_node, "usable_cores", lambda: 16)
    (case,) = planned_cases(preset(matrix))
    assert on_node._with_own_threads(case.config, nodes=2).threads == 16 // on_a_node
    cases = planned_cases(preset(matrix | {"threads": 3}))
    assert cpus_needed(Slurm(nodes=2), cases) == 3 * on_a_node


def test_a_server_is_refused_and_the_rest_are_submitted(preset, commands, monkeypatch):
    def refuse(settings, cpus, order, files):
        raise SlurmError(f"{cpus} cores")

    monkeypatch.setattr("benchtui.measuring.slurm.cluster.check", lambda output: None)
    monkeypatch.setattr("benchtui.measuring.slurm.scheduler.submit", refuse)
    matrix = {"model": ["openai:any", "bert-tiny"], "url": "http://127.0.0.1:1", "threads": 3}
    server, local = run_preset(preset(matrix), commands / "s.json").cases
    assert (server.status, local.reason) == ("unsupported", "sbatch refused the job: 3 cores.")


def test_an_exclude_may_name_what_only_a_node_can_work_out(preset):
    assert len(planned_cases(preset(exclude=[{"threads": 2}]))) == 1
    with pytest.raises(PresetError, match="matches no case"):
        preset({"threads": 1}, exclude=[{"threads": 2}])


def test_a_comparison_that_was_skipped_is_not_submitted_again(preset):
    paired = preset({"precision": ["fp32", "bf16"]}, compare={"axis": "precision"})
    context = SimpleNamespace(preset=paired, emit=lambda _: None)
    results = JobResults(context, Standing.at_start(paired), retry=False)
    assert results.lacking(set())[1] == [("1", "2")]
    for case_id in "12":
        skipped = CaseResult(id=case_id, config={}, status="cancelled", reason="Skipped.")
        results.take(CaseFinished(skipped), None, is_old=False)
    assert results.lacking(set()) == ([], [])
