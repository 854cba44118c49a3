"""A mistake is refused with its place and its fix."""

import pytest

from benchtui.errors import InputError
from benchtui.preset.files import find_preset, read_preset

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
        (MODEL + "options = { at = 2020-01-01 }", "Put them in quotes"),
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
        (
            MODEL + "".join(f"{a} = {list(range(1, 999))}\n" for a in ("batch_size", "threads")),
            "10,000",
        ),
    ],
    ids=["size", "recursion", "nesting", "dotted", "cases"],
)
def test_a_limit_is_refused_by_name(refusal, text, said):
    assert said in refusal(text)


def test_an_unknown_preset_offers_the_nearest_name():
    with pytest.raises(InputError, match="Did you mean quickstart"):
        find_preset("quikstart")
