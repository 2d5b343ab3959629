"""The best vocabulary size for a model, by the three fits of Tao et al. (arXiv 2407.13623).

They were fitted on models of 33 million to 3 billion parameters, mostly on English.
"""

import math

import numpy as np

# The range of parameters that the fits were made on. Outside it, they are extrapolated.
FITTED = (33e6, 3e9)

# The usual width of a model with at most so many parameters.
_WIDTHS = {
    50e6: 512,
    200e6: 768,
    500e6: 1024,
    1e9: 1536,
    2e9: 2048,
    5e9: 3200,
    10e9: 4096,
    20e9: 5120,
    50e9: 6048,
    100e9: 8192,
    200e9: 12288,
    500e9: 16384,
    math.inf: 20480,
}


def usual_width(parameters: float) -> int:
    """The length of an embedding in a usual model of so many parameters."""
    return next(width for most, width in _WIDTHS.items() if parameters <= most)


def optimal_flops(parameters: float) -> float:
    """The training budget for which so many parameters, embeddings aside, are the best choice."""
    return (parameters / math.exp(-2.48465)) ** 2


def best_sizes(parameters: float, width: int, flops: float) -> dict[str, int]:
    """The best size by each fit. Only the loss fit heeds a budget that is not the optimal one.

    The constants are the fitted ones. The first two fits give the parameters of the embeddings,
    which the width turns into a size. The third gives a loss, whose least is found on a grid of
    sizes.
    """
    sizes = np.geomspace(256, 1 << 22, 20_000)
    embedding = sizes * width
    # Training takes 6 operations for each parameter and token.
    tokens = flops / (6 * (parameters + embedding))
    loss = 0.195842 / (embedding / 1e6) ** 0.670737 + 2.12411 / (tokens / 1e9) ** 0.446606
    return {
        "isoflop": round(math.exp(-1.58903) * optimal_flops(parameters) ** 0.416362 / width),
        "derivative": round(3_145_728 * (parameters / 33e6) ** 0.835397 / width),
        "loss": round(sizes[loss.argmin()]),
    }
