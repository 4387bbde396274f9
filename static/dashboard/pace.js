// The time that a sweep's training has left, from how quickly this attempt has gone.

const key = (run) => JSON.stringify(run);

export class Pace {
  #done = new Map();
  #runs = 0;

  note(event) {
    if (event.type === "planned") [this.#runs, this.start] = [event.runs.length, null];
    if (event.type === "finished") this.#done.set(key(event.run), 1);
    if (event.type !== "point" || event.run.arm === "shared") return;
    this.#done.set(key(event.run), Math.max(this.#done.get(key(event.run)) ?? 0, event.step / event.steps));
    // Loading, and points that a resumed run only repeats, say nothing about the pace.
    if (!this.start || event.at - this.start.first < 0.5) this.start = { first: this.start?.first ?? event.at, at: event.at, done: this.#total() };
    this.at = event.at;
  }

  #total() {
    let total = 0;
    for (const share of this.#done.values()) total += share;
    return total;
  }

  timeLeft() {
    const done = this.#total();
    if (!this.start || this.at - this.start.at < 2 || done <= this.start.done || done >= this.#runs) return "";
    const minutes = ((this.#runs - done) * (this.at - this.start.at)) / (done - this.start.done) / 60;
    if (minutes < 1) return "Under a minute of training is left.";
    return `About ${minutes < 90 ? `${Math.round(minutes)} min` : `${Math.round(minutes / 60)} h`} of training left.`;
  }
}
