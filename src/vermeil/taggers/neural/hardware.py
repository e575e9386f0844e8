"""Chooses the device that an encoder runs on, and the fastest number format there."""

import warnings
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from typing import Any

from vermeil.errors import UsageError, require

torch: Any = require("torch", "neural")

# These models are known to work in bfloat16 and int8. DeBERTa, for one, overflows in bfloat16.
BERT_FAMILY = ("bert", "camembert", "distilbert", "electra", "roberta", "xlm-roberta")
_MIN_INT8_WIDTH = 256  # In a narrower layer, converting the input takes as long as int8 saves.
_CALIBRATION_SHAPE = (8, 32)


def choose_device(name: str | None) -> Any:
    """Return the named device or, with no name, a GPU if there is one."""
    available = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    available = ["cuda", *available] if torch.cuda.is_available() else []
    available += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    if name is not None and name not in available:
        raise UsageError(
            f"PyTorch finds no device {name!r} on this machine. Leave out `device=...`, or "
            f"give one of: {', '.join(available)}."
        )
    return torch.device(name or available[0])


def _has_bfloat16(device: Any) -> bool:
    if device.type == "cuda":
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def reduced_precision(model: Any) -> AbstractContextManager[Any]:
    """Use bfloat16 if the hardware supports it. Emulating it is far slower than float32."""
    if model.config.model_type in BERT_FAMILY and _has_bfloat16(model.device):
        return torch.autocast(model.device.type, torch.bfloat16)
    return nullcontext()


def for_inference(model: Any, first_ids: list[int]) -> Any:
    """Return a copy that multiplies in int8 where that is fastest, and otherwise `model` itself.

    That is on an x86 processor with AVX2 and without bfloat16. `first_ids` are the special pieces
    that begin every input.
    """
    if not (
        model.device.type == "cpu"
        and model.config.model_type in BERT_FAMILY
        and model.config.hidden_size >= _MIN_INT8_WIDTH
        and not _has_bfloat16(model.device)
        and torch.backends.cpu.get_cpu_capability().startswith("AVX")
        and "fbgemm" in torch.backends.quantized.supported_engines
    ):
        return model
    # `deepcopy` uses these objects instead of copying, so the other weights are shared.
    substitutes = {id(parameter): parameter for parameter in model.parameters()}
    for layer, peaks in _input_peaks(model, first_ids).items():
        substitutes[id(layer)] = _Int8Linear(layer, peaks)
    return deepcopy(model, substitutes)


def _input_peaks(model: Any, first_ids: list[int]) -> dict[Any, Any]:
    """Return the largest magnitude in each input channel of each linear layer.

    The same few channels are large whatever the text, so seeded random pieces reveal them.
    """
    peaks = {}

    def record(layer: Any, inputs: tuple[Any, ...]) -> None:
        peaks[layer] = inputs[0].abs().flatten(0, -2).amax(0)

    linear = [part for part in model.base_model.modules() if type(part) is torch.nn.Linear]
    hooks = [layer.register_forward_pre_hook(record) for layer in linear]
    random = torch.Generator().manual_seed(0)
    ids = torch.randint(model.config.vocab_size, _CALIBRATION_SHAPE, generator=random)
    ids[:, : len(first_ids)] = torch.tensor(first_ids)
    model(input_ids=ids)
    for hook in hooks:
        hook.remove()
    return peaks


class _Int8Linear(torch.nn.Module):
    """A linear layer in int8, with the scaling of SmoothQuant (Xiao et al. 2023).

    A transformer has a few huge activations, and one scale for a whole batch would round the rest
    away. So each channel's range is shared with the weights, and each piece has its own scale.
    """

    def __init__(self, layer: Any, peaks: Any):
        super().__init__()
        channel_scale = (peaks.clamp(min=1e-2) / layer.weight.abs().amax(0).clamp(min=1e-4)).sqrt()
        weight = layer.weight * channel_scale
        step = weight.abs().amax(1).clamp(min=1e-8).double() / 127
        zero = torch.zeros(len(weight), dtype=torch.long)
        with warnings.catch_warnings():  # PyTorch warns that int8 tensors are deprecated.
            warnings.simplefilter("ignore")
            rounded = torch.quantize_per_channel(weight, step, zero, 0, torch.qint8)
        self.packed = torch.ops.quantized.linear_prepack(rounded, None)
        self.input_scale, self.bias = 1 / channel_scale, layer.bias.detach()

    def forward(self, inputs: Any) -> Any:
        inputs = inputs * self.input_scale
        piece_scale = inputs.abs().amax(-1, keepdim=True).clamp(min=1e-8)
        # The last argument keeps the inputs to 7 bits, since AVX2 would overflow with 8.
        outputs = torch.ops.quantized.linear_dynamic(inputs.div_(piece_scale), self.packed, True)
        return torch.addcmul(self.bias, outputs, piece_scale, out=outputs)
