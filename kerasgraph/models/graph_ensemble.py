"""Several graph tasks that predict together."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from kerasgraph.files import check_version
from kerasgraph.layers.common import Tensor, register
from kerasgraph.models.exporting import Exporting
from kerasgraph.models.graph_model import MODEL_VERSION
from kerasgraph.models.task import GraphTask

_SHARED = ("num_tasks", "num_classes", "target_names", "class_names", "featurizer", "batch_spec")


@register
class GraphEnsemble(Exporting, keras.Model):
    """The mean of trained tasks with the same inputs and targets. Train them one by one.

    `predict` returns `(n, outputs)`, and `predict_members` `(members, n, outputs)`, whose
    spread is a measure of uncertainty.

    Args:
        members: Two or more `GraphRegressor`s, or `GraphClassifier`s.

    Example:
        >>> from kerasgraph.models import GraphRegressor
        >>> members = [GraphRegressor.from_preset("gradformer_small", num_layers=1) for _ in "ab"]
        >>> GraphEnsemble(members).predict_members(["CCO"], verbose=0).shape
        (2, 1, 1)
    """

    def __init__(self, members: Sequence[GraphTask], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        whole = all(isinstance(each, GraphTask) and not each.LABELS_NODES for each in members)
        if len(members) < 2 or not whole:
            raise ValueError("An ensemble needs two or more GraphRegressors or GraphClassifiers.")
        first = members[0]
        for index, member in enumerate(members):
            for name in ("__class__", *_SHARED):
                if getattr(member, name, None) != getattr(first, name, None):
                    raise ValueError(f"Members 0 and {index} differ in {name.strip('_')}.")
        self.members = list(members)
        self.num_tasks, self.num_classes = first.num_tasks, getattr(first, "num_classes", None)
        self.featurizer = first.featurizer
        self.built = True

    @property
    def target_names(self) -> list[str] | None:
        return self.members[0].target_names

    @property
    def class_names(self) -> list[str] | None:
        return getattr(self.members[0], "class_names", None)

    def call(self, inputs: Any, training: bool | None = None) -> Tensor:
        return ops.mean(ops.stack([each(inputs, training=training) for each in self.members]), 0)

    def predict_members(self, x: Any, *args: Any, **kwargs: Any) -> np.ndarray:
        """Each member's `predict`, for a dataset, SMILES or graphs."""
        dataset = self.members[0].as_dataset(x)
        for member in self.members:
            member.jit_compile = self.jit_compile
        return np.stack([member.predict(dataset, *args, **kwargs) for member in self.members])

    def predict(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        """The mean of `predict_members`."""
        return self.predict_members(x, *args, **kwargs).mean(0)

    def fit(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError("An ensemble is not trained as one model. Fit each of its `members`.")

    def get_config(self) -> dict[str, Any]:
        members = [keras.saving.serialize_keras_object(member) for member in self.members]
        return {"format_version": MODEL_VERSION, "members": members, "name": self.name}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "GraphEnsemble":
        check_version(config["format_version"], MODEL_VERSION, "This GraphEnsemble")
        members = [keras.saving.deserialize_keras_object(each) for each in config["members"]]
        return cls(members, name=config["name"])
