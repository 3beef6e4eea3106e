"""Writes a LiteRT model from a backbone's weights, each time that a model is loaded.

LiteRT's own converter, `tf.lite.TFLiteConverter`, gives a model that runs no faster, and for an encoder of
E5-small's size it takes 30 times the CPU time (13 s) and 1.3 GB more. It also rounds differently, which would
move the answers of stored models.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

Value = int  # A tensor's place in the graph.
_TYPES = {
    "float32": schema.TensorType.FLOAT32,
    "int32": schema.TensorType.INT32,
    "int8": schema.TensorType.INT8,
}
_OPTIONS = {"SOFTMAX": "Softmax", "FULLY_CONNECTED": "FullyConnected", "MEAN": "Reducer", "GELU": "Gelu"}
_OPTIONS |= {"BATCH_MATMUL": "BatchMatMul", "ADD": "Add", "SUB": "Sub", "MUL": "Mul"}


class LiteGraph:
    """The methods of `KerasArithmetic`, for one row with no padding. States are `[tokens, width]`.

    Args:
        int8: Whether `dense` rounds its kernel. Each token's activations are then rounded by their own
            range as they come, so no sample of text is needed.

    Attributes:
        states: The first input.
        tables: For each further input, its value as a function of the number of tokens.
    """

    def __init__(self, width: int, int8: bool) -> None:
        self._graph = schema.SubGraphT(tensors=[], operators=[], inputs=[])
        self._buffers, self._codes, self._int8 = [schema.BufferT()], list[str](), int8
        self._shapes: list[tuple[int, ...]] = []  # For a row of one token.
        self.tables: list[Callable[[int], np.ndarray]] = []
        self._table = functools.cache(self._new_table)  # All layers share one.
        self.states = self._tensor((1, width))
        self._graph.inputs.append(self.states)

    def add(self, left: Value, right: Value | np.ndarray) -> Value:
        return self._apply("ADD", left, right)

    def multiply(self, left: Value, right: Value | np.ndarray) -> Value:
        return self._apply("MUL", left, right)

    def dropout(self, layer: Any, inputs: Value) -> Value:
        return inputs

    def gelu(self, inputs: Value, exact: bool) -> Value:
        return self._apply("GELU", inputs, approximate=not exact)

    def dense(self, layer: Any, inputs: Value) -> Value:
        return self._product(inputs, layer.kernel, layer.bias)

    def dense_parts(self, layer: Any, inputs: Value, parts: int) -> list[Value]:
        return [self._product(inputs, kernel) for kernel in np.split(np.asarray(layer.kernel), parts, axis=1)]

    def normalize(self, layer: Any, inputs: Value) -> Value:
        def mean(values: Value) -> Value:
            return self._apply("MEAN", values, np.array([1], "int32"), shape=(1, 1), keepDims=True)

        centred = self._apply("SUB", inputs, mean(inputs))
        variance = self.add(mean(self._apply("SQUARE", centred)), np.array([layer.epsilon], "float32"))
        outputs = self.multiply(
            self.multiply(centred, self._apply("RSQRT", variance)), np.asarray(layer.gamma)
        )
        return outputs if layer.beta is None else self.add(outputs, np.asarray(layer.beta))

    def split_heads(self, states: Value, heads: int) -> Value:
        """To `[heads, tokens, size]`."""
        return self._swap(self._reshape(states, heads, self._shapes[states][1] // heads))

    def rotate(self, heads: Value, wavelength: float) -> Value:
        size = self._shapes[heads][-1]
        cos, sin = (self._table(_turns, each, wavelength, size) for each in (np.cos, np.sin))
        quarter_turn = np.kron([[0, 1], [-1, 0]], np.eye(size // 2)).astype("float32")
        turned = self._product(heads, quarter_turn, exact=True)
        return self.add(self.multiply(heads, cos), self.multiply(turned, sin))

    def attend(self, query: Value, key: Value, value: Value, dropout: Any, reach: int | None = None) -> Value:
        heads, _, size = self._shapes[query]
        query = self.multiply(query, np.array([size**-0.5], "float32"))
        scores = self._apply("BATCH_MATMUL", query, key, shape=(heads, 1, 1), adjY=True)
        if reach is not None:
            scores = self.add(scores, self._table(_too_far, reach))
        weights = self._apply("SOFTMAX", scores, beta=1.0)
        attended = self._apply("BATCH_MATMUL", weights, value, shape=(heads, 1, size))
        return self._reshape(self._swap(attended), heads * size)

    def finish(self, output: Value) -> bytes:
        self._graph.outputs = [output]
        codes = [getattr(schema.BuiltinOperator, name) for name in self._codes]
        model = schema.ModelT(
            version=3,
            operatorCodes=[
                schema.OperatorCodeT(deprecatedBuiltinCode=min(code, 127), builtinCode=code) for code in codes
            ],
            subgraphs=[self._graph],
            buffers=self._buffers,
        )
        builder = flatbuffers.Builder(2**20 + sum(each.data.size for each in self._buffers[1:]))
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def _product(self, inputs: Value, kernel: Any, bias: Any = None, exact: bool = False) -> Value:
        """`kernel` is `[inputs, outputs]`, where either may have an axis for the heads."""
        *rest, width = self._shapes[inputs]
        rows = np.asarray(kernel).reshape(width, -1).T
        bias = np.zeros(len(rows), "float32") if bias is None else np.asarray(bias).ravel()
        if exact or not self._int8:
            weights = self._constant(rows)
        else:
            steps = np.maximum(np.abs(rows).max(axis=1), 1e-12) / 127
            weights = self._constant(np.rint(rows / steps[:, None]).astype("int8"))
            self._graph.tensors[weights].quantization = schema.QuantizationParametersT(
                scale=steps.astype("float32"), zeroPoint=np.zeros(len(rows), "int64")
            )
        options = {"keepNumDims": True, "asymmetricQuantizeInputs": True}
        return self._apply("FULLY_CONNECTED", inputs, weights, bias, shape=(*rest, len(rows)), **options)

    def _new_table(self, function: Callable[..., np.ndarray], *arguments: Any) -> Value:
        self.tables.append(functools.partial(function, *arguments))
        self._graph.inputs.append(self._tensor(self.tables[-1](1).shape))
        return self._graph.inputs[-1]

    def _reshape(self, inputs: Value, *rest: int) -> Value:
        return self._apply("RESHAPE", inputs, np.array([-1, *rest], "int32"), shape=(1, *rest))

    def _swap(self, inputs: Value) -> Value:
        first, second, size = self._shapes[inputs]
        return self._apply("TRANSPOSE", inputs, np.array([1, 0, 2], "int32"), shape=(second, first, size))

    def _apply(self, name: str, *inputs: Any, shape: Sequence[int] | None = None, **options: Any) -> Value:
        """The result has the shape of the first input, unless one is given."""
        self._codes += [] if name in self._codes else [name]
        operator = schema.OperatorT(
            opcodeIndex=self._codes.index(name),
            inputs=[self._constant(each) if isinstance(each, np.ndarray) else each for each in inputs],
            outputs=[self._tensor(shape or self._shapes[inputs[0]])],
        )
        if name in _OPTIONS:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{_OPTIONS[name]}Options")
            operator.builtinOptions = getattr(schema, f"{_OPTIONS[name]}OptionsT")(**options)
        self._graph.operators.append(operator)
        return operator.outputs[0]

    def _constant(self, array: np.ndarray) -> Value:
        self._buffers.append(schema.BufferT(data=np.ascontiguousarray(array).reshape(-1).view("uint8")))
        return self._tensor(array.shape, array.dtype.name, len(self._buffers) - 1)

    def _tensor(self, shape: Sequence[int], dtype: str = "float32", buffer: int = 0) -> Value:
        self._shapes.append(tuple(shape))
        self._graph.tensors.append(schema.TensorT(shape=list(shape), type=_TYPES[dtype], buffer=buffer))
        return len(self._shapes) - 1


def _turns(function: Callable[..., np.ndarray], wavelength: float, size: int, tokens: int) -> np.ndarray:
    frequencies = wavelength ** -(np.arange(size) % (size // 2) / (size // 2))
    return function(np.outer(np.arange(tokens), frequencies)).astype("float32")


def _too_far(reach: int, tokens: int) -> np.ndarray:
    return np.float32(-1e4) * (np.abs(np.subtract.outer(np.arange(tokens), np.arange(tokens))) > reach)
