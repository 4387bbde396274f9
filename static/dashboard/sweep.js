// A sweep's page, drawn from its events as they arrive.

import { Curves } from "./curves.js";
import { EvaluationTable } from "./evaluations.js";
import { Pace } from "./pace.js";
import { follow } from "./socket.js";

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

const byId = (id) => document.getElementById(id);
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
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

    const heading = (textContent, scope) => element("th", { textContent, scope });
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
    const href = `runs/${[run.dataset, run.model, run.arm, run.seed].map(encodeURIComponent).join("/")}/`;
    this.panel.querySelector("caption").textContent = caption;
    this.scores.set(runKey(run), metrics[metric]);
    this.cells.get(runKey(run)).replaceChildren(element("a", { href, textContent: written(metrics[metric]) }));
    const all = this.seeds.map((seed) => this.scores.get(runKey({ ...run, seed })));
    if (all.includes(undefined)) return;
    this.cells.get(runKey({ ...run, seed: "mean" })).textContent = written(all.reduce((sum, score) => sum + score) / all.length);
  }
}

const groups = new Map();
const evaluations = new Map();
const measured = new Set();
const pace = new Pace();
let activity = "Starting the trainer.";

const handlers = {
  planned({ runs, device, measurements = 0 }) {
    for (const key of unique(runs.map(groupKey))) {
      if (!groups.has(key)) groups.set(key, new Group(runs.filter((run) => groupKey(run) === key)));
    }
    byId("progress").max = runs.length + measurements;
    byId("device").textContent = `, on ${device}`;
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

function showState({ status, error, hold_up: holdUp, verdicts }) {
  const badge = byId("status");
  badge.textContent = badge.dataset.status = status;
  byId("error").textContent = error;
  for (const part of document.querySelectorAll("[data-when]")) part.hidden = !part.dataset.when.split(" ").includes(status);
  const isMoving = status === "running" && !holdUp;
  byId("activity").textContent = isMoving ? activity : holdUp;
  byId("time-left").textContent = isMoving ? pace.timeLeft() : "";
  byId("progress").value = [...groups.values()].reduce((sum, group) => sum + group.scores.size, measured.size);
  const said = ([title, text]) => `${byId("sweep").dataset.simulated}${verdicts.length > 1 ? `${title}. ` : ""}${text}`;
  byId("verdicts").replaceChildren(...verdicts.map((verdict) => element("p", { className: "callout verdict", textContent: said(verdict) })));
}

let cursor = 0;
follow(
  () => `sweep/${byId("sweep").dataset.key}?after=${cursor}`,
  (news) => {
    if (news.status) {
      for (const group of groups.values()) group.charts.forEach((chart) => chart.draw());
      return showState(news);
    }
    cursor = news.cursor;
    for (const event of news.events) {
      handlers[event.type]?.(event);
      pace.note(event);
    }
  },
);
