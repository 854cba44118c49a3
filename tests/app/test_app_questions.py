"""Setup starts from a question."""

import time
from pathlib import Path

import pytest
from app_doubles import ScriptedEngine, click, enter, press, see, until, workbench

from benchtui.cli.main import invoke
from benchtui.preset.cases import expand
from benchtui_tui.draft import Draft
from benchtui_tui.fields import FIELDS, sections_for
from benchtui_tui.plan import PlanPreview
from benchtui_tui.questions import COMPARE, FIT, LOAD, PROFILE, QUESTIONS, SHIP, SPEED, asked_by

COMMANDS = {
    SPEED: "run --model bert-tiny",
    COMPARE: "run --model bert-tiny --execution eager,compile --compare execution",
    SHIP: "tune --model bert-tiny",
    FIT: "fit --model bert-tiny",
    LOAD: "run --model bert-tiny --mode serve --rate max",
    PROFILE: "run --model bert-tiny --profile",
}


@pytest.mark.parametrize("question", QUESTIONS, ids=lambda one: one.word)
async def test_each_question_runs_with_its_defaults_and_so_does_its_command(question):
    engine = ScriptedEngine()
    async with workbench(size=(100, 24), engine=engine) as pilot:
        await press(pilot, *["right"] * QUESTIONS.index(question))
        await see(pilot, f"[{question.text}]", f"$ benchtui {COMMANDS[question]}  ")
        await press(pilot, "r")
        await until(lambda: engine.session)
    assert asked_by(Draft(engine.preset).value) is question
    assert invoke([*COMMANDS[question].split(), "--dry-run"]) == 0


@pytest.mark.parametrize("question", QUESTIONS, ids=lambda one: one.word)
def test_every_setting_has_one_place_under_each_question(question):
    keys = [field.key for section in sections_for(question) for field in section.fields]
    assert sorted(keys) == sorted(FIELDS.keys() - {"model", "fit", "tune"})


@pytest.mark.parametrize("name", ["serving", "profile", "deformer", "quickstart"])
def test_a_look_at_the_other_questions_changes_no_preset(name):
    draft = Draft.open(name)
    own, before = draft.question, draft.preset()
    for question in (*QUESTIONS, own):
        draft.ask(question)
        assert question is not SPEED or own is PROFILE or not draft.preset().compare
    assert draft.preset() == before


def test_what_a_question_implies_gives_way_to_the_users_choice():
    draft = Draft.for_newcomer()
    draft.ask(COMPARE)
    draft.change("precision", ["fp32", "bf16"])
    assert (draft.preset().compare.axis, len(expand(draft.preset()))) == ("precision", 2)
    draft.ask(LOAD)
    draft.change("concurrency", [4])
    assert draft.preset().matrix["rate"] == ["none"] and not draft.preset().compare
    draft.ask(SPEED)
    assert draft.preset().matrix["mode"] == ["inference"]
    draft.ask(LOAD)
    assert draft.preset().matrix["concurrency"] == [4]


async def test_a_setting_is_found_by_a_value_and_under_another_question():
    async with workbench() as pilot:
        await press(pilot, "f")
        await enter(pilot, "channels_last")
        await press(pilot, "right", "space")
        await see(pilot, "--memory-format channels_last")
        await press(pilot, "f")
        await enter(pilot, "budget")
        await press(pilot, *"2m", "enter")
        await see(pilot, "[What should I ship?]", "--budget 2m")


async def test_a_search_shows_its_space_and_an_axis_can_be_closed_at_its_default():
    async with workbench(size=(120, 40)) as pilot:
        await click(pilot, "What should I ship?")
        await see(pilot, "candidates")
        await press(pilot, "f")
        await enter(pilot, "batch_size")
        await see(pilot, "1, 8, 32")
        await press(pilot, "1", "enter")
        await see(pilot, "benchtui tune --model bert-tiny --batch-size 1 ")
        await press(pilot, "delete")
        await see(pilot, "1, 8, 32", without=["--batch-size"])


async def test_a_cached_model_is_found_by_a_long_text_that_stays_in_sight():
    snapshot = Path("hub/models--a-long-organisation--its-model-v2/snapshots/0")
    snapshot.mkdir(parents=True)
    (snapshot / "config.json").write_text("{}")
    async with workbench() as pilot:
        await see(pilot, "ON THIS MACHINE")
        await press(pilot, "/", *"a-long-organisation/its-mod")
        await see(pilot, "organisation/its-mod ", "esc, then r runs it")
        await press(pilot, "enter")
        await see(pilot, "--model hf:a-long-organisation/its-model-v2", "The weights are random")


async def test_a_typed_hub_id_is_offered_beside_a_longer_one_that_is_cached():
    snapshot = Path("hub/models--org--bert-large/snapshots/0")
    snapshot.mkdir(parents=True)
    (snapshot / "config.json").write_text("{}")
    async with workbench() as pilot:
        await press(pilot, "/", *"hf:org/bert")
        await see(pilot, "AS TYPED", "bert-large")
        await press(pilot, "enter")
        await see(pilot, "--model hf:org/bert ")


@pytest.mark.parametrize(
    "tables",
    [
        'mode = "serve"',
        'mode = "serve"\nrate = 5\n[tune]',
        'mode = "serve"\nreplicas = [1, 2]\n[compare]\naxis = "replicas"',
    ],
)
def test_a_preset_of_a_load_stays_as_it_is_written(tables):
    Path("load.toml").write_text(f'[matrix]\nmodel = "bert-tiny"\n{tables}\n')
    draft = Draft.open("load.toml")
    assert draft.preset() == draft.base
    for question in (*QUESTIONS, draft.question):
        draft.ask(question)
    assert draft.preset() == draft.base


def test_one_client_can_be_asked_for():
    draft = Draft.for_newcomer()
    draft.ask(LOAD)
    draft.change("concurrency", [1])
    assert draft.preset().matrix["rate"] == ["none"]


@pytest.mark.parametrize(
    ("model", "framework", "compared"),
    [
        ("bert-tiny", "onnxruntime", ("framework", ["torch", "onnxruntime"])),
        ("bert-tiny", "tensorflow", ("execution", ["graph", "xla"])),
        ("keras:ResNet50", "auto", ("execution", ["graph", "xla"])),
        ("onnx:org/name", "auto", ("framework", ["onnxruntime", "openvino"])),
    ],
)
def test_the_usual_comparison_is_one_that_the_runtime_can_make(model, framework, compared):
    draft = Draft(question=COMPARE, changes={"model": [model]})
    draft.change("framework", [framework])
    preset = draft.preset()
    assert (preset.compare.axis, list(preset.matrix[preset.compare.axis])) == compared


def test_the_usual_comparison_follows_an_edited_builder(tmp_path):
    draft = Draft(question=COMPARE, changes={"model": [f"{tmp_path}/net.py:build"]})
    for library, sides in (("torch", ["eager", "compile"]), ("tensorflow", ["graph", "xla"])):
        time.sleep(0.02)  # a file's clock moves in ticks
        (tmp_path / "net.py").write_text(f"import {library}\ndef build(): ...")
        assert draft.value("execution") == sides


async def test_a_first_choice_meets_the_baseline_alone_and_a_limit_can_be_taken_back():
    async with workbench(size=(120, 40)) as pilot:
        await click(pilot, "Which is faster?")
        await click(pilot, "aot")
        await see(pilot, "--execution eager,aot --compare")
        await press(pilot, "f")
        await enter(pilot, "require.p99")
        await press(pilot, *"5ms", "enter")
        await see(pilot, "p99=")
        await press(pilot, "delete")
        await see(pilot, "--execution eager,aot", without=["p99="])


def test_a_narrowed_space_stays_with_its_search():
    draft = Draft.for_newcomer()
    draft.change("threads", [1])
    draft.ask(SHIP)
    draft.space = PlanPreview(draft).space
    assert draft.value("execution") == ["auto", "compile"]
    draft.change("framework", ["torch", "onnxruntime"])
    draft.ask(FIT)
    (case,) = expand(draft.preset())
    assert case.config.threads == 1
    draft.ask(SHIP)
    assert draft.value("framework") == ["torch", "onnxruntime"]
