"""Which models get our step, and which are refused."""

import keras
import numpy as np
import pytest
from helpers import BACKEND, JIT, METHODS, assert_close
from keras import layers, ops
from keras.optimizers import SGD

import kerasgraph as kg
from kerasgraph.optimizers import SAM, GraphSAM, SharpnessAwareStep

pytestmark = pytest.mark.contract

ONE, ZERO = np.ones((1, 1), "float32"), np.zeros((1, 1), "float32")


def three():
    """With these inputs the loss is w^2 at w = 3: SGD(0.1) gives 2.4, and with rho = 1, 2.2."""
    return layers.Dense(1, use_bias=False, kernel_initializer=keras.initializers.Constant(3))


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.dense = three()

    def call(self, x):
        return self.dense(x)


class OwnLoss(Subclassed):
    def compute_loss(self, x, y, y_pred, sample_weight=None):
        return ops.sum(ops.square(y_pred))


class OwnStep(Subclassed):
    def train_step(self, *args):
        return super().train_step(*args)


class OwnStepOverOurs(SharpnessAwareStep, Subclassed):
    def train_step(self, *args):
        return super().train_step(*args)


class Bypass(SharpnessAwareStep, Subclassed):
    def train_step(self, *args):
        return keras.Model.train_step(self, *args)


def functional():
    x = keras.Input((1,))
    return keras.Model(x, three()(x))


def step(model, optimizer, **options):
    model.compile(optimizer, "mse", **{"jit_compile": JIT, **options})
    model.fit(ONE, ZERO, verbose=0)
    return model.get_weights()[0].item()


@pytest.mark.parametrize(
    "make", [lambda: keras.Sequential([three()]), functional, Subclassed, OwnLoss, OwnStepOverOurs]
)
@pytest.mark.parametrize("kind", [SAM, GraphSAM])
def test_any_kind_of_model_is_perturbed(make, kind):
    assert step(make(), kind(SGD(0.1), 1.0)) == pytest.approx(2.2)


@pytest.mark.parametrize("options", [{"run_eagerly": True}, {}])
def test_without_xla(options):
    assert step(
        functional(), GraphSAM(SGD(0.1), 1.0), jit_compile=False, **options
    ) == pytest.approx(2.2)


def test_other_optimizers_are_left_alone():
    model = functional()
    step(model, SAM(SGD(0.0), 1.0))
    assert step(model, SGD(0.1)) == pytest.approx(2.4)
    assert "train_step" not in vars(model)
    assert [step(kind(), SGD(0.1)) for kind in (OwnStep, OwnStepOverOurs)] == pytest.approx(
        [2.4] * 2
    )


@pytest.mark.parametrize(("kind", "error"), [(OwnStep, TypeError), (Bypass, RuntimeError)])
def test_a_step_that_would_not_perturb_is_refused_with_the_weights_intact(kind, error):
    model = kind()
    model(ONE)
    with pytest.raises(error, match="SharpnessAwareStep"):
        step(model, SAM(SGD(0.1)))
    assert model.get_weights()[0].item() == 3


def test_finished_gradients_are_refused():
    model = functional()
    with pytest.raises(RuntimeError, match="cannot perturb"):
        SAM("sgd").apply_gradients([(ops.ones((1, 1)), model.trainable_variables[0])])


def test_an_optimizer_built_for_other_variables_is_refused():
    optimizer = SAM("sgd")
    step(functional(), optimizer)
    with pytest.raises(ValueError, match="compile with a new optimizer"):
        step(functional(), optimizer)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: SAM("sgd", rho=-1), "rho"),
        (lambda: SAM("sgd", rho=float("nan")), "rho"),
        (lambda: SAM(SAM("sgd")), "cannot wrap another"),
        (lambda: SAM(SGD), "must be a Keras optimizer"),
        (lambda: SAM(keras.optimizers.LossScaleOptimizer(SGD())), "goes outside"),
        (lambda: GraphSAM("sgd", beta=2), "beta"),
        (lambda: GraphSAM("sgd", anchor_every=0), "anchor_every"),
        (lambda: kg.optimizers.schedules.CosineDecay(0.1, 0), "epochs"),
        (lambda: step(functional(), SAM("sgd", exclude="kernal")), "matches no trainable"),
        (lambda: step(functional(), SAM("sgd", exclude="kernel")), "nothing to perturb"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


@pytest.mark.filterwarnings("ignore:Gradients do not exist")
def test_an_unused_variable():
    class Spare(Subclassed):
        def build(self, shape):
            self.dense.spare = self.dense.add_weight((2,), "ones")
            self.dense.build(shape)

    model = Spare()
    model.compile(GraphSAM(SGD(0.1), 1.0), "mse", jit_compile=JIT)
    model.fit(ONE, ZERO, verbose=0)
    assert_close(model.get_weights(), [np.ones(2), np.array([[2.2]])])


@pytest.mark.parametrize("name", ["graphsam", "looksam", "aesam", "randomsam"])
def test_a_skipped_pass_does_not_run(name):
    if BACKEND == "tensorflow":
        # XLA cannot call back to the host here, so look at the compiled program: the
        # model's one tanh must be in the main computation once, and once in a branch.
        import tensorflow as tf

        model = keras.Sequential([keras.Input((1,)), three(), layers.Activation("tanh")])
        model.compile(METHODS[name](SGD(0.1)), "mse", jit_compile=True)
        model.train_on_batch(ONE, ZERO)
        compiled = tf.function(model.train_step, jit_compile=True)
        text = compiled.experimental_get_compiler_ir((tf.constant(ONE), tf.constant(ZERO)))("hlo")
        branches, main = text.split("\nENTRY ")
        assert (
            main.count(" conditional(") == 1
            and main.count(" tanh(") == branches.count(" tanh(") == 1
        )
        return
    calls = []

    class Count(layers.Layer):
        def call(self, x):
            if BACKEND == "jax":
                import jax

                jax.debug.callback(lambda: calls.append(1))
            else:
                calls.append(1)
            return x

        def compute_output_shape(self, shape):
            return shape

    model = keras.Sequential([keras.Input((1,)), three(), Count()])
    model.compile(METHODS[name](SGD(0.1)), "mse", jit_compile=JIT)
    model.evaluate(ONE, ZERO, verbose=0)  # building calls the layer too
    calls.clear()
    logs = model.fit(np.ones((12, 1)), np.zeros((12, 1)), batch_size=1, verbose=0).history
    assert 12 < len(calls) < 24 and len(calls) == round(12 * logs["gradient_passes"][0])


@pytest.mark.skipif(BACKEND != "torch", reason="needs the torch backend")
def test_a_wrapped_torch_module():
    import torch

    linear, norm = torch.nn.Linear(1, 1, bias=False), torch.nn.BatchNorm1d(1, affine=False)
    torch.nn.init.constant_(linear.weight, 3)
    model = keras.Sequential([layers.TorchModuleWrapper(linear)])
    assert step(model, SAM(SGD(0.1), 1.0)) == pytest.approx(2.2)
    model = keras.Sequential([three(), layers.TorchModuleWrapper(norm)])
    model.compile(SAM("sgd"), "mse")
    model.train_on_batch(np.eye(2, 1), np.eye(2, 1))
    before = int(norm.num_batches_tracked)
    model.train_on_batch(np.eye(2, 1), np.eye(2, 1))
    assert int(norm.num_batches_tracked) == before + 1


def test_a_keras_hub_task_trains_on_strings_and_resumes(tmp_path):
    import keras_hub

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad"]
    texts, labels = ["good good", "bad", "good bad", "bad bad"], np.array([1, 0, 1, 0])

    def trained(optimizer):
        keras.utils.set_random_seed(0)
        backbone = keras_hub.models.BertBackbone(7, 1, 2, 8, 8, dropout=0.0, max_sequence_length=6)
        tokenizer = keras_hub.models.BertTokenizer(vocabulary=words)
        preprocessor = keras_hub.models.BertTextClassifierPreprocessor(tokenizer, 6)
        task = keras_hub.models.BertTextClassifier(backbone, 2, preprocessor, dropout=0.0)
        task.compile(optimizer=optimizer, jit_compile=JIT)
        task.fit(texts, labels, batch_size=4, verbose=0)
        return task

    task = trained(GraphSAM(SGD(0.5, 0.9), 0.5))
    assert np.abs(task.get_weights()[-1] - trained(SGD(0.5, 0.9)).get_weights()[-1]).max() > 1e-3
    task.save(tmp_path / "task.keras")
    loaded = kg.load_model(tmp_path / "task.keras")
    for model in (task, loaded):
        assert "rho" in model.fit(texts, labels, batch_size=4, verbose=0).history
    assert_close(loaded.get_weights(), task.get_weights())
