// A block's pictures are fetched whole before it starts, so that no request falls inside a timed trial.

import { API, backOff } from "./server.js";

const AT_ONCE = 6;
const ATTEMPTS = 5;
const STALL_MS = 30_000;

export class PictureFailure extends Error {
  constructor(number) {
    super(`picture ${number}`);
    this.number = number;
  }
}

export const picturesOf = (trial) =>
  [...trial.shown, ...trial.options.map((option) => option.picture), trial.mask].filter((n) => n !== undefined);

export class Pictures {
  urls = new Map();
  #ahead = [];
  #fetchingAhead = null;

  constructor(token) {
    this.token = token;
  }

  // Holds the pictures of these trials afterwards. Until the next call, it goes on to fetch those numbered `later`.
  async load(trials, onProgress, later) {
    this.#ahead = [];
    await this.#fetchingAhead;
    const wanted = new Set(trials.flatMap(picturesOf));
    for (const [number, url] of this.urls) {
      if (!wanted.has(number) && !later.includes(number)) {
        URL.revokeObjectURL(url);
        this.urls.delete(number);
      }
    }
    const missing = [...wanted].filter((number) => !this.urls.has(number));
    let failure;
    let held = wanted.size - missing.length;
    const worker = async () => {
      while (missing.length && !failure) {
        const number = missing.shift();
        if (await this.#fetch(number, ATTEMPTS)) onProgress(++held, wanted.size);
        else failure = new PictureFailure(number);
      }
    };
    onProgress(held, wanted.size);
    await Promise.all(Array.from({ length: AT_ONCE }, worker));
    if (failure) throw failure;
    this.#ahead = [...new Set(later)].filter((number) => !this.urls.has(number));
    this.#fetchingAhead = this.#fetchAhead();
  }

  // One at a time, so that `load` soon has the link again. That also deals with any failure.
  async #fetchAhead() {
    while (this.#ahead.length && (await this.#fetch(this.#ahead.shift(), 1)));
  }

  async #fetch(number, attempts) {
    for (let failures = 0; failures < attempts; failures++) {
      if (failures) await backOff(failures);
      try {
        const blob = await download(`${API}pictures/${this.token}/${number}`, failures > 0);
        // Unlike an <img>, this refuses a file that is cut short.
        (await createImageBitmap(blob)).close();
        this.urls.set(number, URL.createObjectURL(blob));
        return true;
      } catch {
        // Try again.
      }
    }
    return false;
  }
}

// Gives up only when no byte has come for a while, however long the whole takes.
async function download(url, afresh) {
  const control = new AbortController();
  let timer;
  const stillMoving = () => {
    clearTimeout(timer);
    timer = setTimeout(() => control.abort(), STALL_MS);
  };
  try {
    stillMoving();
    const response = await fetch(url, { signal: control.signal, cache: afresh ? "reload" : "default" });
    if (!response.ok) throw new Error(`status ${response.status}`);
    const reader = response.body.getReader();
    const chunks = [];
    for (let part = await reader.read(); !part.done; part = await reader.read()) {
      chunks.push(part.value);
      stillMoving();
    }
    return new Blob(chunks, { type: "image/png" });
  } finally {
    clearTimeout(timer);
  }
}
