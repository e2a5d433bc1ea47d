"""PPO's loss and its gradient in two passes over the samples. algo/ppo.py has the plain form."""

import math
from functools import partial

import numpy as np

from environment.common.arrays import Array, compiled

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_unchecked = partial(compiled, error_model="numpy")


@_unchecked
def categorical(
    logits: Array, action: Array, widths: Array, entropy_weight: float
) -> tuple[Array, Array, Array, Array]:
    """For [samples, width] logits: the actions' log-probabilities, the total entropy of each part,
    and the logits' gradients of those log-probabilities and of the weighted entropy."""
    log_prob, entropy = np.zeros(len(logits), np.float32), np.zeros(len(widths))
    of_log_prob, of_entropy = np.empty_like(logits), np.empty_like(logits)
    for i in range(len(logits)):
        first = 0
        for part, width in enumerate(widths):
            top, total, own = logits[i, first], np.float32(0), np.float32(0)
            for j in range(first, first + width):
                top = max(top, logits[i, j])
            for j in range(first, first + width):
                of_log_prob[i, j] = np.exp(logits[i, j] - top)
                total += of_log_prob[i, j]
            log_total = np.log(total)
            for j in range(first, first + width):
                of_log_prob[i, j] /= -total
                own += of_log_prob[i, j] * (logits[i, j] - top - log_total)
            for j in range(first, first + width):
                log_p = logits[i, j] - top - log_total
                of_entropy[i, j] = entropy_weight * of_log_prob[i, j] * (log_p + own)
                if j == first + action[i, part]:
                    log_prob[i] += log_p
                    of_log_prob[i, j] += 1
            entropy[part] += own
            first += width
    return log_prob, entropy, of_log_prob, of_entropy


@_unchecked
def gaussian(
    parameters: Array, action: Array, widths: Array, entropy_weight: float
) -> tuple[Array, Array, Array, Array]:
    """The same for parameters that are the means, and then the log stds."""
    parts = len(widths)
    log_prob, entropy = np.zeros(len(action), np.float32), np.zeros(parts)
    of_log_prob, of_entropy = np.empty_like(parameters), np.zeros_like(parameters)
    for i in range(len(action)):
        for part in range(parts):
            log_std = parameters[i, parts + part]
            precision = np.exp(-log_std)
            distance = (action[i, part] - parameters[i, part]) * precision
            log_prob[i] -= log_std + 0.5 * distance * distance + _LOG_ROOT_TWO_PI
            entropy[part] += log_std + 0.5 + _LOG_ROOT_TWO_PI
            of_log_prob[i, part] = distance * precision
            of_log_prob[i, parts + part] = distance * distance - 1
            of_entropy[i, parts + part] = entropy_weight
    return log_prob, entropy, of_log_prob, of_entropy


@_unchecked
def surrogate(
    log_prob: Array,
    of_log_prob: Array,
    of_entropy: Array,
    old_log_prob: Array,
    advantage: Array,
    clip_range: float,
    standardises: bool,
) -> tuple[float, float, float]:
    """The policy loss, the approximate KL and the clipped share. `of_log_prob` becomes the
    gradient of the mean of −surrogate − weighted entropy."""
    count, loss, kl, clipped = len(log_prob), 0.0, 0.0, 0
    mean, std = (advantage.mean(), advantage.std() + 1e-8) if standardises else (0.0, 1.0)
    for i in range(count):
        log_ratio, gain = np.float64(log_prob[i] - old_log_prob[i]), (advantage[i] - mean) / std
        ratio = math.exp(log_ratio)
        bounded = min(max(ratio, 1 - clip_range), 1 + clip_range)
        is_held = bounded * gain < ratio * gain
        loss -= (bounded if is_held else ratio) * gain
        kl += ratio - 1 - log_ratio
        clipped += bounded != ratio
        slope = 0.0 if is_held else ratio * gain
        for j in range(of_log_prob.shape[1]):
            of_log_prob[i, j] = (slope * of_log_prob[i, j] + of_entropy[i, j]) * (-1 / count)
    return loss / count, kl / count, clipped / count


@_unchecked
def value_error(
    value: Array, old_value: Array, target: Array, clip_range: float, weight: float
) -> tuple[float, Array]:
    """The value loss, and the gradient of `weight` times that. The range may be infinite."""
    loss, of_value = 0.0, np.empty_like(value)
    for i in range(len(value)):
        change, error = value[i] - old_value[i], value[i] - target[i]
        held_error = old_value[i] + math.copysign(clip_range, change) - target[i]
        is_held = abs(change) > clip_range and abs(held_error) > abs(error)
        loss += held_error**2 if is_held else error**2
        of_value[i] = 0 if is_held else weight * error / len(value)
    return 0.5 * loss / len(value), of_value
