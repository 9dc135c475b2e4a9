"""Turn a Llama-family checkpoint into an 8-bit ONNX model, without PyTorch.

The model takes explicit positions and an attention mask, so that one pass can score
several continuations of a prompt side by side.
"""

import json
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

MODEL_FILE = "model.onnx"
WEIGHTS_FILE = "weights.bin"
# Weights that share one scale. Four bits are faster, but distort the probabilities.
BLOCK = 64
PAGE = 4096


def convert(checkpoint: Path, folder: Path) -> None:
    """Write the model in the `checkpoint` folder to `folder`."""
    config = json.loads((checkpoint / "config.json").read_text(encoding="utf-8"))
    with (
        safe_open(checkpoint / "model.safetensors", framework="numpy") as tensors,
        (folder / WEIGHTS_FILE).open("wb") as weights,
    ):
        model = _Llama(config, tensors, _OnnxGraph(weights)).build()
    onnx.save(model, folder / MODEL_FILE)


class _OnnxGraph:
    """Collects ONNX nodes, and streams large constants to a file to keep memory low."""

    def __init__(self, weights: BinaryIO) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._weights = weights

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = attributes.pop("output", f"value_{len(self.nodes)}")
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return str(output)

    def constant(self, array: NDArray[Any]) -> str:
        name = f"constant_{len(self.constants)}"
        if array.nbytes < PAGE:
            self.constants.append(numpy_helper.from_array(array, name))
            return name
        tensor = TensorProto(
            name=name,
            dims=array.shape,
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=TensorProto.EXTERNAL,
        )
        # Page-aligned tensors can be memory-mapped.
        self._weights.write(bytes(-self._weights.tell() % PAGE))
        place = {"location": WEIGHTS_FILE, "offset": self._weights.tell(), "length": array.nbytes}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        self._weights.write(array.tobytes())
        self.constants.append(tensor)
        return name

    def linear(self, source: str, matrix: NDArray[np.float32]) -> str:
        """Multiply by `matrix`, quantised to 8 bits in blocks."""
        rows, columns = matrix.shape
        blocks = matrix.reshape(rows, columns // BLOCK, BLOCK)
        scales = np.maximum(np.abs(blocks).max(axis=-1, keepdims=True), 1e-12) / 127
        levels = (np.rint(blocks / scales) + 128).astype(np.uint8)
        return self.add(
            "MatMulNBits",
            source,
            self.constant(levels),
            self.constant(scales[..., 0]),
            domain="com.microsoft",
            K=columns,
            N=rows,
            bits=8,
            block_size=BLOCK,
            accuracy_level=4,
        )


class _Llama:
    """Builds the Llama architecture in an `_OnnxGraph`."""

    def __init__(self, config: dict[str, Any], tensors: Any, graph: _OnnxGraph) -> None:
        self._config = config
        self._tensors = tensors
        self._graph = graph
        self._heads = config["num_attention_heads"]
        self._shared_heads = config["num_key_value_heads"]
        self._head_size = config["hidden_size"] // self._heads
        exponents = np.arange(0, self._head_size, 2) / self._head_size
        positions = np.arange(config["max_position_embeddings"])
        angles = np.outer(positions, config["rope_theta"] ** -exponents)
        self._rotation = [graph.constant(f(angles).astype(np.float32)) for f in (np.cos, np.sin)]

    def build(self) -> onnx.ModelProto:
        graph = self._graph
        embeddings = self._weight("model.embed_tokens")
        embedded = graph.add("Gather", graph.constant(embeddings.astype(np.float16)), "tokens")
        state = graph.add("Cast", embedded, to=TensorProto.FLOAT)
        for layer in range(self._config["num_hidden_layers"]):
            state = graph.add("Add", state, self._attention(state, layer))
            state = graph.add("Add", state, self._feed_forward(state, layer))
        wanted = self._normalise(graph.add("Gather", state, "rows", axis=1), "model.norm")
        # SmolLM2 ties its output matrix to its embeddings.
        graph.add("LogSoftmax", graph.linear(wanted, embeddings), output="log_probabilities")
        return helper.make_model(
            helper.make_graph(graph.nodes, "llama", *self._interface(), graph.constants),
            ir_version=11,
            opset_imports=[helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)],
        )

    def _interface(self) -> tuple[list[onnx.ValueInfoProto], list[onnx.ValueInfoProto]]:
        declare = helper.make_tensor_value_info
        inputs = [
            declare("tokens", TensorProto.INT64, [1, "new"]),
            declare("positions", TensorProto.INT64, [1, "new"]),
            declare("mask", TensorProto.FLOAT, ["new", "total"]),
            declare("rows", TensorProto.INT64, ["wanted"]),
        ]
        vocabulary = self._config["vocab_size"]
        outputs = [declare("log_probabilities", TensorProto.FLOAT, [1, "wanted", vocabulary])]
        for layer in range(self._config["num_hidden_layers"]):
            for part in ("key", "value"):
                for side, name, length in ((inputs, "past", "old"), (outputs, "present", "total")):
                    shape = [1, self._shared_heads, length, self._head_size]
                    side.append(declare(f"{name}_{part}_{layer}", TensorProto.FLOAT, shape))
        return inputs, outputs

    def _weight(self, name: str) -> NDArray[np.float32]:
        # The checkpoint is bfloat16, which importing onnx has registered with NumPy.
        return np.asarray(self._tensors.get_tensor(f"{name}.weight"), dtype=np.float32)

    def _normalise(self, source: str, name: str) -> str:
        scale = self._graph.constant(self._weight(name))
        epsilon = self._config["rms_norm_eps"]
        return self._graph.add("RMSNormalization", source, scale, epsilon=epsilon)

    def _attention(self, state: str, layer: int) -> str:
        graph, prefix = self._graph, f"model.layers.{layer}"
        source = self._normalise(state, f"{prefix}.input_layernorm")
        query, key, value = (
            graph.linear(source, self._weight(f"{prefix}.self_attn.{part}_proj")) for part in "qkv"
        )
        query, key = (
            graph.add("RotaryEmbedding", part, *self._rotation, "positions", num_heads=heads)
            for part, heads in ((query, self._heads), (key, self._shared_heads))
        )
        attended = f"attended_{layer}"
        graph.nodes.append(
            helper.make_node(
                "Attention",
                [query, key, value, "mask", f"past_key_{layer}", f"past_value_{layer}"],
                [attended, f"present_key_{layer}", f"present_value_{layer}"],
                q_num_heads=self._heads,
                kv_num_heads=self._shared_heads,
            )
        )
        return graph.linear(attended, self._weight(f"{prefix}.self_attn.o_proj"))

    def _feed_forward(self, state: str, layer: int) -> str:
        graph, prefix = self._graph, f"model.layers.{layer}"
        source = self._normalise(state, f"{prefix}.post_attention_layernorm")
        gate = graph.linear(source, self._weight(f"{prefix}.mlp.gate_proj"))
        lifted = graph.linear(source, self._weight(f"{prefix}.mlp.up_proj"))
        gated = graph.add("Mul", graph.add("Mul", gate, graph.add("Sigmoid", gate)), lifted)
        return graph.linear(gated, self._weight(f"{prefix}.mlp.down_proj"))
