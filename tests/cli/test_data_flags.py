"""`--data` from the command line, with real workers."""

import json
from pathlib import Path

from small_data import text_model, texts


def test_data_from_the_command_line_is_shown_by_length_and_checked_on_resume(cli, tmp_path):
    flags = "--model", text_model(tmp_path), "--data", Path(texts(tmp_path)).name, "--threads", 1
    quick = "--set", "measure.processes=1", "--set", "measure.iterations=4"
    done = cli(
        "run", *flags, "--batch-size", "1,2", *quick, "--set", "profile.flops=false", "-o", "s.json"
    )
    assert done.code == 0, done.err
    assert "padded" in done.out and "texts.txt" in done.out
    assert "Time by length" in cli("show", "s.json", "--case", "2").out

    session = json.loads(Path("s.json").read_text())
    config = session["cases"][1]["config"] | {"sequence_length": "auto"}
    session["cases"][1] = {"id": "2", "config": config, "status": "cancelled", "reason": "Stopped."}
    Path("s.json").write_text(json.dumps(session))
    texts(tmp_path, [3, 4])
    assert "texts.txt is not the data that it was" in cli("run", "--resume", "s.json").err


def test_a_dry_run_names_a_bad_row_and_a_missing_file(cli):
    Path("bad.csv").write_text("q,a\nWho is it?,It is me.\n")
    for data, said in (("bad.csv", "several columns"), ("gone.csv", "no file or folder")):
        done = cli("run", "--model", "bert-tiny", "--data", data, "--dry-run")
        assert done.code == 2 and said in done.err
    flags = "--data", "bad.csv", "--data-column", "q,a", "--dry-run"
    assert "1 case" in cli("run", "--model", "bert-tiny", *flags).out
