// Answers wait here, and in localStorage, until the server says that it has committed them.

import { send } from "./server.js";
import { storage } from "./storage.js";

const ANSWERS_PER_REQUEST = 20;

export class Outbox {
  #waiting = [];
  #sending = null;

  // Answers left by any earlier page of this site go out too, each with its own token.
  constructor({ onBacklog, onRejected }) {
    this.onBacklog = onBacklog;
    this.onRejected = onRejected;
    for (const key of storage.keys("answer:").sort()) {
      const entry = storage.get(key);
      if (entry) this.#waiting.push({ key, ...entry, settle() {} });
    }
    this.#start();
    addEventListener("beforeunload", (event) => {
      if (this.#waiting.some((entry) => !storage.get(entry.key))) event.preventDefault();
    });
  }

  // Resolves, once the answer is stored, to its score if the study gives feedback.
  add(token, answer) {
    const key = `answer:${token}:${answer.trial}`;
    storage.set(key, { token, answer });
    return new Promise((settle) => {
      this.#waiting.push({ key, token, answer, settle });
      this.#start();
    });
  }

  async emptied() {
    while (this.#sending) await this.#sending;
  }

  #start() {
    this.#sending ??= this.#drain().finally(() => {
      this.#sending = null;
      if (this.#waiting.length) this.#start();
    });
  }

  async #drain() {
    while (this.#waiting.length) {
      const { token } = this.#waiting[0];
      await this.#deliver(token, this.#waiting.filter((entry) => entry.token === token).slice(0, ANSWERS_PER_REQUEST));
    }
    this.onBacklog(0);
  }

  async #deliver(token, batch) {
    const answers = batch.map((entry) => entry.answer);
    const reply = await send("answers", token, answers, () => this.onBacklog(this.#waiting.length));
    if (!reply.stored && batch.length > 1) {
      // The request as a whole was refused. One at a time, the sound answers get through.
      for (const entry of batch) await this.#deliver(token, [entry]);
      return;
    }
    for (const entry of batch) {
      const { trial } = entry.answer;
      if (!reply.stored?.includes(trial)) {
        this.onRejected(token, reply.rejected?.find((rejection) => rejection.trial === trial) ?? reply);
      }
      storage.remove(entry.key);
      entry.settle(reply.feedback?.[trial]);
    }
    this.#waiting = this.#waiting.filter((entry) => !batch.includes(entry));
  }
}
