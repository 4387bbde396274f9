// One metric's curves, a line for each run.

const HEIGHT = 230;
const AXIS = { stroke: () => getComputedStyle(document.querySelector(".soft")).color, grid: { stroke: "#7b849426", width: 1 }, ticks: { show: false }, labelFont: "13px system-ui" };

export class Curves {
  #stale = false;

  // `colours` maps each run's key to the colour of its line.
  constructor(parent, metric, label, colours) {
    this.points = new Map([...colours.keys()].map((key) => [key, new Map()]));
    this.box = Object.assign(document.createElement("div"), { className: "chart", role: "img", ariaLabel: `${label} by epoch` });
    Object.assign(this.box.dataset, { metric, points: 0 });
    parent.append(this.box);
    this.plot = new uPlot(
      {
        width: 300,
        height: HEIGHT,
        legend: { show: false },
        cursor: { show: false },
        scales: {
          x: { time: false, range: (_, low, high) => [0, Math.max(1, high ?? 1)] },
          y: { range: (_, low, high) => [0, /top1|accuracy/.test(metric) ? 1 : 1.05 * (high || 1)] },
        },
        axes: [{ ...AXIS, label: "Epoch", size: 30 }, { ...AXIS, label, size: 42 }],
        series: [{}, ...[...colours.values()].map((stroke) => ({ stroke, width: 1.5, spanGaps: true, points: { size: 4, fill: stroke } }))],
      },
      [[], ...[...colours].map(() => [])],
      this.box,
    );
    new ResizeObserver(() => this.plot.setSize({ width: this.box.clientWidth, height: HEIGHT })).observe(this.box);
    // A canvas does not follow the theme by itself.
    const repaint = () => this.plot.redraw(false, true);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaint);
    new MutationObserver(repaint).observe(document.documentElement, { attributeFilter: ["data-theme"] });
  }

  add(key, epoch, value) {
    this.points.get(key)?.set(epoch, value);
    this.#stale = true;
  }

  clear(key) {
    this.points.get(key)?.clear();
    this.#stale = true;
  }

  draw() {
    if (!this.#stale) return;
    this.#stale = false;
    const lines = [...this.points.values()];
    const epochs = [...new Set(lines.flatMap((line) => [...line.keys()]))].sort((a, b) => a - b);
    this.plot.setData([epochs, ...lines.map((line) => epochs.map((epoch) => line.get(epoch) ?? null))]);
    this.box.dataset.points = this.plot.data.slice(1).flat().filter((value) => value !== null).length;
  }
}
