"""`benchtui import`, and what the other commands make of its sessions."""

import json
from pathlib import Path

import pytest
from doubles import other_tools as files
from doubles.other_tools import optimum_config, optimum_json, optimum_section, pytest_json
from doubles.sessions import session_of, timed_case

from benchtui.errors import InputError
from benchtui.results.session import store

TRANSFORMERS = {
    "inference_time_1.csv": files.TIMES,
    "inference_memory_1.csv": files.MEMORY,
    "env_info_1.csv": files.ENVIRONMENT,
}
EACH_TOOL = [
    TRANSFORMERS,
    {"train_memory.csv": files.MEMORY},
    {files.TIMM_NAME: files.TIMM},
    {"b.json": pytest_json({"name": "test_a"})},
    {"b.json": optimum_json()},
]


@pytest.fixture
def try_import(cli):
    def try_import(texts, *flags):
        for name, text in texts.items():
            Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
        return cli("import", *texts, "--output", "s.json", "--force", *flags)

    return try_import


@pytest.fixture
def imported(try_import):
    def imported(texts, *flags):
        code, _, err = try_import(texts, *flags)
        assert code == 0, err
        return store.load(Path("s.json"))

    return imported


def test_the_files_of_a_transformers_run_make_one_case_a_row(imported):
    session = imported(TRANSFORMERS)
    both, neither, time_only, memory_only = session.cases
    assert both.config == {
        "model": "hf:bert-base-uncased",
        "framework": "torch",
        "device": "cpu",
        "mode": "inference",
        "execution": "eager",
        "precision": "fp32",
        "batch_size": 8,
        "sequence_length": 128,
    }
    assert (both.time_s, both.statistic, both.latency) == (0.072, "best_mean", None)
    assert both.memory.host_peak_bytes == 1290 * 2**20
    assert (neither.status, time_only.memory, memory_only.time_s) == ("failed", None, None)
    assert memory_only.status == "ok"
    assert (session.source, session.started_at) == ("transformers", "2023-06-01T09:10:11")
    assert session.environment.libraries == {"transformers": "4.30.1", "torch": "2.0.1"}


def test_another_runs_environment_file_labels_nothing(imported):
    texts = {"train_time_1600000000.csv": files.TIMES, "env_info_1700000000.csv": files.ENVIRONMENT}
    assert "device" not in imported(texts).cases[0].config


@pytest.mark.parametrize(
    ("cell", "device", "size"),
    [("5.500MB", "cpu", 11 * 2**19), ("292.000KB", "cpu", 292 * 2**10), ("7", "cuda", 7 * 2**20)],
)
def test_memory_of_another_kind_is_not_called_a_host_peak(imported, cell, device, size):
    (case,) = imported(
        {"train_memory.csv": f"{files.HEADER}m,1,8,{cell}"}, "--device", device
    ).cases
    assert (case.memory, case.imported.memory_bytes) == (None, size)


def test_timm_gives_a_mean_and_its_file_name_the_device(imported):
    first, second, empty = imported({files.TIMM_NAME: files.TIMM}).cases
    assert (first.time_s, first.statistic, first.parameters) == (0.020125, "mean", 11_690_000)
    said = [first.config[a] for a in ("model", "device", "precision", "batch_size", "image_size")]
    assert said == ["timm:resnet18", "cuda", "amp-fp16", 1024, 224]
    assert (second.config["image_size"], empty.status) == (288, "failed")
    assert "device" not in imported({"results.csv": files.TIMM}).cases[0].config


def test_a_title_claims_no_device_for_cases_that_lack_one(cli, imported):
    imported({files.TIMM_NAME: files.TIMM, "results.csv": files.TIMM})
    _, title, _, header, *_ = cli("show", "s.json").out.splitlines()
    assert ("cuda" in title, "device" in header) == (False, True)


def european(text):
    return text.replace(",", ";").replace(".", ",")


@pytest.mark.parametrize(
    "again",
    [
        european,
        lambda text: european(text).replace("51200", "51.200").replace("1024,0", "1.024"),
        lambda text: text.replace("51200.5", '"51,200.50"').replace("40.25", "4.025E+01"),
        lambda text: "\ufeffsep=;\n" + european(text).replace("\n", "\r\n"),
        lambda text: text.replace(",", "\t").encode("utf-16"),
        lambda text: "Model results, June,,,,\n,,,,,\n" + text.replace("\n", "\n\n,,,,,\n"),
        lambda text: text.upper().replace("INFER_", "Infer "),
        lambda text: "\n".join(f", {line.replace(',', ' , ')}," for line in text.splitlines()),
        lambda text: "Model, speed and size\nModel;June\n" + european(text),
        lambda text: text + text,
        lambda text: text + "Total,960,76800.5,60.375,2048,655\nSaved on Monday,,,,,\n",
    ],
)
def test_a_file_that_a_spreadsheet_saved_reads_the_same(imported, again):
    expected = imported({files.TIMM_NAME: files.TIMM})
    assert imported({files.TIMM_NAME: again(files.TIMM)}) == expected


def test_an_ambiguous_number_is_asked_about(try_import, imported):
    text = {"train_time.csv": european(files.HEADER) + "m;1;8;1,250"}
    assert "train_time.csv:2: 1,250 could be 1.25 or 1250" in try_import(text).err
    marks = ("comma", "point")
    assert [imported(text, "--decimal", mark).cases[0].time_s for mark in marks] == [1.25, 1250]


def test_a_renamed_file_needs_its_metric_and_mode(try_import, imported):
    assert (
        "--mode inference|train and --metric time|memory" in try_import({"a.csv": files.TIMES}).err
    )
    case = imported({"a.csv": files.TIMES}, "--mode=train", "--metric=time").cases[0]
    assert (case.config["mode"], case.time_s) == ("train", 0.072)


@pytest.mark.parametrize(
    ("data", "samples"),
    [(None, []), ([0.9, 1.1, 4.0], [[0.9, 1.1, 4.0]]), ([0.9, 1.1], []), ([0.9, 1.1, "..."], [])],
)
def test_pytest_benchmark_keeps_its_samples_only_if_they_are_whole(imported, data, samples):
    session = imported({"b.json": pytest_json({"name": "test_a"}, data=data)})
    latency = session.cases[0].latency
    assert (latency.median_s, latency.mean_s, latency.samples_s) == (1.1, 2.0, samples)
    assert (latency.ci_low_s, session.environment.git_commit) == (None, None)


def test_torchbench_names_give_the_axes(imported):
    names = ("test_train[hf_Bert-cpu-eager]", "test_eval[a-b-cuda-jit]", "test_x[cpu]")
    benchmarks = ({"name": name, "extra_info": {"batch_size": 4}} for name in names)
    cases = imported({"b.json": pytest_json(*benchmarks)}).cases
    assert [list(case.config.values()) for case in cases] == [
        ["hf_Bert", "torch", "cpu", "train", "eager", 4],
        ["a-b", "torch", "cuda", "inference", "torchscript", 4],
        ["test_x[cpu]", 4],
    ]


def test_optimum_benchmark_reads_the_same_from_one_file_or_two(imported):
    report = {
        "load_model": optimum_section(9.0),
        "forward": optimum_section(1.0, 2.0, 6.0, memory={"unit": "MB", "max_allocated": 1.5}),
    }
    config = optimum_config(torch_dtype="float16", torch_compile=True, model_kwargs={"token": "s3"})
    session = imported({"b.json": optimum_json(config, **report)})
    (case,) = session.cases
    assert (case.time_s, case.setup.build_s, case.memory.device_allocated_bytes) == (2, 9, 1.5e6)
    assert (case.config["precision"], case.config["execution"]) == ("fp16", "compile")
    assert [gpu.memory_bytes for gpu in session.environment.gpus] == [2**34, 2**34]
    assert "s3" not in Path("s.json").read_text()
    apart = imported({"b.json": json.dumps(report), "config.json": json.dumps(config)})
    assert apart.cases == session.cases
    assert imported({"b.json": json.dumps(report)}, "--model=a/b").cases[0].time_s == 2


@pytest.mark.parametrize(
    ("whole", "time"), [({"generate": optimum_section(8.0)}, (8, "median")), ({}, (9, "mean"))]
)
def test_optimums_generation_ignores_the_repeated_per_token_times(imported, whole, time):
    config = optimum_config({"generate_kwargs": {"max_new_tokens": 4}})
    halves = {"prefill": optimum_section(1.0, 2.0, 6.0), "decode": optimum_section(6.0)}
    text = optimum_json(config, per_token=optimum_section(50.0), **halves, **whole)
    (case,) = imported({"b.json": text}).cases
    assert (case.time_s, case.statistic) == time
    assert (case.generation.first_token_s, case.generation.per_token_s) == (2, 2)


@pytest.mark.parametrize(
    ("texts", "flags", "said"),
    [
        ({"a.csv": ""}, [], "not a result file"),
        ({"a.csv": "model,top1\nm,80"}, [], "Its columns are model, top1"),
        ({"a.json": '{"benchmarks": ['}, [], "cut short"),
        ({"a.json": store.to_json(session_of())}, [], "session already"),
        ({"a.json": pytest_json()}, [], "holds no result"),
        ({"a.json": pytest_json({"name": "a"}, median=-1)}, [], "stats.median"),
        ({"a.json": pytest_json({"name": "\ud800"})}, [], "Unicode"),
        ({"a.json": json.dumps(optimum_config())}, [], "benchmark_report.json"),
        ({"a.json": json.dumps({"forward": optimum_section(1.0)})}, [], "--model"),
        ({"env.csv": files.ENVIRONMENT}, [], "holds no result"),
        ({"train_time.csv": files.HEADER + "m,1,8,fast"}, [], 'csv:2: result is "fast"'),
        ({"train_time.csv": files.HEADER + "m,1.5,8,1"}, [], "a whole number"),
        ({"train_time.csv": files.HEADER + "m,1,8,0,25"}, [], "more cells"),
        ({"train_time.csv": files.HEADER + "m,1,8,1\nm,1,8,2"}, [], "two results"),
        ({"a.csv": files.TIMM}, ["--decimal=comma"], "its decimal mark is not a comma"),
        ({"a.csv": files.TIMM.replace("20.125", "20125")}, [], "a.csv:2: Its step time is 20125"),
        ({"train_memory.csv": files.HEADER + 'm,1,8,"1,024 MB"'}, [], "could be 1.024 or 1024"),
        ({}, ["a" * 300], "too long"),
        ({"train_time.csv": files.TIMES}, ["--mode=inference"], "--mode says"),
        ({"train_time.csv": files.TIMES, "b.csv": files.TIMM}, [], "each tool's files apart"),
    ],
)
def test_a_bad_file_gets_a_clear_message_and_leaves_nothing(try_import, texts, flags, said):
    code, _, err = try_import(texts, *flags)
    assert (code, Path("s.json").exists()) == (2, False)
    assert said in err


def test_it_never_replaces_a_file_that_it_reads(try_import):
    assert try_import({"s.json": optimum_json()}).code == 2
    assert Path("s.json").read_text() == optimum_json()


@pytest.mark.parametrize("texts", EACH_TOOL)
def test_every_view_copes_and_names_the_source(cli, imported, texts):
    marked = f"imported from {imported(texts).source}"
    assert marked in cli("show", "s.json").out
    assert marked in cli("show", "s.json", "--format=markdown").out
    assert f"from {next(iter(texts))}" in cli("show", "s.json", "--case=1").out
    for name in ("r.html", "r.csv", "r.toml"):
        assert cli("export", "s.json", "-o", name).code == 0
    assert marked in Path("r.html").read_text()
    assert store.load(Path("r.toml")) == store.load(Path("s.json"))
    for form in ("table", "json", "toml", "csv", "markdown", "html"):
        code, out, _ = cli("compare", "s.json", "r.toml", "--format", form)
        assert (code, "now runs" in out) == (0, False)
    assert cli("compare", "s.json", "r.toml", "--fail-on-slower").code == 1


def test_a_mean_is_never_shown_as_a_median(cli, imported):
    imported({files.TIMM_NAME: files.TIMM})
    for flags in ([], ["--case=1"], ["--format=csv"], ["--format=json"]):
        out = cli("show", "s.json", *flags).out
        assert "mean" in out and "median" not in out


def test_compare_gives_a_ratio_and_no_verdict(cli, imported):
    imported(TRANSFORMERS)
    ours = timed_case(medians=(0.036,) * 3, model="bert-base", batch_size=8, sequence_length=128)
    store.save(session_of(ours), Path("ours.json"))
    out = cli("compare", "s.json", "ours.json").out
    assert "source differs: transformers -> benchtui" in out
    assert "-50.0%" in out and "no verdict" in out and "a median over a best mean" in out


def test_a_measured_case_still_needs_its_samples(tmp_path):
    table = store.to_table(session_of(timed_case()))
    del table["cases"][0]["latency"]["samples_s"]
    for extra, said in (({}, "no timing"), ({"imported": {"file": "f"}}, "no source")):
        table["cases"][0] |= extra
        (tmp_path / "s.json").write_text(json.dumps(table))
        with pytest.raises(InputError, match=said):
            store.load(tmp_path / "s.json")
