"""Turning a SmolLM2-style checkpoint into an 8-bit GGUF file, without torch."""

from collections.abc import Callable
import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray
from tqdm.auto import tqdm

# From the name of a checkpoint's file to its place on this machine.
Checkpoint = Callable[[str], Path]

_Q8_0 = gguf.GGMLQuantizationType.Q8_0


def is_convertible(checkpoint: Checkpoint) -> bool:
    """A Llama with another tokenizer or with rotary scaling would load, but talk nonsense."""
    config = _read(checkpoint("config.json"))
    splitting = _read(checkpoint("tokenizer.json")).get("pre_tokenizer") or {}
    return (
        config.get("model_type") == "llama"
        and not config.get("rope_scaling")
        and (config.get("torch_dtype") or config.get("dtype")) == "bfloat16"
        and [step["type"] for step in splitting.get("pretokenizers", [])]
        == ["Digits", "ByteLevel"]
    )


def convert(checkpoint: Checkpoint, target: Path) -> None:
    writer = gguf.GGUFWriter(target, arch="llama")
    config = _read(checkpoint("config.json"))
    _add_architecture(writer, config)
    _add_tokenizer(writer, checkpoint, config)

    weights = checkpoint("model.safetensors")
    start, tensors = _table_of_contents(weights)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in tensors.items():
        shape = tensor["shape"]
        kind = _Q8_0 if len(shape) > 1 else gguf.GGMLQuantizationType.F32
        byte_shape = gguf.quant_shape_to_byte_shape(shape, kind)
        renamed = names.get_name(name, try_suffixes=[".weight"]) or name
        n_bytes = int(np.prod(byte_shape))
        writer.add_tensor_info(renamed, byte_shape, np.dtype(np.uint8), n_bytes, kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()

    # One tensor at a time, so that memory holds the largest tensor and not the model.
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in tqdm(tensors.items(), desc="Converting", leave=False, disable=None):
        first, last = tensor["data_offsets"]
        halves = np.fromfile(weights, "<u2", (last - first) // 2, offset=start + first)
        # A bfloat16 is the upper half of a float32.
        values = np.left_shift(halves, 16, dtype=np.uint32).view(np.float32)
        values = values.reshape(tensor["shape"])
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            values = _pair_rotary_rows(values, head_size)
        writer.write_tensor_data(gguf.quantize(values, _Q8_0) if values.ndim > 1 else values)
    writer.close()


def _add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_tokenizer(
    writer: gguf.GGUFWriter, checkpoint: Checkpoint, config: dict[str, Any]
) -> None:
    tokenizer = _read(checkpoint("tokenizer.json"))
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_add_bos_token(False)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    if template := _read(checkpoint("tokenizer_config.json")).get("chat_template"):
        writer.add_chat_template(template)


def _table_of_contents(weights: Path) -> tuple[int, dict[str, Any]]:
    """Where the data of a safetensors file starts, and the shape and offsets of each tensor."""
    with weights.open("rb") as file:
        tensors = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        tensors.pop("__metadata__", None)
        return file.tell(), tensors


def _pair_rotary_rows(weights: NDArray[np.float32], head_size: int) -> NDArray[np.float32]:
    """Transformers rotates a head's first half against its second; llama.cpp, adjacent rows."""
    halves = weights.reshape(-1, 2, head_size // 2, weights.shape[1])
    return halves.swapaxes(1, 2).reshape(weights.shape)


def _read(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))
