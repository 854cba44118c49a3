"""Tells by its name, and where that leaves doubt by its value, whether a setting is a secret.

Models have tokens, keys and passes of their own, and those must stay readable.
"""

import os
import re
from functools import lru_cache
from typing import Literal

# Anything shorter would also match ordinary words and numbers.
SHORTEST_TOKEN = 8
STAND_IN = re.compile(r"\[secret ([0-9]{1,6})\]")

_Kind = Literal["certain", "pass", "token", "tokens", "key"]

# What a credential is for, or whose it is.
_OWNER = (
    "api|access|secret|private|account|licen[cs]e|auth|client|app|admin|root|login|encryption"
    "|signing|subscription|db|database|pg|postgres|mysql|redis|mongo|smtp|s?ftp|ssh|proxy|hf"
    "|huggingface|hub|gh|github|gitlab|aws|s3|azure|gcp|google|openai|anthropic|wandb|comet"
    "|neptune|mlflow|kaggle|ngc"
)
_VOCABULARY = (
    "[be]os|pad(?:ding)?|unk|sep|cls|class|mask|start|stop|end|special|first|last|next"
    "|pool(?:ing)?|image|audio|video"
)
_PASSES = (
    "forward|backward|fwd|bwd|first|second|third|last|final|single|one|two|multi|per|each|n|num"
    "|max|low|high|band|all|by|warmup|train|training|eval|decode|encode|decoder|encoder|prefill"
    "|fusion|graph|grad|custom|opt|optimi[sz]ation|compiler?|render|pre|post"
)
_NAMES: dict[_Kind | None, str] = {
    None: rf"(?:^|_)(?:(?:{_VOCABULARY})_?tokens?|(?:{_PASSES})_pass)$",
    "certain": (
        r"(?:secrets?|passw(?:or)?ds?|passphrase|credentials?|authorization"
        r"|(?:api|access|secret|private|account|license|auth|openai|wandb)_?key"
        rf"|(?:^|_)(?:pwd|creds|(?:{_OWNER})_?(?:keys?|pass|pw|pat)))$"
    ),
    "pass": r"(?:^|_)(?:pass|passcode)$",
    "token": rf"(?:token|auth|cookies?|(?:^|_)(?:{_OWNER})_?tokens)$",
    "tokens": r"tokens$",
    "key": r"(?:^|_)(?:keys?|pat|pw|bearer)$|(?:^|_)(?:secret|password|token|api_?key)_",
}
_LOOSE_VARIABLE = re.compile("TOKEN(?!I[SZ])|SECRET|PASSWORD|CREDENTIAL|API_?KEY|ACCESS_KEY")
_OF_A_TOKEN = re.compile(r"[\w+/=.:~-]+", re.ASCII)
# Such as a part of pixel_values, layer4.conv2d or lastHiddenState.
_PART_OF_A_NAME = re.compile(r"(?:[A-Z]{1,12}|(?:[A-Z]?[a-z]{1,16}+){0,5})\d{0,4}(?:[a-z]\d?)?")


def is_secret_option(key: str, value: object) -> bool:
    if (kind := _kind_of(key)) is None or type(value) not in (str, int):
        return False
    text = str(value)
    if not text or STAND_IN.fullmatch(text):
        return False
    if kind == "certain":
        return True
    if kind == "pass":
        return len(text) >= (4 if text.isdecimal() else 1) and not re.fullmatch(_PASSES, text)
    # Most values under the other names are a word of a vocabulary, a count, or a tensor's name.
    if not isinstance(value, str) or len(text) < SHORTEST_TOKEN or text[0] in "<[":
        return False
    if kind == "token":
        return True
    if not _OF_A_TOKEN.fullmatch(text) or text.isdecimal() or is_path(text):
        return False
    is_name = all(map(_PART_OF_A_NAME.fullmatch, re.split("[-_./:]", text)))
    return not (is_name and (kind == "key" or text.isalpha()))


def is_secret_variable(name: str, value: str) -> bool:
    """TOKENIZER, MAX_TOKENS and HF_TOKEN_PATH hold none, and a resume may need such a path."""
    if name == "PWD" or name.upper().endswith(("_PATH", "_FILE", "_DIR")):
        return False
    if re.search(_NAMES[None], _spelled(name)) or ("TOKEN" in name.upper() and value.isdecimal()):
        return False
    is_switch = _kind_of(name) == "token" and value.isalpha()  # such as AUTH=kerberos
    is_named_so = _LOOSE_VARIABLE.search(name.upper()) or (
        is_secret_option(name, value) and not is_switch
    )
    return bool(is_named_so) and not is_path(value)


def may_name_a_secret(key: str) -> bool:
    return _kind_of(key) is not None


def is_path(value: str) -> bool:
    # A key in base64 may start with a slash too, but has no dot.
    return value.startswith("/") and ("." in value or os.path.exists(value))  # noqa: PTH110


@lru_cache(maxsize=1024)
def _kind_of(key: str) -> _Kind | None:
    spelled = _spelled(key)
    return next((kind for kind, pattern in _NAMES.items() if re.search(pattern, spelled)), None)


def _spelled(key: str) -> str:
    """db_pass, for dbPass, --db-pass, db.pass and DB_PASS_2."""
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[-. ]", "_", key).lower()
    return words.rstrip("0123456789").strip("_")
