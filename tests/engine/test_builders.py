"""The contract with the user's own builder."""

from importlib import metadata

import pytest

from benchtui.errors import InputError
from benchtui.measuring import events
from benchtui.measuring.control import Control
from benchtui.measuring.runner import resume_session


def test_it_gets_the_axes_and_options_that_it_names(measure, write_builder):
    source = """
        def build(sequence_length, mode, device, width, depth=5, image_size=48):
            print(sequence_length, mode, device, width, depth, image_size)
            return int, ()
    """
    case = measure(model=write_builder(source), sequence_length=7, options={"width": 3, "dept": 1})
    assert case.log == "7 inference cpu 3 5 48\n"
    assert (case.config["options"], case.config["image_size"]) == ({"width": 3}, 48)
    assert "Did you mean depth?" in case.warnings[0].message


@pytest.mark.parametrize("decorator", ["", "@(lambda function: function)"])
def test_it_is_not_labelled_with_a_batch_size_that_it_cannot_see(run, write_builder, decorator):
    model = write_builder(f"{decorator}\ndef build(): return int, ()")
    one, eight = run(model=model, batch_size=[1, 8], sequence_length=[4, 5]).cases[:2]
    assert (one.status, eight.status) == ("ok", "unsupported")
    assert not {"batch_size", "sequence_length"} & set(one.config)


def test_its_file_can_import_neighbours_with_any_name(measure, tmp_path):
    (tmp_path / "my nets").mkdir()
    for name in ("engine", "timing", "protocol"):
        (tmp_path / f"my nets/{name}.py").write_text("MINE = True")
    (tmp_path / "my nets/net.py").write_text(
        "import engine, timing, protocol\n"
        "def build(): return int, (engine.MINE and timing.MINE and protocol.MINE,)"
    )
    assert measure(model="my nets/net.py:build").status == "ok"


def test_its_own_copy_of_a_library_wins_over_the_preloaded_one(run, tmp_path):
    for checkout in ("installed", "own"):
        (tmp_path / checkout).mkdir()
        (tmp_path / checkout / "net.py").write_text(
            "import timm\nprint(timm.__version__)\ndef build(): return int, ()"
        )
    (tmp_path / "own/timm.py").write_text("__version__ = 'mine'")
    models = ["installed/net.py:build", "own/net.py:build"]
    installed, own = run(model=models, processes=2).cases
    assert (installed.log, own.log) == (f"{metadata.version('timm')}\n", "mine\n")


def test_a_misspelled_option_keeps_its_case_and_its_warning(run, write_builder):
    model = write_builder("def build(width=1): return int, ()")
    _, typo = run(model=model, options=[{}, {"widht": 2}]).cases
    assert typo.warnings[0].code == "option_ignored"


def test_an_option_cannot_overrule_an_axis(measure, write_builder):
    model = write_builder("def build(batch_size): return int, ()")
    assert "[matrix]" in measure(model=model, options={"batch_size": 256}).hint


def test_it_can_be_a_module_in_a_package(measure, tmp_path):
    (tmp_path / "zoo").mkdir()
    (tmp_path / "zoo/small.py").write_text("def make(): return int, ()")
    assert measure(model="zoo.small:make").status == "ok"


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("def built(): pass", "Did you mean built?"),
        ("def build(): return int", "Return (model, inputs)"),
        ("def build(width): pass", "options = { width"),
        ("def build(:", "SyntaxError"),
    ],
)
def test_a_broken_builder_is_told_what_to_change(measure, write_builder, source, said):
    case = measure(model=write_builder(source))
    assert case.status == "failed"
    assert said in f"{case.reason} {case.hint}"


def test_a_function_is_not_labelled_with_a_precision_that_it_ignores(measure, write_builder):
    source = "import torch\nw = torch.ones(2, 2)\ndef build(): return (lambda: w @ w), ()"
    assert measure(model=write_builder(source), precision="bf16").status == "unsupported"


def test_a_secret_reaches_the_builder_and_no_record(
    run, write_builder, machine, tmp_path, monkeypatch
):
    model = write_builder("def build(batch_size, **options): return print(options) or (int, ())")
    options = {"api_key": "correct horse", "url": "https://me:battery@example.org/?sig=staple1"}
    path, control = tmp_path / "s.json", Control()

    def stop(event):
        if isinstance(event, events.CaseFinished):
            control.stop()

    first = run(stop, path, control, model=model, batch_size=[1, 2], options=options)
    assert first.cases[0].config["options"] == {
        "api_key": "[secret 1]",
        "url": "https://[secret 2]@example.org/?sig=[secret 3]",
    }
    with pytest.raises(InputError, match="BENCHTUI_SECRET_1 to the one in api_key"):
        resume_session(path, machine=machine)
    for number, secret in enumerate(["correct horse", "me:battery", "staple1"], 1):
        monkeypatch.setenv(f"BENCHTUI_SECRET_{number}", secret)
    before, after = resume_session(path, machine=machine).cases
    assert after.config["options"] == before.config["options"]
    assert "'api_key': '[redacted]'" in after.log
    assert not any(word in path.read_text() for word in ("horse", "battery", "staple"))


def test_a_default_that_is_no_image_size_gives_way_to_the_usual_one(measure, write_builder):
    case = measure(model=write_builder("def build(image_size=0): return int, (image_size,)"))
    assert (case.status, case.config["image_size"]) == ("ok", 224)
