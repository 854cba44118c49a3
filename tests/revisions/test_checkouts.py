"""Each side runs its own commit, in real repositories and real workers."""

import _ctypes
import shutil

import pytest
from revisions.repositories import BENCH, Repository, net

import benchtui


def codes(case):
    return {warning.code for warning in case.warnings}


@pytest.mark.parametrize("package", ["shop", "src/shop"])
def test_each_side_runs_its_own_code_and_the_repository_is_untouched(run, repo, bench, package):
    first = repo.start(package)
    second = repo.commit("Second <b>", {f"{package}/net.py": net("second")})
    repo.write({f"{package}/net.py": net("edited")})
    before = repo.fingerprint()
    cases = run(model=bench, revision=["HEAD~1", "main", "working-tree"]).cases
    assert [case.log.split()[2] for case in cases] == ["first", "second", "edited"]
    assert [(c.revision.commit, c.revision.subject, c.revision.dirty) for c in cases] == [
        (first, "Start", False),
        (second, "Second <b>", False),
        (second, "Second <b>", True),
    ]
    assert not any(codes(case) & {"code_changed", "borrowed_code"} for case in cases)
    assert repo.fingerprint() == before


@pytest.mark.parametrize(
    "route",
    [
        "sys.path.append({lib!r})",
        "class Editable:\n"
        "    def find_spec(self, name, path=None, target=None):\n"
        "        return PathFinder.find_spec(name, [{lib!r}]) if name == 'shop' else None\n"
        "sys.meta_path.append(Editable())",
    ],
)
def test_a_route_to_the_working_tree_leads_to_the_checkout(measure, repo, bench, route):
    repo.start("lib/shop")
    lead = "import sys\nfrom importlib.machinery import PathFinder\n"
    lead += route.format(lib=str(repo.folder / "lib"))
    repo.commit("Route", {"bench.py": lead + BENCH.replace("\n    ", "\n")})
    repo.write({"lib/shop/net.py": net("edited")})
    assert "net of first" in measure(model=bench, revision="HEAD").log


def test_code_that_is_loaded_from_the_working_tree_by_its_path_is_refused(measure, repo, bench):
    repo.start()
    lead = f"import sys, shop\nshop.__path__.insert(0, {str(repo.folder / 'shop')!r})"
    repo.commit("Fixed path", {"bench.py": lead + BENCH.replace("\n    ", "\n")})
    case = measure(model=bench, revision="HEAD")
    assert case.status == "unsupported" and "shop/net.py came from the working tree" in case.reason


def test_an_installed_copy_is_named_and_a_revision_goes_before_it(measure, repo, bench, tmp_path):
    repo.start("src/shop")
    shutil.copytree(repo.folder / "src", installed := tmp_path / "site-packages")
    lead = f"import sys\nsys.path.append({str(installed)!r})"
    files = {"bench.py": lead + BENCH.replace("\n    ", "\n"), "src/shop/net.py": net("second")}
    repo.commit("Second", files)
    plain, pinned = measure(model=bench), measure(model=bench, revision="HEAD")
    assert "net of first" in plain.log and "installed_copy" in codes(plain)
    assert "net of second" in pinned.log and "installed_copy" not in codes(pinned)


def test_what_a_commit_lacks_comes_from_the_working_tree(monkeypatch, repo):
    repo.commit("Old", {"shop/__init__.py": "", "shop/net.py": net(), "size.txt": "old"})
    reads = "import helper\nprint(open('size.txt').read(), open('weights.bin').read())"
    bench = reads + BENCH.replace("\n    ", "\n")
    repo.commit("New", {"perf/bench.py": bench, "perf/helper.py": "", "size.txt": "new"})
    repo.write({"weights.bin": "untracked", "shop/net.py": net("edited")})
    monkeypatch.chdir(repo.folder)  # in which fresh workers start
    matrix = {"model": "perf/bench.py:build", "revision": "HEAD~1"}
    quick = {"measure": {"processes": 1, "iterations": 1}, "profile": {"flops": False}}
    (case,) = benchtui.run({"matrix": matrix, **quick}).cases
    assert "old untracked" in case.log and "net of first" in case.log
    assert "perf/helper.py" in next(w for w in case.warnings if w.code == "borrowed_code").message


def test_a_submodule_is_at_the_commit_that_was_pinned(run, repo, bench, tmp_path):
    inner = Repository(tmp_path / "inner")
    inner.commit("One", {"__init__.py": "", "net.py": net("one")})
    repo.git("submodule", "add", inner.folder, "shop")
    repo.commit("Start", {"bench.py": BENCH})
    Repository(repo.folder / "shop").commit("Two", {"net.py": net("two")})
    repo.commit("Move it")
    repo.git("update-index", "--cacheinfo", f"160000,{'1' * 40},shop")
    repo.git("commit", "--message", "Pin what is not there")
    old, new, lost = run(model=bench, revision=["HEAD~2", "HEAD~1", "HEAD"]).cases
    assert "net of one" in old.log and "net of two" in new.log
    assert lost.status == "unsupported" and "submodule shop does not have" in lost.reason


def test_an_extension_that_was_built_from_other_sources_is_refused(run, repo, bench):
    repo.start()
    loads = "import ctypes\nctypes.CDLL(__file__.replace('__init__.py', 'fast.so'))"
    repo.commit("Old kernel", {"shop/__init__.py": loads, "shop/fast.c": "1"})
    repo.commit("New kernel", {"shop/fast.c": "2"})
    shutil.copy(_ctypes.__file__, repo.folder / "shop/fast.so")
    old, new = run(model=bench, revision=["HEAD~1", "HEAD"]).cases
    assert old.status == "unsupported" and "another shop/fast.c" in old.reason
    assert new.status == "ok", new.reason


def test_a_resumed_session_keeps_the_commits_that_it_began_with(run, repo, bench, tmp_path, cli):
    first, control = repo.start(), benchtui.Control()

    def stop_after_one(event):
        if type(event).__name__ == "CaseFinished":
            control.stop()

    path = tmp_path / "s.json"
    run(stop_after_one, path, control, model=bench, revision="main", threads=[1, 2])
    repo.commit("Later", {"shop/net.py": net("later")})
    assert cli("run", "--resume", path).code == 0
    assert [case.revision.commit for case in benchtui.load(path).cases] == [first, first]


@pytest.mark.parametrize(
    ("revision", "said"),
    [
        ("nothing", 'has no commit "nothing"'),
        ("--output=stolen", "is not valid"),
        ("$(touch stolen)", "has no commit"),
        ("HEAD:bench.py", "has no commit"),
        ("^HEAD", "has no commit"),
        ("HEAD..HEAD~1", "Put the older first"),
        ("HEAD~1...HEAD", "two dots"),
        ("side..main", "not among the first parents"),
    ],
)
def test_a_bad_revision_is_named_before_anything_runs(cli, repo, bench, tmp_path, revision, said):
    repo.start()
    repo.git("checkout", "-b", "side")
    repo.commit("Side")
    repo.git("checkout", "main")
    repo.commit("Main")
    outcome = cli("run", "--model", bench, f"--revision={revision}")
    assert outcome.code == 2 and said in outcome.err
    assert not [*tmp_path.rglob("stolen")]


def test_a_shallow_clone_no_repository_and_a_library_model_are_explained(
    cli, repo, tmp_path, write_builder
):
    repo.start()
    repo.commit("Second")
    repo.git("clone", "--depth=1", f"file://{repo.folder}", tmp_path / "clone")
    assert "--unshallow" in cli("run", "--model=clone/bench.py:build", "--revision=HEAD~1").err
    assert "git repository" in cli("run", "--model", write_builder(BENCH), "--revision=HEAD").err
    assert "own files" in cli("run", "--model=bert-tiny", "--revision=HEAD", "--dry-run").out


def test_a_package_that_was_moved_does_not_hide_the_commits_own(measure, repo, bench):
    repo.start("src/shop")
    shutil.rmtree(repo.folder / "src")
    repo.write({"shop/__init__.py": "", "shop/net.py": net("moved")})
    assert "net of first" in measure(model=bench, revision="HEAD").log


def test_a_changed_buffer_is_another_output(run, repo, bench):
    masked = """
        import torch

        class Net(torch.nn.Linear):
            def __init__(self):
                super().__init__(32, 32)
                self.register_buffer("mask", torch.ones(4, 32){})

            def forward(self, x):
                return super().forward(x) * self.mask
    """
    repo.start()
    repo.commit("Causal", {"shop/net.py": masked.format(".tril()")})
    repo.commit("No longer", {"shop/net.py": masked.format("")})
    compare = {"axis": "revision", "fail_on": "output", "max_time": 0.1}
    assert run(model=bench, revision=["HEAD~1", "HEAD"], compare=compare).gate.verdict == "failed"


def test_a_changed_buffer_is_another_generation(run, repo, bench):
    shifted = """
        import torch, transformers

        def build():
            config = transformers.GPT2Config(vocab_size=9, n_embd=8, n_layer=1, n_head=1)
            model = transformers.GPT2LMHeadModel(config)
            model.lm_head.register_buffer("shift", torch.full((9,), {}))
            model.lm_head.register_forward_hook(lambda head, _, logits: logits + head.shift)
            return model, torch.ones(1, 3, dtype=torch.long)
    """
    repo.start()
    repo.commit("Shifted", {"bench.py": shifted.format(1.0)})
    repo.commit("Further", {"bench.py": shifted.format(2.0)})
    keys = {"compare": {"axis": "revision", "max_time": 0.1}, "profile": {"verify": True}}
    _, new = run(
        model=bench, revision=["HEAD~1", "HEAD"], mode="generate", new_tokens=2, **keys
    ).cases
    assert new.output_error > 0.5
