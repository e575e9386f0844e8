"""The llm member against a real llama.cpp server, running a small chat model on loopback."""

import json
import logging
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from tests.members.tiny import GOLD, found
from vermeil import Corpus, VermeilError
from vermeil.members import member_from, run_member

pytestmark = pytest.mark.slow
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_IN_LAYER = {
    "input_layernorm": "attn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "post_attention_layernorm": "ffn_norm",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
}


def write_gguf(folder, path):
    """The hub's weights in llama.cpp's format."""
    gguf = pytest.importorskip("gguf")
    pytest.importorskip("torch")
    from safetensors.torch import load_file

    config, tokenizer, chat = (
        json.loads((folder / f"{name}.json").read_bytes())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    pieces = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(pieces)
    writer.add_token_types([kinds.CONTROL if own in special else kinds.NORMAL for own in pieces])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat["chat_template"])

    names = {"embed_tokens": "token_embd", "norm": "output_norm"}
    for layer in range(config["num_hidden_layers"]):
        names |= {f"layers.{layer}.{old}": f"blk.{layer}.{new}" for old, new in _IN_LAYER.items()}
    weights = load_file(folder / "model.safetensors")
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    for old, new in names.items():
        tensor = weights[f"model.{old}.weight"]
        if new.endswith(("attn_q", "attn_k")):  # llama.cpp rotates neighbours, not halves
            tensor = tensor.view(-1, 2, half_head, tensor.shape[1]).transpose(1, 2).flatten(0, 2)
        stored = tensor.half() if tensor.ndim > 1 else tensor.float()
        writer.add_tensor(f"{new}.weight", stored.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture
def llama_url(tmp_path):
    places = os.pathsep.join([os.environ["PATH"], str(Path(sys.prefix, "llama", "bin"))])
    program = shutil.which("llama-server", path=places) or pytest.skip("llama.cpp is not installed")
    hub = pytest.importorskip("huggingface_hub")
    model = tmp_path / "model.gguf"
    folder = hub.snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"])
    write_gguf(Path(folder), model)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    arguments = f"--host 127.0.0.1 --port {port} --api-key secret -t 1 -np 1 -c 1024".split()
    with (tmp_path / "server.log").open("wb") as log:
        server = subprocess.Popen([program, "-m", model, *arguments], stdout=log, stderr=log)
    try:
        url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + 120
        while True:
            assert server.poll() is None and time.monotonic() < deadline, Path(log.name).read_text()
            with suppress(httpx.TransportError):
                if httpx.get(f"{url}/health", trust_env=False).is_success:
                    break
            time.sleep(0.1)
        yield url
    finally:
        server.kill()
        server.wait()
        model.unlink()


def test_a_real_model_follows_the_examples(llama_url, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "vermeil")
    text = Corpus.of(["We met Alan in Paris.", "Ada left Rome."])
    member = member_from(f"llm[examples=4,jobs=1,reasoning_effort=none]:{llama_url}")
    monkeypatch.delenv("VERMEIL_LLM_KEY", raising=False)
    with pytest.raises(VermeilError, match="401"):
        run_member(member, text, GOLD)
    monkeypatch.setenv("VERMEIL_LLM_KEY", "secret")
    spans = {span for doc in found(run_member(member, text, GOLD)) for span in doc or ()}
    right = {("Alan", "PER"), ("Paris", "LOC"), ("Ada", "PER"), ("Rome", "LOC")}
    assert len(spans & right) >= 3, spans
    estimate = int(re.search(r"about ([\d,]+) tokens", caplog.text)[1].replace(",", ""))
    assert member.usage.requests == 2 and not member.usage.is_estimate
    assert estimate == pytest.approx(member.usage.total, rel=0.3)
