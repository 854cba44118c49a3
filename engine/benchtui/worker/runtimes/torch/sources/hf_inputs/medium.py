"""What a model reads besides text."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from benchtui.worker.runtimes.torch.sources.hf_inputs.declared import Batch, Declared


class Medium(ABC):
    """The constructor resolves its axes, and loads its processor."""

    name: str

    def __init__(self, declared: Declared, parameter: str) -> None:
        self.parameter = parameter  # of the model's forward(), for its main array
        self._declared = declared
        self._job = declared.job

    @abstractmethod
    def random(self, count: int) -> Batch: ...

    def settings(self) -> Batch:
        """Arguments that go with its arrays, wherever those come from."""
        return {}

    @property
    def placeholder(self) -> int | None:
        """The token that stands for a piece of it, in a text that it is woven into."""
        names = (f"{self.name}_token_id", f"{self.name}_token_index")
        token = self._declared.setting(*names)
        return token if isinstance(token, int) and "input_ids" in self._declared.accepted else None

    def _for_the_model(self, processed: Mapping[str, Any], renamed: Mapping[str, Any]) -> Batch:
        """Those of a processor's arrays that the model takes, by the model's names for them."""
        batch = {}
        for name, value in processed.items():
            spellings = renamed.get(name), name, name.removeprefix(f"{self.name}_")
            if own := next((one for one in spellings if one in self._declared.accepted), None):
                batch[own] = value if torch.is_tensor(value) else torch.as_tensor(np.array(value))
        return batch
