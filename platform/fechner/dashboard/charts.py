"""Small charts, laid out for templates/dashboard/parts/chart.html. Places run from 0 to 100."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from training.runs.report.scale import CLASS_COLOURS, Scale

Points = Sequence[Sequence[float]]


def _frame(across: Scale, up: Scale, across_label: str, up_label: str) -> dict[str, Any]:
    ticks_up = [(label, 100 - place) for label, place in up.ticks]
    return {"across": across.ticks, "up": ticks_up, "across_label": across_label, "up_label": up_label}


def histogram(bars: dict[str, Any], across_label: str, up_label: str, *, centred: bool = False) -> dict[str, Any]:
    """`centred` puts bars of single whole numbers over their number."""
    step, counts = bars["step"], bars["counts"]
    shift = 0.5 * (centred and step == 1)
    across, up = Scale.over([0, step * (len(counts) - 2 * shift)], finest=1), Scale.over([0, max(counts)], finest=1)
    across = replace(across, low=across.low - shift, high=across.high + shift)
    width = across.place(across.low + step)
    drawn = [
        {"left": across.place(step * (at - shift)), "top": 100 - up.place(count), "height": up.place(count)}
        for at, count in enumerate(counts)
        if count
    ]
    return _frame(across, up, across_label, up_label) | {"bars": drawn, "width": round(0.92 * width, 2)}


def lines(
    series: Mapping[str, Points], across_label: str, up_label: str, up_to: Sequence[float] = ()
) -> dict[str, Any]:
    """The vertical axis also reaches `up_to`."""
    points = [point for of_series in series.values() for point in of_series]
    across, up = Scale.over(x for x, _ in points), Scale.over([*up_to, *(y for _, y in points)])
    drawn = []
    for at, (name, of_series) in enumerate(series.items()):
        places = [(across.place(x), round(100 - up.place(y), 2)) for x, y in of_series]
        drawn.append(
            {
                "name": name,
                "colour": CLASS_COLOURS[at % len(CLASS_COLOURS)],
                "is_dashed": at >= len(CLASS_COLOURS),
                "path": " ".join(f"{x},{y}" for x, y in places),
                "dots": places if len(places) <= 30 else [],
            }
        )
    return _frame(across, up, across_label, up_label) | {"lines": drawn}
