// One evaluation's table, which fills as its scores arrive.

const heading = (textContent, scope) => Object.assign(document.createElement("th"), { textContent, scope });

export class EvaluationTable {
  #rows = new Map();
  #metrics = [];

  constructor(parent, name, kind) {
    const panel = document.getElementById("evaluation").content.firstElementChild.cloneNode(true);
    panel.querySelector("h2").textContent = name.includes(kind) ? name : `${name}, ${kind}`;
    this.table = panel.querySelector("table");
    parent.append(panel);
  }

  add({ model, arm, seed }, metrics) {
    const key = `${model}/${arm}`;
    if (!this.#rows.has(key)) this.#rows.set(key, { model, arm, seeds: new Map() });
    this.#rows.get(key).seeds.set(seed, metrics);
    this.#metrics = [...new Set([...this.#metrics, ...Object.keys(metrics)])];
    this.#draw();
  }

  #mean(row, metric) {
    const scores = [...(row?.seeds.values() ?? [])].filter((metrics) => metric in metrics);
    return scores.reduce((sum, metrics) => sum + metrics[metric], 0) / scores.length;
  }

  #draw() {
    this.table.tHead.rows[0].replaceChildren(...["Model and arm", ...this.#metrics].map((text) => heading(text, "col")));
    this.table.tBodies[0].replaceChildren();
    for (const row of this.#rows.values()) {
      const line = this.table.tBodies[0].insertRow();
      line.append(heading(`${row.model}, ${row.arm}`, "row"));
      for (const metric of this.#metrics) {
        const mean = this.#mean(row, metric);
        const change = mean - this.#mean(this.#rows.get(`${row.model}/original`), metric);
        const isCompared = row.arm !== "original" && !Number.isNaN(change);
        const against = isCompared ? ` (${change < 0 ? "−" : "+"}${Math.abs(change).toFixed(3)})` : "";
        line.insertCell().textContent = Number.isNaN(mean) ? "–" : mean.toFixed(3) + against;
      }
    }
  }
}
