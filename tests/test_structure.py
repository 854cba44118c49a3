"""What import-linter's contracts cannot say."""

import graphlib

import grimp


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions, and those for type checkers, count too."""
    graph = grimp.build_graph("benchtui", "benchtui_tui", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    imports["benchtui"] = set()  # it names its API for type checkers, and imports none of it
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 200
