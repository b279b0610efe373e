"""The geometry of the context chart."""

from typing import NamedTuple

from viewer.model.blocks import Block

WIDTH, HEIGHT = 300, 60


class Chart(NamedTuple):
    line: str
    # The most tokens that were in use.
    peak: int
    drops: list[tuple[float, Block]]


def context_chart(samples: list[tuple[int, int]], gaps: list[Block], window: int | None) -> Chart | None:
    """The x axis is the position in the log rather than the time, so that a long pause takes no room."""
    if len(samples) < 2:
        return None
    first, peak = samples[0][0], max(tokens for _, tokens in samples)
    last = max([samples[-1][0], *(gap.appeared for gap in gaps)])
    span, top = max(1, last - first), max(window or 0, peak)

    def x_of(position: int) -> float:
        return round(max(0, position - first) / span * WIDTH, 1)

    line = " ".join(f"{x_of(position)},{HEIGHT - tokens / top * (HEIGHT - 2):.1f}" for position, tokens in samples)
    return Chart(line, peak, [(x_of(gap.appeared), gap) for gap in gaps])
