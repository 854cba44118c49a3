"""What counts as a secret, and what only looks like one."""

import os

import pytest

from benchtui.errors import InputError
from benchtui.measuring.processes.output_tail import OutputTail
from benchtui.preset import secrets as secrets_module
from benchtui.preset.files import read_preset
from benchtui.preset.secrets import Secrets, redact, reveal

TOKEN = "hf_" + "a1" * 17


@pytest.mark.parametrize(
    ("options", "hidden"),
    [
        ({"token": "abcdefgh"}, {"token": "[secret 1]"}),
        ({"dbPassword": "x", "name": "x"}, {"dbPassword": "[secret 1]", "name": "x"}),
        ({"a": {"API-Key": ["k1", "k2"]}}, {"a": {"API-Key": ["[secret 1]", "[secret 2]"]}}),
        ({"name": f"use {TOKEN}"}, {"name": "use [secret 1]"}),
        ({"url": "redis://:p@ss@host/0"}, {"url": "redis://[secret 1]@host/0"}),
        (
            {"url": "s3://b/w?X-Amz-Signature=f0&v=2"},
            {"url": "s3://b/w?X-Amz-Signature=[secret 1]&v=2"},
        ),
        ({"header": "Bearer abcdefghijklmn"}, {"header": "Bearer [secret 1]"}),
        ({"dsn": "host=db password=hunter2"}, {"dsn": "host=db password=[secret 1]"}),
        ({"credentials": {"value": "hunter2"}}, {"credentials": {"value": "[secret 1]"}}),
        ({"headers": {"Cookie": "id=12345678"}}, {"headers": {"Cookie": "[secret 1]"}}),
        ({"id": "eyJhbGciOiJI.eyJzdWIiOiIx.SflKxw"}, {"id": "[secret 1]"}),
        ({"login": "from-the-environment"}, {"login": "[secret 1]"}),
    ],
)
def test_a_secret_is_hidden_and_can_be_given_again(options, hidden, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", "from-the-environment")
    secrets = Secrets(options)
    assert secrets.hide(options) == hidden
    for secret, number in secrets._numbers.items():
        monkeypatch.setenv(f"BENCHTUI_SECRET_{number}", secret)
    assert reveal(hidden) == options


def test_a_models_own_words_are_left_alone(monkeypatch):
    monkeypatch.setenv("TOKENIZER", "google-bert/bert-base-uncased")
    options = {
        "pad_token_id": 0,
        "new_tokens": 32,
        "eos_token": "<|endoftext|>",
        "pooling_token": "cls",
        "cls_token": "learnable",
        "auth": "none",
        "use_auth_token": True,
        "tokenizer": "google-bert/bert-base-uncased",
        "url": "ssh://git@example.org/sk-bert-base-uncased-finetuned?revision=main",
    }
    assert Secrets(options).hide(options) == options


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        ("TOKENIZER", "bert-base-uncased", False),
        ("MAX_TOKENS", "10000000", False),
        ("EOS_TOKEN", "<|endoftext|>", False),
        ("TOKEN_CACHE_DIR", "/data/project", False),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/keys/project.json", False),
        ("PWD", "/data/project", False),
        ("HF_TOKEN_READ", "abcdefgh", True),
        ("MYSQL_PWD", "hunter2222", True),
        ("AWS_SECRET_ACCESS_KEY", "/JalrXUtnFEMI/K7MDENG", True),
    ],
)
def test_only_a_variable_that_holds_a_secret_is_redacted(name, value, is_secret, monkeypatch):
    monkeypatch.setenv(name, value)
    uncached = secrets_module._in_environment.__wrapped__
    monkeypatch.setattr(secrets_module, "_in_environment", uncached)
    assert redact(value) == ("[redacted]" if is_secret else value)


def test_a_secret_is_redacted_where_a_message_escapes_it():
    options = {"password": "back\\slash"}
    assert Secrets(options).redact(repr(options)) == "{'password': '[redacted]'}"


def test_a_secret_given_again_keeps_its_number(monkeypatch):
    monkeypatch.setenv("BENCHTUI_SECRET_2", "rotated")
    options = {"password": "rotated", "secret": 1234}
    assert Secrets(options).hide(options) == {"password": "[secret 2]", "secret": "[secret 3]"}


def test_a_message_cut_inside_a_secret_loses_that_part():
    secrets = Secrets({"password": "correct horse battery"})
    assert secrets.redact("denied: correct horse b") == "denied: [redacted]"


def test_a_log_cut_inside_a_token_loses_that_part():
    tail = OutputTail()
    with os.fdopen(tail.child_fd, "w") as child:
        child.write(f"{TOKEN} {'.' * 8160}")
    tail.drain()
    tail.close()
    assert tail.text().strip(" .") == ""


@pytest.mark.parametrize(
    "line",
    [
        f'model = "{TOKEN}"',
        f'x = "{TOKEN}" y',
        'options = { password = "my a1a1" x }',
        'options = [[{ api_key = "a1a1" }]]',
        'options = "password=a1a1,,"',
    ],
)
def test_a_mistake_is_reported_without_its_token(tmp_path, line):
    (tmp_path / "p.toml").write_text(f"[matrix]\n{line}")
    with pytest.raises(InputError, match=r"\[redacted\]") as caught:
        read_preset(tmp_path / "p.toml")
    assert "a1a1" not in str(caught.value).replace(str(tmp_path), "")


def test_text_that_is_not_unicode_can_be_saved():
    assert redact("a\udc80b") == "a?b"
