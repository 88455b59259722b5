"""Models as users write them, in a module that a fresh process can import."""

import keras
from keras import layers

register = keras.saving.register_keras_serializable("user")


@register
class Block(layers.Layer):
    """Makes its attention in the constructor, and has no `build` and no `get_config`."""

    def __init__(self, heads=2, **kwargs):
        super().__init__(**kwargs)
        self.cross = layers.MultiHeadAttention(heads, 4, name="cross")
        self.attention = layers.MultiHeadAttention(heads, 4, name="self_early")
        self.norm = layers.LayerNormalization()

    def call(self, x):
        x = self.norm(x + self.attention(x, x))
        return x + self.cross(x, 2 * x)


@register
class Late(layers.Layer):
    def build(self, shape):
        self.attention = layers.MultiHeadAttention(2, 4, name="self_late")
        self.attention.build(shape, shape)
        self.scale = self.add_weight((), "ones")

    def call(self, x):
        return self.scale * self.attention(query=x, value=x, use_causal_mask=True)


@register
class Nested(layers.Layer):
    """Its attention exists only after the first call."""

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.inner = Late()

    def call(self, x):
        return self.inner(x)


@register
class Subclassed(keras.Model):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.blocks = [Block(), Late()]

    def call(self, x):
        return self.blocks[1](self.blocks[0](x))


def functional():
    inputs = keras.Input((None, 8))
    x = layers.MultiHeadAttention(2, 4, name="self_bare")(inputs, inputs)
    x = keras.Sequential([Block(heads=3), Nested()])(x)
    shared = layers.MultiHeadAttention(2, 4, name="both_ways")
    x = shared(shared(x, x), inputs)
    placed = x + inputs
    x = layers.MultiHeadAttention(2, 4, name="self_positions")(placed, x, key=placed)
    return keras.Model(inputs, x)


def sequential():
    return keras.Sequential([keras.Input((5, 8)), Late(), layers.Dense(8)])


def subclassed():
    return Subclassed()
