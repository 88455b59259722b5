"""What backbones and tasks share: reading datasets, and their stored form."""

import contextlib
import inspect
import zlib
from collections.abc import Iterator
from typing import Any, ClassVar

import keras
import numpy as np

from kerasgraph.backend import devices, private
from kerasgraph.data import Graph, GraphBatches, GraphDataset, InputSpec, MoleculeFeaturizer
from kerasgraph.data.dataset import molecule_dataset, warn_invalid
from kerasgraph.data.featurizer import is_molecule
from kerasgraph.data.schema import Schema, check_schema
from kerasgraph.files import check_version
from kerasgraph.layers.walk import frozen_layers, set_frozen_layers
from kerasgraph.models.exporting import Exporting

MODEL_VERSION = 1


class GraphModel(Exporting, keras.Model):
    """A functional model over packed batches, rebuilt from its constructor's arguments."""

    LABELS_NODES: ClassVar[bool] = False

    arguments: dict[str, Any]
    batch_spec: InputSpec
    featurizer: MoleculeFeaturizer | None
    node_schema: Schema
    edge_schema: Schema

    def __setattr__(self, name: str, value: Any) -> None:
        if private.is_step_state(name):  # Keras would search its hundreds of arrays for layers
            object.__setattr__(self, name, value)
        else:
            super().__setattr__(name, value)

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        # A batch may hold more than this model reads; Keras would pair its arrays by position.
        return super().call({name: inputs[name] for name in self.input}, training=training)

    def batches(
        self, data: Any, batch_size: int | None = None, standard_shapes: bool = False
    ) -> GraphBatches:
        """Pack a `GraphDataset`, or a list of SMILES or graphs, into this model's inputs."""
        dataset = self.as_dataset(data)
        check_schema(dataset.graphs, self.node_schema, self.edge_schema)
        shard = devices.process()
        if shard[1] > 1 and not devices.same_in_all_processes(_fingerprint(dataset, batch_size)):
            raise ValueError(
                "The processes hold different datasets. Give each the whole dataset, with the "
                "same seed and batch size: it builds only its own rows of every batch."
            )
        parts = self._row_multiple()
        return dataset.batches(self.batch_spec, batch_size, parts, standard_shapes, shard)

    def predict_step(self, *args: Any) -> Any:
        return devices.gather_predictions(super().predict_step(*args))

    def as_dataset(self, data: Any, labels: Any = None) -> GraphDataset:
        """A dataset, SMILES or graphs as a dataset made by this model's featurizer."""
        if isinstance(data, GraphDataset):
            if labels is not None:
                raise ValueError("A GraphDataset holds its own labels: do not pass `y` as well.")
            return data.featurized_by(self.featurizer)
        items: list[Any] = (
            [data] if isinstance(data, str | Graph) or is_molecule(data) else list(data)
        )
        options: dict[str, Any] = {"node_labels" if self.LABELS_NODES else "labels": labels}
        if not items or any(isinstance(item, Graph) for item in items):
            return GraphDataset(items, **options)
        if self.featurizer is None:
            raise ValueError("This model has no featurizer, so it reads graphs, not SMILES.")
        dataset = molecule_dataset(items, self.featurizer, **options)
        warn_invalid(dataset)
        return dataset

    def _row_multiple(self) -> int:
        strategy = getattr(self, "distribute_strategy", None)
        return int(strategy.num_replicas_in_sync if strategy else devices.batch_divisor())

    def get_config(self) -> dict[str, Any]:
        return {
            "format_version": MODEL_VERSION,
            **plain(self.arguments),
            "name": self.name,
            "trainable": self.trainable,
            "dtype": self.dtype_policy.name,
            "frozen": frozen_layers(self),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        config = dict(config)
        check_version(config.pop("format_version", 1), MODEL_VERSION, f"This {cls.__name__}")
        trainable, frozen = config.pop("trainable", True), config.pop("frozen", None)
        model = cls(**config)
        if not trainable:
            model.trainable = False
        if frozen is not None:
            set_frozen_layers(model, frozen)
        return model

    @classmethod
    def argument_names(cls) -> set[str]:
        """The keyword arguments of this class's constructor, and of those it passes them to."""
        return {
            name
            for base in cls.__mro__
            if issubclass(base, GraphModel) and "__init__" in vars(base)
            for name, parameter in inspect.signature(base.__init__).parameters.items()
            if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        } - {"self"}

    def weights_by_name(self) -> dict[str, keras.Variable]:
        """Each weight, under the name that it has in a preset."""
        return dict(private.named_weights(self))


def _fingerprint(dataset: GraphDataset, batch_size: int | None) -> int:
    """A checksum of the labels, and of all that decides the batches."""
    sizes = [(graph.num_nodes, graph.num_edges) if graph else (0, 0) for graph in dataset.graphs]
    numbers = np.append(sizes, [batch_size or dataset.batch_size, dataset.seed])
    labels = b"" if (values := dataset.valid_labels) is None else values.tobytes()
    return zlib.crc32(numbers.tobytes() + labels)


def plain(value: Any) -> Any:
    """Nested arguments as JSON's types, without the wrappers that Keras puts on attributes."""
    if hasattr(value, "items"):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


@contextlib.contextmanager
def dtype_scope(dtype: Any) -> Iterator[keras.DTypePolicy]:
    """Make `dtype`, if given, the policy of the layers created inside."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(before if dtype is None else dtype)
    try:
        yield keras.config.dtype_policy()
    finally:
        keras.config.set_dtype_policy(before)
