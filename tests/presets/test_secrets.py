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
        ({"login": "open4you"}, {"login": "[secret 1]"}),
        ({"hf_key": "abc", "db_pass": "x"}, {"hf_key": "[secret 1]", "db_pass": "[secret 2]"}),
        ({"myPass": "letmein", "gh-pat": "a"}, {"myPass": "[secret 1]", "gh-pat": "[secret 2]"}),
        ({"tokens": ["my-token-1", "qZxKwPvRtYbN"]}, {"tokens": ["[secret 1]", "[secret 2]"]}),
        ({"api_tokens": ["abcdefgh"]}, {"api_tokens": ["[secret 1]"]}),
        ({"vendor_key": "9f8a7bc6d5e4f3a2"}, {"vendor_key": "[secret 1]"}),
        ({"api_key_prod": "9f8a7bc6d5e4f3a2"}, {"api_key_prod": "[secret 1]"}),
        ({"secrets": {"db": "x"}}, {"secrets": {"db": "[secret 1]"}}),
        ({"args": "--password=Y --n=2"}, {"args": "--password=[secret 1] --n=2"}),
        ({"args": "--api-key Y -v"}, {"args": "--api-key [secret 1] -v"}),
        ({"args": ["--db-pass", "Y", "in"]}, {"args": ["--db-pass", "[secret 1]", "in"]}),
        ({"run": "--env=DB_PASS='a b' go"}, {"run": "--env=DB_PASS='[secret 1]' go"}),
        ({"store": "Name=a;AccountKey=Y==;B=c"}, {"store": "Name=a;AccountKey=[secret 1];B=c"}),
        ({"dsn": "Password=Y;Server=a"}, {"dsn": "Password=[secret 1];Server=a"}),
        ({"body": '{"password": "Y"}'}, {"body": '{"password": "[secret 1]"}'}),
        ({"header": "X-Api-Key: Y"}, {"header": "X-Api-Key: [secret 1]"}),
        ({"h": "Authorization: Basic bWU6aHVudGVy"}, {"h": "Authorization: Basic [secret 1]"}),
        ({"pem": "-----BEGIN PRIVATE KEY-----\nAB\n-----END KEY-----"}, {"pem": "[secret 1]"}),
    ],
)
def test_a_secret_is_hidden_and_can_be_given_again(options, hidden, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", "from-the-environment")
    monkeypatch.setenv("MY_PASS", "open4you")
    secrets = Secrets(options)
    assert secrets.hide(options) == hidden == secrets.hide(hidden)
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
        "num_tokens": 512,
        "tokens": ["transformers", "<extra_id_0>", "##ization", "two words", 101],
        "prompt_tokens": "10000000",
        "special_tokens": ["end_of_turn"],
        "pass_through": "residual_only",
        "forward_pass": "fused_kernel",
        "pass": ["forward", 2],
        "bypass": "everything",
        "key_dim": 64,
        "key": "pixel_values",
        "output_keys": ["lastHiddenState", "layer4.1.conv2d", "resnet50v2/block1a_se"],
        "prng_key": 12345678,
        "token_mixer": "attention_pool",
        "password_file": "/keys/db.txt",
        "args": ["--max-tokens=64 --eos-token </s> --key input_ids", "--no-auth", "--verbose"],
        "setup": "export HF_TOKEN=$(cat ~/.token) GOOGLE_CREDENTIALS=/keys/project.json",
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
        ("SSH_ASKPASS", "ksshaskpass", False),
        ("PASS_THROUGH", "everything", False),
        ("CACHE_KEY", "linux-py311-torch", False),
        ("GH_PAT", "abcdefgh", True),
        ("MY_PASS", "correcthorse", True),
        ("SSHPASS", "correcthorse", True),
        ("VENDOR_KEY", "9f8a7bc6d5e4f3a2", True),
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


@pytest.mark.parametrize(
    "text",
    [
        "out = self.attention(query=q, key=self.k_proj(x), tokens=input_tokens)",
        "SyntaxError: unexpected token: something_long",
        "if token==previous_token: load(password=None)",
    ],
)
def test_code_and_prose_in_a_log_stay_readable(text):
    assert redact(text) == text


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
        'options = { db_pass = "a1a1" x }',
        'options = { tokens = ["word", "a1a1a1a1a1"] x }',
    ],
)
def test_a_mistake_is_reported_without_its_token(tmp_path, line):
    (tmp_path / "p.toml").write_text(f"[matrix]\n{line}")
    with pytest.raises(InputError, match=r"\[redacted\]") as caught:
        read_preset(tmp_path / "p.toml")
    assert "a1a1" not in str(caught.value).replace(str(tmp_path), "")


def test_text_that_is_not_unicode_can_be_saved():
    assert redact("a\udc80b") == "a?b"
