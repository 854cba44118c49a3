"""How a profile reads on the screen."""

from msgspec.structs import replace
from rich.console import Console

from benchtui.results.session.case import CaseResult
from benchtui.spec.profile import Flops, Layer, Line
from benchtui.view.terminal.details import case_report
from benchtui.view.terminal.layer_tree import fold

CASE = CaseResult(id="1", config={"model": "net"})


def shown(**parts):
    console = Console(width=100, color_system=None)
    with console.capture() as capture:
        console.print(case_report(replace(CASE, **parts)))
    return capture.get()


def stack(*flops):
    layers = [Layer(name="", depth=0, kind="Net", flops=sum(flops))]
    for number, each in enumerate(flops):
        layers.append(Layer(name=f"block{number}", depth=1, kind="Block", flops=each))
        layers.append(Layer(name=f"block{number}.up", depth=2, kind="Linear", flops=each))
    return layers


def test_like_layers_fold_into_one_row_that_adds_them_up():
    alike, odd = fold(stack(10, 10, 10, 40)).children
    assert (alike.label, alike.total("flops")) == ("block0…block2 (x3)", 30)
    assert [(child.label, child.total("flops")) for child in alike.children] == [("up", 30)]
    assert (odd.label, odd.total("flops")) == ("block3", 40)
    assert "42.9%" in shown(layers=stack(10, 10, 10, 40))


def test_a_model_with_nothing_counted_shows_no_shares():
    nothing = Flops(total=0, elementwise=0, groups={"other": 0}, uncounted=["fft"])
    text = shown(flops=nothing, layers=stack(0, 0))
    assert "%" not in text
    assert "Not counted: fft" in text


def test_source_lines_stay_text():
    line = Line(
        file="[b]net.py",
        line=3,
        function="forward",
        source="x = y[/mask] \x1b[2J",
        calls=1,
        allocated_bytes=2048,
        kept_bytes=0,
    )
    text = shown(lines=[line])
    assert "[b]net.py:3" in text
    assert r"x = y[/mask] \x1b[2J" in text
