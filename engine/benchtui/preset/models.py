"""The model behind a name, and what can be known of it without running code."""

import ast
import contextlib
import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from benchtui.preset.catalogue import catalogue
from benchtui.preset.model_names import looks_like_path, plugin_for
from benchtui.spec.axes import RANDOM_DATA
from benchtui.spec.models import Model, Source, builder_file
from benchtui.spec.runtimes import runtimes_for


@lru_cache(maxsize=256)
def locate_model(name: str, folder: Path) -> Model:
    """The model behind a parsed name. Its paths are relative to `folder`."""
    if entry := catalogue().get(name):
        return Model(name, entry.source(), entry.family, is_catalogued=True, not_on=entry.not_on)
    prefix, _, rest = name.partition(":")
    if prefix == "timm":
        return Model(name, Source(kind="timm", name=rest), "vision")
    if prefix == "keras":
        return Model(name, Source(kind="keras", name=rest), "vision")
    if prefix == "openai":
        return Model(name, Source(kind="openai", name=rest))
    if prefix == "onnx":
        return Model(name, _onnx_source(rest, folder))
    if prefix == "hf":
        if _is_local(rest, folder):
            return Model(name, Source(kind="transformers", folder=absolute(rest, folder)))
        return Model(name, Source(kind="transformers", repo=rest))
    if plugin := plugin_for(name):
        return Model(name, Source(kind="builder", module=plugin.module, name=plugin.function))
    place, _, function = name.rpartition(":")
    if place.lower().endswith(".py"):
        return Model(name, Source(kind="builder", file=absolute(place, folder), name=function))
    return Model(name, Source(kind="builder", module=place, folder=str(folder), name=function))


def with_path(name: str, folder: Path, move: Callable[[str], str]) -> str:
    """A model's name, with `move` applied to its path if it has one."""
    source = locate_model(name, folder).source
    if source["kind"] == "builder":
        place, _, function = name.rpartition(":")
        return f"{move(place)}:{function}" if "file" in source else name
    if "file" in source or "folder" in source:
        prefix, _, path = name.partition(":")
        return f"{prefix}:{dotted(move(path))}"
    return name


def dotted(path: str) -> str:
    """So that it is not taken for a name on the hub, or on PATH."""
    return path if looks_like_path(path) else f"./{path}"


def rebased(name: str, old_folder: Path, new_folder: Path) -> str:
    """A name that means the same from another folder."""
    if old_folder == new_folder:
        return name
    return with_path(name, old_folder, lambda path: _seen_from(new_folder, path, old_folder))


def rebased_data(data: str, old_folder: Path, new_folder: Path) -> str:
    """A value of `data` that means the same from another folder."""
    if data == RANDOM_DATA or old_folder == new_folder:
        return data
    path = _seen_from(new_folder, data, old_folder)
    return dotted(path) if path == RANDOM_DATA else path


def missing_path(model: Model) -> str | None:
    """What is wrong, if the model names a file or folder that is not there."""
    source = model.source
    if "file" in source and not os.path.isfile(source["file"]):  # noqa: PTH113 (never raises)
        return f"There is no file {source['file']}."
    is_folder_model = model.kind == "transformers" and "folder" in source
    if is_folder_model and not os.path.isdir(source["folder"]):  # noqa: PTH112
        return f"There is no folder {source['folder']}."
    return None


def builder_parameters(model: Model) -> frozenset[str] | None:
    """The names in a builder's signature, read from its text. None if only running it can tell."""
    if model.kind != "builder" or "file" not in model.source:
        return None
    path = Path(model.source["file"])
    try:
        return _parameters(path, path.stat().st_ctime_ns, model.source["name"])
    except (OSError, SyntaxError, ValueError):
        return None


def own_framework(model: Model) -> str:
    """The one that builds a model which is to be converted. A builder's imports tell."""
    imported: frozenset[str] = frozenset()
    if model.kind == "builder" and (path := builder_file(model.source)):
        with contextlib.suppress(OSError, SyntaxError, ValueError):
            imported = _imports(path, path.stat().st_ctime_ns)
    able = runtimes_for(model.kind)
    return next((one for one in able if imported.intersection(one.libraries)), able[0]).name


def absolute(path: str, folder: Path) -> str:
    # Links stay as they are: a venv's python is one, and only works by its own name.
    return os.path.abspath(folder / os.path.expanduser(path))  # noqa: PTH100, PTH111


def _seen_from(new_folder: Path, path: str, old_folder: Path) -> str:
    """Inside the new folder it gets the spelling that a preset there would use."""
    return absolute(path, old_folder).removeprefix(f"{new_folder}/")


@lru_cache(maxsize=256)
def _imports(path: Path, _changed_ns: int) -> frozenset[str]:
    modules: list[str] = []
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            modules.append(node.module or "")
    return frozenset(name.partition(".")[0] for name in modules)


@lru_cache(maxsize=256)
def _parameters(path: Path, _changed_ns: int, function: str) -> frozenset[str] | None:
    tree = ast.parse(path.read_bytes())
    found = [n for n in tree.body if isinstance(n, ast.FunctionDef) and n.name == function]
    rebound = any(
        isinstance(node, ast.Name) and node.id == function and isinstance(node.ctx, ast.Store)
        for node in ast.walk(tree)
    )
    if len(found) != 1 or found[0].decorator_list or rebound:
        return None
    return frozenset(argument.arg for argument in found[0].args.args + found[0].args.kwonlyargs)


def _onnx_source(text: str, folder: Path) -> Source:
    """A file, or `org/name`, or `org/name/its/file.onnx`."""
    parts, path = text.split("/"), absolute(text, folder)
    is_file_name = len(parts) < 3 and text.lower().endswith(".onnx")
    if looks_like_path(text) or is_file_name or os.path.isfile(path):  # noqa: PTH113
        return Source(kind="onnx", file=path)
    return Source(kind="onnx", repo="/".join(parts[:2]), name="/".join(parts[2:]))


def _is_local(text: str, folder: Path) -> bool:
    return looks_like_path(text) or os.path.isfile(folder / text / "config.json")  # noqa: PTH113
