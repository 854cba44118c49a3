"""Scaling efficiency, where ranks are placed, and how both are shown."""

import dataclasses

import pytest
from doubles.orders import order_for
from msgspec.structs import replace
from rich.console import Console

from benchtui.measuring.control import CaseEnded
from benchtui.measuring.processes.ranks import ThisNode, place_ranks
from benchtui.measuring.slurm.nodes import JobNodes
from benchtui.preset.cases import expand
from benchtui.preset.pairs import find_pairs
from benchtui.results.session.case import CaseResult
from benchtui.results.session.environment import Environment, Node
from benchtui.results.session.model import Session
from benchtui.results.session.parallel import Parallel, Rank
from benchtui.results.session.scaling import Scaling
from benchtui.results.statistics.summary import summarise
from benchtui.spec import axes
from benchtui.spec.protocol import Findings, Finished, Host
from benchtui.spec.refusal import Unsupported
from benchtui.view.export.formats import FORMATS
from benchtui.view.terminal.details import case_report
from benchtui.worker.job import Job
from benchtui.worker.ranks.group import Group
from benchtui.worker.ranks.merging import merge
from benchtui.worker.runtimes.device_choice import NamedDevice, choose_device


def case(number, step_s, workers=1, **more):
    ranks = [Rank(rank=rank, median_s=step_s) for rank in range(workers)]
    return CaseResult(
        id=str(number),
        config={"model": "m", "device": "cpu", "threads": 1, "workers": workers} | more,
        status="ok",
        latency=summarise([[step_s] * 3], "iterations"),
        parallel=Parallel(backend="gloo", ranks=ranks) if workers > 1 else None,
    )


def scaling_of_first(*cases):
    found = Scaling(cases).of(cases[0]).parallel
    return found.scaling_baseline, found.speedup, found.scaling_efficiency


def test_the_twin_has_the_threads_of_one_rank_if_there_is_such_a_case():
    found = scaling_of_first(case(1, 1.25, 4), case(2, 0.5, threads=4), case(3, 1.0))
    assert found == ("3", 3.2, 0.8)


def test_on_a_cpu_ranks_that_share_the_twins_cores_are_not_expected_to_beat_it():
    found = scaling_of_first(case(1, 2.0, 4), case(2, 0.5, threads=4))
    assert found == ("2", 1.0, 1.0)


def test_on_gpus_threads_do_not_count():
    cases = case(1, 2.0, 4, device="cuda:0"), case(2, 1.0, threads=4, device="cuda:0")
    assert scaling_of_first(*cases) == ("2", 2.0, 0.5)


def test_other_work_other_hardware_and_failures_are_no_twins():
    elsewhere = replace(case(3, 1.0), node=Node(name="n2", environment=Environment(cpu="other")))
    failed = replace(case(4, 1.0), status="failed", reason="No.", latency=None)
    found = scaling_of_first(case(1, 1.0, 2), case(2, 1.0, batch_size=8), elsewhere, failed)
    assert found == (None, None, None)


def test_a_session_finds_scaling_among_its_cases_for_the_table_and_csv():
    cases = [case(1, 1.25, 2), case(2, 1.0)]
    session = Session(name="", state="complete", preset={}, environment=Environment(), cases=cases)
    assert session.records()[0]["parallel_scaling_efficiency"] == 0.8
    assert "80.0%" in FORMATS["markdown"](session)


def test_the_report_has_the_ranks():
    cases = [case(1, 1.25, 2), case(2, 1.0)]
    known = replace(cases[0].parallel, skew_s=0.125, exchange_s=0.25, exchange_bytes=2**20)
    cases[0] = replace(cases[0], parallel=known)
    console = Console(width=200, record=True)
    console.print(case_report(Scaling(cases).of(cases[0])))
    shown = console.export_text()
    assert "Scaling efficiency is 80%: 1.60x the throughput of #2, with 2x the threads" in shown
    assert "125 ms (10.0% of a step) after" in shown
    assert "Exchanging 1.00 MiB of gradients takes 250 ms (20.0% of a step)" in shown


def test_the_default_threads_share_out_the_cores(make_preset, monkeypatch):
    monkeypatch.setattr("benchtui.preset.cases.usable_cores", lambda: 8)
    compare = {"axis": "workers"}
    preset = make_preset(model="gpt2", threads="auto", workers=[1, 2, 3, 16], compare=compare)
    cases = expand(preset)
    assert [case.config.threads for case in cases] == [8, 4, 2, 1]
    assert [pair.baseline for pair in find_pairs(preset, cases)] == ["1", "1", "1"]
    assert axes.share_of_cores(8, axes.Config({"mode": "train", "workers": 3}), nodes=2) == 4


def test_ranks_cannot_span_nodes_outside_a_job(monkeypatch):
    monkeypatch.delenv("SLURM_JOB_NODELIST", raising=False)
    with pytest.raises(CaseEnded, match="needs 2 nodes"):
        place_ranks(4, JobNodes(2))


def test_a_mistyped_number_of_ranks_starts_none():
    with pytest.raises(CaseEnded, match="at most 192 ranks"):
        place_ranks(2000, ThisNode())


class ThreeGpus(NamedDevice):
    kind = "cuda"

    @classmethod
    def names(cls):
        return ["a", "b", "c"]


class Unjoined(Group):
    join = barrier = meetings = None


def choose(device, ranks_by_node, rank):
    hosts = [Host(name=f"n{i}", address="", ranks=n) for i, n in enumerate(ranks_by_node)]
    order = order_for("bert-tiny", device=device, workers=sum(ranks_by_node))
    order = dataclasses.replace(order, hosts=hosts, rank=rank)
    job = Job(order, Findings(), print, Unjoined(order))
    return choose_device(job, [ThreeGpus], "torch").index, job.config.device


def test_each_rank_takes_the_next_gpu_of_its_node():
    chosen = [choose("cuda:1", [2, 2], rank) for rank in range(4)]
    assert chosen == [(1, "cuda:1"), (2, "cuda:1"), (1, "cuda:1"), (2, "cuda:1")]


@pytest.mark.parametrize(("device", "ranks"), [("auto", 4), ("cuda:2", 2)])
def test_too_few_gpus_is_unsupported_even_for_a_rank_that_has_one(device, ranks):
    with pytest.raises(Unsupported, match=f"{ranks} ranks need a GPU each"):
        choose(device, [ranks], 0)


def test_ranks_on_unlike_devices_are_not_merged_in_silence():
    def warnings(*names):
        reports = [Finished(Findings(device_name=name)) for name in names]
        return list(merge(reports, [None] * len(names)).findings.warnings)

    assert warnings("A100", "A100") == []
    assert warnings("A100", "V100") == ["unlike_ranks"]
