"""The libraries' private parts: named in one place, still there, and not fatal when they move."""

import ast
import re
from pathlib import Path

import pytest
from runtimes.entries import ENTRIES, each

import benchtui
from benchtui.spec.refusal import Unsupported
from benchtui.spec.runtimes import LIBRARIES
from benchtui.worker.runtimes.internals import Attribute, Library, Private
from benchtui.worker.runtimes.replacing import replaced

PACKAGE = Path(benchtui.__file__).parent
RUNTIMES_FOLDER = PACKAGE / "worker/runtimes"
PRIVATE_PATH = re.compile(
    rf"({'|'.join(LIBRARIES)})(\.\w+)*\._[a-zA-Z]"
    r"|tensorflow\.(python|tsl|core|compiler)\b|keras(_hub)?\.src\b"
)
MOCK = re.compile(r"(unittest\.)?mock\b")


def imports_in(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def private_names(source):
    """Imports, paths in strings, and underscore attributes that the module does not itself make."""
    nodes = list(ast.walk(tree := ast.parse(source)))
    strings = [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]
    found = [name for name in (*imports_in(tree), *strings) if PRIVATE_PATH.match(name)]
    for node in nodes:
        if isinstance(node, ast.Attribute) and re.match("_[a-zA-Z]", node.attr):
            if ast.unparse(node.value) not in ("self", "cls", "super()"):
                found.append(ast.unparse(node))
        elif isinstance(node, ast.Call) and re.fullmatch(
            "(get|set|has)attr", ast.unparse(node.func)
        ):
            found += re.findall(r"^'(_[a-zA-Z]\w*)'$", ast.unparse(node.args[1]))
    return found


@pytest.mark.parametrize(
    "line",
    [
        "import torch._dynamo",
        "from torch.utils import _pytree",
        "from tensorflow.python.eager import context",
        "from keras_hub.src.utils import timm",
        "importlib.import_module('torch._dynamo')",
        "layer._layers",
        "self.model._logits()",
        "getattr(layer, '_layers')",
    ],
)
def test_the_search_finds_each_way_to_name_a_private_part(line):
    assert private_names(line)


def test_only_the_internals_modules_name_private_parts():
    files = (p for p in RUNTIMES_FOLDER.rglob("*.py") if not p.name.endswith("_internals.py"))
    found = {str(p.relative_to(PACKAGE)): private_names(p.read_text()) for p in files}
    assert len(found) > 50
    assert {file: names for file, names in found.items() if names} == {}


def test_the_engine_does_not_use_mock():
    files = (path for path in PACKAGE.rglob("*.py") if "mock" in path.read_text())
    assert [
        p.name for p in files if any(map(MOCK.match, imports_in(ast.parse(p.read_text()))))
    ] == []


def test_an_internals_module_imports_no_library_ahead_of_use():
    files = list(RUNTIMES_FOLDER.rglob("*_internals.py"))
    imported = {name.split(".")[0] for p in files for name in imports_in(ast.parse(p.read_text()))}
    assert {path.stem.removesuffix("_internals") for path in files} <= set(LIBRARIES)
    assert "benchtui" in imported
    assert not imported & set(LIBRARIES)


@each()
def test_the_installed_libraries_have_every_private_part(in_worker, framework):
    modules = [path.stem for path in (RUNTIMES_FOLDER / framework).glob("*_internals.py")]
    moved = in_worker(framework, "runtimes.probes:moved_parts", framework, modules)
    assert moved == {name: [] for name in modules}


@pytest.mark.parametrize(
    ("use", "name"),
    [
        (lambda pytest_: Private(pytest_, "pytest._gone", "x").get(), "pytest._gone"),
        (lambda pytest_: Private(pytest_, "pytest:main._gone", "x").get(), "pytest.main._gone"),
        (lambda pytest_: Attribute(pytest_, "_gone", "x").of(1), "int._gone"),
        (lambda pytest_: Attribute(pytest_, "_gone", "x").set(Library, 1), "Library._gone"),
    ],
)
def test_a_part_that_has_moved_names_itself_the_version_and_the_fix(use, name):
    with pytest.raises(Unsupported) as refusal:
        use(Library("pytest", tested="7.1"))
    assert refusal.value.reason.startswith(f"pytest {pytest.__version__} has no {name},")
    assert "pip install 'pytest==7.1.*'" in refusal.value.hint


@pytest.mark.parametrize(
    ("framework", "move"),
    [
        ("torch", "del torch.autograd._get_sequence_nr"),
        pytest.param(
            "tensorflow",
            "del sys.modules['tensorflow.python.framework.op_callbacks'].add_op_callback",
            marks=pytest.mark.tensorflow,
        ),
    ],
)
def test_a_profile_that_lost_a_private_part_leaves_the_time(
    measure, write_builder, framework, move
):
    nets = Path(ENTRIES[framework].net("perceptron").rpartition(":")[0]).read_text()
    model = write_builder(f"{nets}\nimport sys\n{move}\nbuild = perceptron")
    case = measure(model=model, framework=framework, profile={"flops": True})
    assert (case.status, case.flops) == ("ok", None)
    (message,) = (warning.message for warning in case.warnings if warning.code == "profile_failed")
    assert f"{framework} {case.versions[framework]}" in message
    assert move.rpartition(".")[2] in message
    assert "pip install" in message


def test_a_stand_in_leaves_a_class_as_it_was():
    class Base:
        name = "base"

    class Child(Base):
        pass

    for owner in (Base, Child):
        with pytest.raises(LookupError, match="stand-in"), replaced(owner, "name", "stand-in"):
            raise LookupError(Child.name)
    assert (Base.name, "name" in vars(Child)) == ("base", False)
