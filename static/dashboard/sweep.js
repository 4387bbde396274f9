// A sweep's page, drawn from its events as they arrive.

import { Curves } from "./curves.js";

const METRICS = { train_loss: "Training cross-entropy", val_loss: "Validation cross-entropy", val_top1: "Validation top-1" };
// Okabe and Ito's colours, which stay distinct under colour blindness.
const COLOURS = ["#7b8494", "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"];
const RECONNECT_MS = 1000;

const byId = (id) => document.getElementById(id);
const groupKey = (run) => `${run.dataset}/${run.model}`;
const runKey = (run) => `${run.arm}/${run.seed}`;
const unique = (values) => [...new Set(values)];

// The runs of one model on one dataset.
class Group {
  scores = new Map();
  cells = new Map();

  constructor(runs) {
    const [{ dataset, model }] = runs;
    const panel = byId("group").content.firstElementChild.cloneNode(true);
    panel.querySelector("h2").textContent = dataset === "source" ? model : `${model}, transferred to ${dataset}`;
    byId("groups").append(panel);
    this.arms = unique(runs.map((run) => run.arm));
    this.seeds = unique(runs.map((run) => run.seed));
    const colour = (arm) => COLOURS[this.arms.indexOf(arm) % COLOURS.length];
    const colours = new Map(runs.map((run) => [runKey(run), colour(run.arm)]));
    const charts = panel.querySelector(".charts");
    this.charts = new Map(Object.entries(METRICS).map(([metric, label]) => [metric, new Curves(charts, metric, label, colours)]));

    const heading = (textContent, scope) => Object.assign(document.createElement("th"), { textContent, scope });
    panel.querySelector("thead tr").append(...this.seeds.map((seed) => heading(`Seed ${seed}`, "col")), heading("Mean", "col"));
    for (const arm of this.arms) {
      const row = panel.querySelector("tbody").insertRow();
      row.style.setProperty("--arm", colour(arm));
      row.append(heading(arm, "row"));
      for (const seed of [...this.seeds, "mean"]) {
        this.cells.set(runKey({ arm, seed }), Object.assign(row.insertCell(), { textContent: "–" }));
      }
    }
  }

  finish(run, top1) {
    const show = (seed, score) => (this.cells.get(runKey({ ...run, seed })).textContent = `${(100 * score).toFixed(1)}%`);
    this.scores.set(runKey(run), top1);
    show(run.seed, top1);
    const all = this.seeds.map((seed) => this.scores.get(runKey({ ...run, seed })));
    if (!all.includes(undefined)) show("mean", all.reduce((sum, score) => sum + score) / all.length);
  }
}

const groups = new Map();
let activity = "Starting the trainer.";

const handlers = {
  planned({ runs, device }) {
    for (const key of unique(runs.map(groupKey))) {
      if (!groups.has(key)) groups.set(key, new Group(runs.filter((run) => groupKey(run) === key)));
    }
    byId("progress").max = runs.length;
    byId("device").textContent = ` (${device})`;
  },
  activity({ text, done, total }) {
    activity = total > 1 ? `${text}: ${done} of ${total}.` : `${text}.`;
  },
  started({ run }) {
    for (const chart of groups.get(groupKey(run)).charts.values()) chart.clear(runKey(run));
  },
  point({ run, step, steps, epoch, values }) {
    const { charts } = groups.get(groupKey(run));
    for (const [metric, value] of Object.entries(values)) charts.get(metric)?.add(runKey(run), epoch, value);
    activity = `Training ${run.arm}, seed ${run.seed}: step ${step} of ${steps}.`;
  },
  finished({ run, metrics }) {
    groups.get(groupKey(run)).finish(run, metrics.top1);
  },
};

function showState({ status, error }) {
  const badge = byId("status");
  badge.textContent = badge.dataset.status = status;
  byId("error").textContent = error;
  for (const part of document.querySelectorAll("[data-when]")) part.hidden = !part.dataset.when.split(" ").includes(status);
  byId("activity").textContent = { queued: "Waiting for a worker; each trains one sweep at a time.", running: activity }[status] ?? "";
  byId("progress").value = [...groups.values()].reduce((sum, group) => sum + group.scores.size, 0);
}

function listen(cursor) {
  const address = new URL(`${byId("sweep").dataset.events}?after=${cursor}`, location.href);
  address.protocol = address.protocol.replace("http", "ws");
  const socket = new WebSocket(address);
  socket.onmessage = ({ data }) => {
    const news = JSON.parse(data);
    cursor = news.cursor;
    for (const event of news.events) handlers[event.type]?.(event);
    for (const group of groups.values()) group.charts.forEach((chart) => chart.draw());
    showState(news);
  };
  socket.onclose = () => {
    byId("activity").textContent = "The connection is lost; trying again.";
    setTimeout(listen, RECONNECT_MS, cursor);
  };
}

listen(0);
