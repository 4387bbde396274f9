// A sweep's page, drawn from its events as they arrive.

import { Curves } from "./curves.js";
import { EvaluationTable } from "./evaluations.js";

const CURVES = {
  train_loss: "Training loss",
  val_loss: "Validation loss",
  val_top1: "Validation top-1",
  val_cer: "Validation CER",
  val_triplet_accuracy: "Validation triplet accuracy",
};
const percent = (score) => `${(100 * score).toFixed(1)}%`;
const SCORES = {
  top1: ["Top-1 accuracy on the test split", percent],
  cer: ["Character error rate on the test split; lower is better", percent],
  triplet_accuracy: ["Answers matched on test triplets", percent],
  next_frame_mse: ["Squared error of the foreseen frame on the test split", (score) => score.toPrecision(3)],
};
// The first seven are Okabe and Ito's colours, which stay distinct under colour blindness.
const COLOURS = ["#7b8494", "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7a4fc4", "#8c6d31", "#b5bd22", "#17becf", "#e6476b", "#2f4b1e"];
const RECONNECT_MS = 1000;

const byId = (id) => document.getElementById(id);
const groupKey = (run) => `${run.dataset}/${run.model}`;
const runKey = (run) => `${run.arm}/${run.seed}`;
const unique = (values) => [...new Set(values)];

// The runs of one model on one dataset.
class Group {
  scores = new Map();
  cells = new Map();
  charts = new Map();

  constructor(runs) {
    const [{ dataset, model }] = runs;
    const panel = (this.panel = byId("group").content.firstElementChild.cloneNode(true));
    const role = runs[0].arm === "shared" ? ", pre-training on frames" : `, transferred to ${dataset}`;
    panel.querySelector("h2").textContent = dataset === "source" ? model : model + role;
    byId("groups").append(panel);
    this.arms = unique(runs.map((run) => run.arm));
    this.seeds = unique(runs.map((run) => run.seed));
    const colour = (arm) => COLOURS[this.arms.indexOf(arm) % COLOURS.length];
    this.colours = new Map(runs.map((run) => [runKey(run), colour(run.arm)]));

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

  // Charts appear with their first point, since only then is it known what this model reports.
  chart(metric) {
    if (metric in CURVES && !this.charts.has(metric)) {
      this.charts.set(metric, new Curves(this.panel.querySelector(".charts"), metric, CURVES[metric], this.colours));
    }
    return this.charts.get(metric);
  }

  finish(run, metrics) {
    const metric = Object.keys(SCORES).find((name) => name in metrics);
    const [caption, written] = SCORES[metric];
    const show = (seed, score) => (this.cells.get(runKey({ ...run, seed })).textContent = written(score));
    this.panel.querySelector("caption").textContent = caption;
    this.scores.set(runKey(run), metrics[metric]);
    show(run.seed, metrics[metric]);
    const all = this.seeds.map((seed) => this.scores.get(runKey({ ...run, seed })));
    if (!all.includes(undefined)) show("mean", all.reduce((sum, score) => sum + score) / all.length);
  }
}

const groups = new Map();
const evaluations = new Map();
const measured = new Set();
let activity = "Starting the trainer.";

function pluginLink({ dataset, model, arm, seed }, place) {
  const item = document.createElement("li");
  const textContent = `${model}, ${arm}, seed ${seed}${dataset === "source" ? "" : `, on ${dataset}`}`;
  item.append(Object.assign(document.createElement("a"), { textContent, href: `${byId("plugins").dataset.address}${place}.zip` }));
  return item;
}

const handlers = {
  planned({ runs, device, measurements = 0 }) {
    for (const key of unique(runs.map(groupKey))) {
      if (!groups.has(key)) groups.set(key, new Group(runs.filter((run) => groupKey(run) === key)));
    }
    byId("progress").max = runs.length + measurements;
    byId("plugins")?.replaceChildren(...runs.map(pluginLink));
    byId("device").textContent = ` (${device})`;
  },
  activity({ text, done, total }) {
    activity = total > 1 ? `${text}: ${done} of ${total}.` : `${text}.`;
  },
  notice({ text }) {
    Object.assign(byId("notice"), { textContent: text, hidden: false });
  },
  started({ run }) {
    for (const chart of groups.get(groupKey(run)).charts.values()) chart.clear(runKey(run));
  },
  point({ run, step, steps, epoch, values }) {
    const group = groups.get(groupKey(run));
    for (const [metric, value] of Object.entries(values)) group.chart(metric)?.add(runKey(run), epoch, value);
    activity = `Training ${run.arm}, seed ${run.seed}: step ${step} of ${steps}.`;
  },
  finished({ run, metrics }) {
    groups.get(groupKey(run)).finish(run, metrics);
  },
  evaluated({ run, kind, metrics }) {
    const key = `${run.dataset}/${kind}`;
    if (!evaluations.has(key)) evaluations.set(key, new EvaluationTable(byId("groups"), run.dataset, kind));
    evaluations.get(key).add(run, metrics);
    measured.add(`${key}/${run.model}/${runKey(run)}`);
  },
};

function showState({ status, error }) {
  const badge = byId("status");
  badge.textContent = badge.dataset.status = status;
  byId("error").textContent = error;
  for (const part of document.querySelectorAll("[data-when]")) part.hidden = !part.dataset.when.split(" ").includes(status);
  byId("activity").textContent = { queued: "Waiting for a worker; each trains one sweep at a time.", running: activity }[status] ?? "";
  byId("progress").value = [...groups.values()].reduce((sum, group) => sum + group.scores.size, measured.size);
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
