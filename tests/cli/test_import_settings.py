"""An import keeps what tells runs apart, and gives no run another's numbers."""

import json
from pathlib import Path

import pytest
from doubles import other_tools as files
from doubles.other_tools import optimum_config, optimum_json, optimum_section, pytest_json

from benchtui.errors import InputError
from benchtui.results.importing.imported_run import Stated
from benchtui.results.importing.reader import import_files

OLD_CSV = "forward.latency(s),forward.throughput(samples/s),forward.peak_memory(MB)\n0.04,50,900\n"


@pytest.fixture
def read(tmp_path):
    def read(texts, **axes):
        for name, text in texts.items():
            (tmp_path / name).write_text(text if isinstance(text, str) else json.dumps(text))
        return import_files([tmp_path / name for name in texts], Stated(axes))

    return read


def run_of(section, seconds, scenario=None, **backend):
    return optimum_json(optimum_config(scenario, **backend), **{section: optimum_section(seconds)})


def generating(**arguments):
    return {"scenario": {"generate_kwargs": arguments}}


def training(**arguments):
    return {"scenario": {"training_arguments": arguments}}


@pytest.mark.parametrize(
    ("section", "changed", "label"),
    [
        ("generate", generating(cache_implementation="static"), {"cache": "static"}),
        ("generate", generating(num_beams=4), {"options": {"num_beams": 4}}),
        ("generate", generating(do_sample=True), {"options": {"do_sample": True}}),
        ("call", {"scenario": {"call_kwargs": {"steps": 4}}}, {"options": {"steps": 4}}),
        ("train", training(bf16=True), {"precision": "amp-bf16"}),
        ("train", training(optim="sgd"), {"options": {"optim": "sgd"}}),
        ("forward", {"allow_tf32": True}, {"precision": "tf32"}),
        ("forward", {"name": "onnxruntime", "torch_dtype": "float16"}, {"precision": "fp16"}),
        (
            "forward",
            {"quantization_config": {"bits": 4}},
            {"options": {"quantization_config.bits": 4}},
        ),
        (
            "forward",
            {"autocast_enabled": True, "autocast_dtype": "bfloat16", "torch_dtype": "float16"},
            {"precision": "amp-bf16", "options": {"torch_dtype": "fp16"}},
        ),
    ],
)
def test_a_setting_that_changes_the_step_is_in_the_label(read, section, changed, label):
    texts = {"a.json": run_of(section, 1.0), "b.json": run_of(section, 2.0, **changed)}
    usual, other = read(texts)[0].cases
    assert (usual.time_s, other.time_s, "options" in usual.config) == (1, 2, False)
    assert label.items() <= other.config.items()
    assert read({"b.json": texts["b.json"]})[0].cases[0].config == other.config


@pytest.mark.parametrize(
    ("section", "changed", "axes"),
    [
        ("train", training(gradient_checkpointing=True), {"checkpointing": True}),
        ("train", training(gradient_accumulation_steps=4), {"accumulation": 4}),
        ("train", training(gradient_checkpointing=False, gradient_accumulation_steps=1), {}),
        (
            "forward",
            {"scenario": {"input_shapes": {"height": 256, "width": 192}}},
            {"image_size": "256x192"},
        ),
    ],
)
def test_a_setting_that_has_an_axis_is_no_option(read, section, changed, axes):
    (case,) = read({"a.json": run_of(section, 1.0, **changed)})[0].cases
    names = ("checkpointing", "accumulation", "image_size", "options")
    assert {name: case.config[name] for name in names if name in case.config} == axes


def test_any_other_setting_is_an_option_only_where_it_tells_runs_apart(read):
    texts = {f"{n}.json": run_of("forward", n, pool={"size": n}, seed=7) for n in (1, 2)}
    texts["cpu.json"] = run_of("forward", 3, pool={"size": 3}, device="cpu")
    options = [case.config.get("options") for case in read(texts)[0].cases]
    assert options == [{"pool.size": 1}, {"pool.size": 2}, None]


def test_defaults_and_credentials_are_no_options(read):
    defaults = generating(max_new_tokens=5, min_new_tokens=5, do_sample=False, top_p=1, num_beams=1)
    hub = {"token": "s3", "trust_remote_code": True, "proxy_password": "s3"}
    backend = {"eval_mode": True, "to_bettertransformer": False, "torch_compile_target": "model"}
    text = run_of("generate", 1, **defaults, **backend, model_kwargs=hub)
    (case,) = read({"a.json": text})[0].cases
    assert "options" not in case.config


def test_a_config_nested_without_end_is_refused(read):
    text = run_of("forward", 1, model_kwargs={"a": "X"}).replace('"X"', "[" * 600 + "]" * 600)
    with pytest.raises(InputError, match="nested too deeply"):
        read({"a.json": text})


def test_a_failed_runs_config_does_not_get_the_last_runs_numbers(read):
    report = {"forward": optimum_section(1.0, 2.0)}
    texts = {
        "benchmark.json": optimum_json(optimum_config(model="org/ran"), **report),
        "benchmark_config.json": optimum_config(model="org/failed"),
        "benchmark_report.json": report,
    }
    session, notes = read(texts)
    assert [case.config["model"] for case in session.cases] == ["hf:org/ran"]
    assert "benchmark_config.json is left out" in notes[0]


def test_a_report_of_another_batch_than_its_configs_is_refused(read):
    def texts(rate):
        section = optimum_section(0.5, throughput={"unit": "samples/s", "value": rate})
        return {"config.json": optimum_config(), "report.json": {"forward": section}}

    assert read(texts(4))[0].cases[0].config["batch_size"] == 2
    with pytest.raises(InputError, match="timed batches of 8"):
        read(texts(16))


@pytest.mark.parametrize(
    "text",
    [
        OLD_CSV,
        "," + OLD_CSV.replace("\n0", "\n0,0"),
        OLD_CSV.replace(",", ";").replace("0.04", "0,04"),
    ],
)
def test_optimums_csv_of_2023_is_one_case(read, text):
    session, _ = read({"inference_results.csv": text}, model="hf:org/net")
    (case,) = session.cases
    assert case.config == {"model": "hf:org/net", "mode": "inference"}
    assert (session.source, case.time_s, case.statistic) == ("optimum-benchmark", 0.04, "mean")
    assert (case.throughput.samples_per_s, case.imported.memory_bytes) == (50, 900e6)


def test_a_table_of_runs_from_2023_keeps_each_run_and_its_generation(read):
    text = "backend.model,backend.half,seed,forward.latency(s),generate.latency(s)\n"
    cases = read({"all.csv": text + "a/b,True,1,0.1,2\na/b,False,1,0.3,\n"})[0].cases
    assert [(c.config["mode"], c.config.get("options"), c.time_s) for c in cases] == [
        ("inference", {"backend.half": "True"}, 0.1),
        ("generate", None, 2),
        ("inference", {"backend.half": "False"}, 0.3),
    ]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (OLD_CSV, "Add --model"),
        ("warmup.runtime(s),training.runtime(s)\n1,2\n", "not that of a step"),
        ("forward.latency.unit,forward.latency.mean\ns,2\n", "Import the JSON"),
    ],
)
def test_a_csv_of_optimum_that_lacks_something_says_what(read, text, said):
    with pytest.raises(InputError, match=said):
        read({"results.csv": text})


def test_tests_of_one_name_in_two_files_stay_apart(read):
    texts = {
        f"{module}.json": pytest_json({"name": "test_a", "fullname": f"{module}.py::test_a"})
        for module in "xy"
    }
    assert [case.config["model"] for case in read(texts)[0].cases] == [
        "x.py::test_a",
        "y.py::test_a",
    ]


def test_a_scripted_timm_run_is_not_called_eager(read):
    name = f"{Path(files.TIMM_NAME).stem}-torchscript.csv"
    assert read({name: files.TIMM})[0].cases[0].config["execution"] == "torchscript"


def test_timms_nhwc_is_the_memory_format(read):
    config = read({"benchmark-infer-nhwc.csv": files.TIMM})[0].cases[0].config
    assert (config.get("memory_format"), config.get("options")) == ("channels_last", None)


def test_a_transformers_run_on_several_gpus_keeps_their_number(read):
    texts = {"train_time.csv": files.TIMES, "env_info.csv": files.ENVIRONMENT + "num_gpus,4\n"}
    assert read(texts)[0].cases[0].config["workers"] == 4
