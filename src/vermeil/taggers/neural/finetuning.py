"""Fine-tunes an encoder, with settings that suit a few hundred sentences.

A short run is unstable unless it has enough steps and changes the lower layers little (Mosbach,
Andriushchenko and Klakow 2021). So the batches are small, the learning rate decays from the top
layer down, and the embeddings and the lowest layers are frozen, which also saves time.
"""

import math
from typing import Any

import numpy as np

from vermeil.arrays import Ints
from vermeil.feedback import track
from vermeil.taggers.decoding.tag_sets import allowed_iob_classes, iob_tags
from vermeil.taggers.neural.hardware import torch
from vermeil.taggers.neural.network import Network
from vermeil.taggers.neural.subwords import batches_by_length
from vermeil.taggers.training_data import Examples

EPOCH_SCALE = 48  # The number of epochs is this over the root of the batches in one, within EPOCHS.
EPOCHS = (3, 30)
BATCH_PIECES = (192, 1024)  # Within these limits, an epoch has BATCHES_PER_EPOCH batches.
BATCHES_PER_EPOCH = 100
MIN_BATCHES_PER_EPOCH = 3  # A tiny gold gets still smaller batches, since it needs the steps.
BASE_RATE, BASE_WIDTH = 1e-4, 768  # This is the top layer's rate. A wider network gets less.
HEAD_RATE_FACTOR = 10
LAYER_DECAY = 0.9
WEIGHT_DECAY = 0.01
FROZEN_SHARE = 0.34
WARM_UP_SHARE = 0.1
_LENGTH_NOISE = 0.08  # This varies the batches from epoch to epoch, and costs a little padding.


def fine_tune(network: Network, examples: Examples, batches: list[Ints], rate: float) -> float:
    """Maximise the probability of the tags that the annotation allows at each token.

    Returns:
        The share of the tokens in spans that the last steps found to be in a span. It is near 0
        when a run has collapsed into calling everything outside.
    """
    windows = network.subwords.windows(examples.tokens)
    weight = np.repeat(examples.weight, np.diff(examples.tokens.sentence_bounds))
    own_tags = [network.tags.index(tag) for tag in iob_tags(examples.labels)]
    is_forbidden = np.ones((len(weight), len(network.tags)), bool)
    is_forbidden[:, own_tags] = allowed_iob_classes(examples)[:, : len(own_tags)] == 0
    forbidden, weights = (
        torch.from_numpy(array).to(network.device) for array in (is_forbidden, weight)
    )
    model = network.model
    groups = _parameter_groups(model, rate)
    trained = [parameter for group in groups for parameter in group["params"]]
    optimiser = torch.optim.AdamW(groups, fused=True)
    warm_up = max(1.0, WARM_UP_SHARE * len(batches))
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / warm_up, (len(batches) - step) / len(batches))
    )
    is_found = np.zeros(len(weight), bool)
    network.start_training()
    for chosen in track(batches, "Fine-tuning", len(batches)):
        batch = network.subwords.batch(windows, chosen)
        tokens, scores = torch.from_numpy(batch.tokens).to(network.device), network.scores(batch)
        is_found[batch.tokens] = scores.argmax(-1).cpu().numpy() > 0
        allowed = scores.masked_fill(forbidden[tokens], -math.inf).logsumexp(-1)
        (-(allowed * weights[tokens]).mean()).backward()
        if not torch.nn.utils.clip_grad_norm_(trained, 1.0).isfinite():
            is_found[:] = False
            break
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
    model.zero_grad()
    model.eval()
    return float(is_found[examples.state > 0].mean())


def default_rate(network: Network) -> float:
    """Return the learning rate of the top layer."""
    return BASE_RATE * min(BASE_WIDTH / getattr(network.model.config, "hidden_size", BASE_WIDTH), 2)


def schedule_batches(lengths: Ints, epochs: int | None, share: float, seed: int) -> list[Ints]:
    """Return the windows to train on at each step of a run, or of that `share` of one."""
    max_pieces = int(np.clip(lengths.sum() // BATCHES_PER_EPOCH, *BATCH_PIECES))
    max_pieces = min(max_pieces, int(lengths.sum()) // MIN_BATCHES_PER_EPOCH)
    random = np.random.default_rng(seed)

    def epoch() -> list[Ints]:
        order = np.argsort(lengths * random.lognormal(0, _LENGTH_NOISE, len(lengths)))
        grouped = batches_by_length(lengths, order, max_pieces)
        return [grouped[number] for number in random.permutation(len(grouped))]

    batches = epoch()
    full_run = epochs or float(np.clip(EPOCH_SCALE / math.sqrt(len(batches)), *EPOCHS))
    for _ in range(round(share * full_run) - 1):
        batches += epoch()
    return batches


def _parameter_groups(model: Any, rate: float) -> list[dict[str, Any]]:
    """Freeze the lowest layers, and return the other parameters with their learning rates."""
    body, depth = model.base_model, getattr(model.config, "num_hidden_layers", None)
    layers: Any = next(
        (
            part
            for part in body.modules()
            if type(part) is torch.nn.ModuleList and len(part) == depth
        ),
        [],  # Layers that share their weights, as in ALBERT, are all trained at one rate.
    )
    rates = dict.fromkeys(model.parameters(), rate * HEAD_RATE_FACTOR)
    rates.update(dict.fromkeys(body.parameters(), rate))
    embeddings = getattr(body, "embeddings", model.get_input_embeddings())
    rates.update(dict.fromkeys(embeddings.parameters(), 0.0))
    for number, layer in enumerate(layers):
        is_frozen = number < int(FROZEN_SHARE * len(layers))
        layer_rate = 0.0 if is_frozen else rate * LAYER_DECAY ** (len(layers) - 1 - number)
        rates.update(dict.fromkeys(layer.parameters(), layer_rate))
    groups: dict[tuple[float, bool], list[Any]] = {}
    for parameter, layer_rate in rates.items():
        parameter.requires_grad_(layer_rate > 0)
        if layer_rate:
            groups.setdefault((layer_rate, parameter.ndim > 1), []).append(parameter)
    return [
        {"params": parameters, "lr": layer_rate, "weight_decay": WEIGHT_DECAY * is_matrix}
        for (layer_rate, is_matrix), parameters in groups.items()
    ]
