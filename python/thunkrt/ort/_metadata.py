"""What a session tells of its model."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

Dimension: TypeAlias = int | str | None

_NO_VERSION = 2**63 - 1


class NodeArg:
    """An input or output. Each dimension of its `shape` is a size, a name or None. An unknown rank gives []."""

    def __init__(self, name: str, type: str, shape: Sequence[Dimension]) -> None:
        self.name = name
        self.type = type
        self._shape = tuple(shape)

    @property
    def shape(self) -> list[Dimension]:
        return [*self._shape]

    def __repr__(self) -> str:
        return f"NodeArg(name='{self.name}', type='{self.type}', shape={self.shape})"


class ModelMetadata:
    def __init__(self, description: Mapping[str, Any]) -> None:
        fields = description["fields"]
        self.custom_metadata_map: dict[str, str] = dict(description["properties"])
        self.description: str = fields.get("doc_string", "")
        self.domain: str = fields.get("domain", "")
        self.graph_description: str = fields.get("graph_doc_string", "")
        self.graph_name: str = fields.get("graph_name", "")
        self.producer_name: str = fields.get("producer_name", "")
        self.version = int(fields.get("model_version", _NO_VERSION))
