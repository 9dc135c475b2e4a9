"""A real llama-server on loopback, serving SmolLM2-135M-Instruct.

`python tests/llama_server.py FILE MODEL` writes the GGUF file of any size of SmolLM2.
"""

import json
import socket
import subprocess
import sys
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 - lets NumPy hold the checkpoint's bfloat16
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from support import wait_until

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def write_gguf(path, model=MODEL):
    files = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
    *described, weights = (Path(hf_hub_download(model, name)) for name in files)
    config, tokenizer, chat = (json.loads(each.read_bytes()) for each in described)
    writer = gguf.GGUFWriter(path, "llama")
    _describe_architecture(writer, config)
    _describe_tokenizer(writer, tokenizer, config)
    writer.add_chat_template(chat["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, stored in load_file(weights).items():
        tensor, kind = stored.astype(np.float32), gguf.GGMLQuantizationType.F32
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbouring rows; the checkpoint pairs the halves of a head.
            halves = tensor.reshape(-1, 2, head_size // 2, tensor.shape[1])
            tensor = halves.transpose(0, 2, 1, 3).reshape(tensor.shape)
        if tensor.ndim == 2:
            kind = gguf.GGMLQuantizationType.Q8_0
            tensor = gguf.quantize(tensor, kind)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), tensor, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _describe_architecture(writer, config):
    for add, key in (
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_rope_freq_base, "rope_theta"),
    ):
        add(config[key])


def _describe_tokenizer(writer, tokenizer, config):
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    kinds = [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


@contextmanager
def serve(program, folder):
    """Gives the server's URL, and stops it afterwards. The context is long for `medley`."""
    model, log_path = folder / "smol.gguf", folder / "server.log"
    write_gguf(model)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    # Its threads wait for each other, so a second one is wasted while other tests hold a core.
    options = (
        f"--alias smol --host 127.0.0.1 --port {port} --ctx-size 8192 --parallel 1 --threads 1"
    )
    with log_path.open("w") as log:
        process = subprocess.Popen([program, "-m", model, *options.split()], stdout=log, stderr=log)

    def is_up():
        assert process.poll() is None, log_path.read_text()
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
                return True
        except OSError:
            return False

    try:
        wait_until(is_up)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        process.kill()
        process.wait()


if __name__ == "__main__":
    write_gguf(*sys.argv[1:])
