"""The state of an unfinished training, kept so that the same command can go on after a kill."""

from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from rxlucid.core.files import write_bytes

Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    run: str  # A digest of the data and settings: another run's file is never resumed.

    def save(self, groups: dict[str, Tensors], progress: str) -> None:
        flat = {
            f"{group}/{name}": value for group, tensors in groups.items() for name, value in tensors.items()
        }
        with write_bytes(self.path) as stream:
            stream.write(save(flat, {"run": self.run, "progress": progress}))

    def load(self) -> tuple[dict[str, Tensors], str] | None:
        groups: dict[str, Tensors] = {}
        try:
            with safe_open(self.path, "pt") as file:
                notes = file.metadata() or {}
                if notes.get("run") != self.run:
                    return None
                for key in file.keys():  # noqa: SIM118 (not a dictionary)
                    group, name = key.split("/", 1)
                    groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
        except (OSError, SafetensorError):
            return None
        return groups, notes["progress"]
