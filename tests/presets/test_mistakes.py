"""A mistake is refused with its place and its fix."""

import tomllib

import pytest

from benchtui.errors import InputError
from benchtui.preset.files import find_preset, read_preset
from benchtui.preset.long_lists import refuse_long_lists
from benchtui.preset.overrides import override
from benchtui.preset.problems import Problems

MODEL = '[matrix]\nmodel = "gpt2"\n'


@pytest.fixture
def refusal(tmp_path):
    def refusal(text):
        (tmp_path / "p.toml").write_text(text)
        with pytest.raises(InputError) as caught:
            read_preset(tmp_path / "p.toml")
        return str(caught.value).replace(f"{tmp_path}/", "")

    return refusal


def test_every_problem_is_listed_with_its_line(refusal):
    text = '[matrix]\nmodel = "bert-bse"\nbach_size = 2\n\n[measure]\nprocesses = 0\n'
    unknown_key, unknown_model, zero = refusal(text).splitlines()
    assert unknown_key == "p.toml:3: matrix.bach_size: Unknown key. Did you mean batch_size?"
    assert unknown_model.startswith("p.toml:2: matrix.model:")
    assert "Did you mean bert-base?" in unknown_model
    assert zero == "p.toml:6: measure.processes: 0 is not valid. Use a whole number from 1."


def test_slips_of_syntax_and_idle_excludes_are_listed_with_the_rest(refusal):
    text = MODEL + "mode = \u201ctrain\u201d\ndevice = cpu\n[[exclude]]\nmode = 'load'\n"
    quotes, bare, key, exclude = refusal(text + "[measure]\ntimout = 1").splitlines()
    assert quotes.startswith("p.toml:3:") and "curly quotes" in quotes
    assert bare.startswith("p.toml:4:") and "Put text in quotes" in bare
    assert key == "p.toml:8: measure.timout: Unknown key. Did you mean timeout?"
    assert exclude.startswith("p.toml:5: exclude[1]: This matches no case")


def test_one_mistake_is_one_line(refusal):
    text = (
        '[matrix]\nmodel = ["gpt2", "gtp2"]\n[[exclude]]\nmodel = "gpt2"\n[compare]\naxis = "model"'
    )
    assert len(refusal(text).splitlines()) == 1
    assert len(refusal(MODEL + '"a\\nb" = 1').splitlines()) == 1


def test_a_file_of_nothing_but_mistakes_lists_the_first(refusal):
    lines = refusal("".join(f"key{n} = 1\n" for n in range(5000))).splitlines()
    assert (len(lines), lines[-1]) == (101, "Those are the first 100 problems.")


@pytest.mark.parametrize("axis", ["model", "options", "python"])
def test_an_argument_that_is_not_utf8_is_refused(axis):
    with pytest.raises(InputError, match="not UTF-8"):
        override(None, {"model": ["gpt2"], axis: ["a=\udce9.py:build"]})


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "It needs a model"),
        ('model = "gpt2"', "It belongs under [matrix]"),
        ("matrix = 3", "must be a table"),
        (MODEL + "batch_size = true", "true is not valid"),
        (MODEL + "batch_size = -1", "-1 is not valid"),
        (MODEL + "batch_size = 1.5", "1.5 is not valid"),
        (MODEL + "batch_size = []", "The list is empty"),
        (MODEL + "batch_size = 1\nbatch-size = 2", "given twice"),
        (MODEL + "mode = \u201ctrain\u201d", "p.toml:3: This is not valid TOML"),
        (MODEL + "mode = train", "Put text in quotes"),
        (MODEL + "batch_size = 1, 8", "Put a list in brackets"),
        (MODEL + 'python = "venv\\python"', "single quotes"),
        (MODEL + "options = { at = 2020-01-01 }", "Put them in quotes"),
        (MODEL + f"options = {{ n = {2**64} }}", "past 64 bits"),
        pytest.param(MODEL + f"batch_size = 0x{'f' * 4000}", "not valid", id="endless"),
        (MODEL + 'python = "./nowhere"', "no interpreter"),
        ('[matrix]\nmodel = "nets.py:build"', "There is no file nets.py"),
        ('[matrix]\nmodel = "nets.py"', "nets.py:build"),
        (MODEL + "[measure]\nmemory_limit = 8", '"8GiB"'),
        (MODEL + "[measure]\nmax_time = nan", "not valid"),
        (MODEL + '[[exclude]]\nmode = "inference"\n[[exclude]]\nmode = "train"', ":5: exclude[2]"),
        (MODEL + "[[include]]\nbatch_size = [1, 2]", "adds one case"),
        (MODEL + '[compare]\naxis = "mode"', "at least two values"),
        (
            MODEL + 'mode = ["train", "eval"]\n[compare]\naxis = "mode"\nbaseline = "load"',
            "not a value",
        ),
        (MODEL + "[profile]\nverify = true", "Add [compare]"),
        (MODEL + 'mode = "serve"\nrate = [5, 10]\n[tune]', "under one load"),
        (MODEL + 'mode = "serve"\nconcurrency = [1, 8]\n[tune]', "under one load"),
    ],
)
def test_a_mistake_says_how_to_fix_it(refusal, text, said):
    assert said in refusal(text)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("#" * (2**20 + 1), "1 MiB"),
        ("a = " + "[" * 5000 + "]" * 5000, "32 levels"),
        ("a = " + "[" * 40 + "]" * 40, "32 levels"),
        ("a" + ".a" * 200_000 + " = 1", "32 levels"),
        ("a = {" + "a." * 200_000 + "a = 1}", "32 levels"),
        (MODEL + f"options = 'a={'[' * 99}{']' * 99}'", "32 levels"),
        (MODEL + f"batch_size = {list(range(1, 10_002))}", "10,000"),
        (
            MODEL + "".join(f"{a} = {list(range(1, 999))}\n" for a in ("batch_size", "threads")),
            "10,000",
        ),
    ],
    ids=["size", "recursion", "nesting", "dotted", "inline", "quoted", "values", "cases"],
)
def test_a_limit_is_refused_by_name(refusal, text, said):
    assert said in refusal(text)


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (MODEL + "Batch-Sizes = [" + "1, # [one]\n" * 20_000 + "]", "3: matrix.batch_size"),
        ("matrix.options = [" + "{ a = [1, 2] }," * 20_000 + "]", "1: matrix.options"),
        (MODEL + "[[include]]\nthreads = 1\n" * 20_000, "3: include"),
    ],
    ids=["values", "tables", "includes"],
)
def test_a_long_list_is_refused_before_it_is_parsed(refusal, monkeypatch, text, place):
    monkeypatch.delattr(tomllib, "loads")
    assert refusal(text).startswith(f"p.toml:{place}: It has more entries than the limit of 10,000")


def test_a_long_list_that_makes_no_cases_is_let_through():
    ones = "1," * 10_002
    text = (
        f"description = '''\n[matrix]\nthreads = [{ones}]'''\n{MODEL}# threads = [{ones}]\n"
        f'attention = ["{ones}"]\n[matrix.options]\nbatch_size = [{ones}]\n'
        f"[[include]]\noptions = {{ threads = [{ones}] }}\n"
    )
    problems = Problems()
    refuse_long_lists(text, problems)
    assert not problems.any_at()


def test_an_unknown_preset_offers_the_nearest_name():
    with pytest.raises(InputError, match="Did you mean quickstart"):
        find_preset("quikstart")
