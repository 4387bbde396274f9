"""Tables for booktabs and figures for pgfplots, to be taken into a manuscript with \\input."""

from collections.abc import Sequence

from training.runs.report.figures import GAIN_CAPTION, LOSS_CAPTION, Curve
from training.runs.report.tables import Gain, Table

SPELLINGS = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"±": r"$\pm$", "†": r"$\dagger$", "−": "$-$", "–": "--", "ρ": r"$\rho$"}
)


def _text(plain: str) -> str:
    return plain.translate(SPELLINGS)


def _float(kind: str, label: str, package: str, caption: str, warning: str, body: Sequence[str]) -> str:
    titled = [rf"\caption{{{_text(f'{caption} {warning}'.strip())}}}", rf"\label{{fechner:{label}}}"]
    parts = [*titled, *body] if kind == "table" else [*body, *titled]
    lines = [rf"% Needs \usepackage{{{package}}}", rf"\begin{{{kind}}}", r"\centering", *parts, rf"\end{{{kind}}}"]
    return "\n".join(lines) + "\n"


def table(shown: Table, warning: str) -> str:
    header, *rows = (" & ".join(map(_text, row)) + r" \\" for row in [shown.header, *shown.cells])
    caption = shown.caption if shown.title.startswith("Table") else f"{shown.title}. {shown.caption}"
    alignment = "l" * shown.text_columns + "r" * (len(shown.header) - shown.text_columns)
    body = [
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignment}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}}",
    ]
    return _float("table", shown.stem, "booktabs,graphicx", caption, warning, body)


def _picture(options: str, plots: Sequence[str]) -> list[str]:
    return [r"\begin{tikzpicture}", rf"\begin{{axis}}[{options}]", *plots, r"\end{axis}", r"\end{tikzpicture}"]


def loss_figure(curves: dict[str, list[Curve]], warning: str) -> str:
    body = []
    for number, (model, of_model) in enumerate(curves.items(), 1):
        plots = []
        for curve in of_model:
            red, green, blue = bytes.fromhex(curve.colour)
            style = f"color={{rgb,255:red,{red};green,{green};blue,{blue}}}, thick" + ", dashed" * curve.dashed
            points = " ".join(f"({epoch:g},{loss:.4g})" for epoch, loss in curve.points)
            plots += [rf"\addplot[{style}, mark=*, mark size=0.6pt] coordinates {{{points}}};"]
        if number == len(curves):
            plots += [rf"\legend{{{','.join(curve.arm for curve in of_model)}}}"]
        options = (
            rf"width={0.45 if len(curves) > 1 else 0.6}\linewidth, title={{\scriptsize {_text(model)}}}, xlabel=Epoch, "
            r"ylabel=Validation loss, legend pos=outer north east, legend cell align=left, legend style={font=\tiny}"
        )
        body += _picture(options, plots)
    return _float("figure", "figure4", "pgfplots", LOSS_CAPTION, warning, body)


def gain_figure(gains: Sequence[Gain], warning: str) -> str:
    points = " ".join(
        f"({gain.percent_difference:.3f},{at}) +- ({((gain.percent_high or 0) - (gain.percent_low or 0)) / 2:.3f},0)"
        for at, gain in enumerate(gains)
    )
    labels = ",".join(f"{{{_text(', '.join(gain[:3]))}}}" for gain in gains)
    options = (
        rf"xbar, width=0.5\linewidth, y=-0.5cm, ymin=-1, ymax={len(gains)}, ytick=data, yticklabels={{{labels}}}, "
        r"yticklabel style={font=\scriptsize}, xlabel={Change in accuracy (\%)}"
    )
    bars = "" if gains[0].percent_low is None else "error bars/.cd, x dir=both, x explicit"  # one seed has none
    plot = rf"\addplot+[{bars}] coordinates {{{points}}};"
    return _float("figure", "figure5", "pgfplots", GAIN_CAPTION, warning, _picture(options, [plot]))
