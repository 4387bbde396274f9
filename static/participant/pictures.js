// A block's pictures are fetched whole before it starts, so that no request falls inside a trial.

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

  constructor(token) {
    this.token = token;
  }

  // Holds exactly the pictures of these trials afterwards.
  async load(trials, onProgress) {
    const wanted = new Set(trials.flatMap(picturesOf));
    for (const [number, url] of this.urls) {
      if (!wanted.has(number)) {
        URL.revokeObjectURL(url);
        this.urls.delete(number);
      }
    }
    const missing = [...wanted].filter((number) => !this.urls.has(number));
    let failure;
    const worker = async () => {
      while (missing.length && !failure) {
        const number = missing.shift();
        const url = await this.#fetch(number);
        if (url) this.urls.set(number, url);
        else failure = new PictureFailure(number);
        onProgress(this.urls.size, wanted.size);
      }
    };
    onProgress(this.urls.size, wanted.size);
    await Promise.all(Array.from({ length: AT_ONCE }, worker));
    if (failure) throw failure;
  }

  async #fetch(number) {
    for (let failures = 0; failures < ATTEMPTS; failures++) {
      if (failures) await backOff(failures);
      try {
        const blob = await download(`${API}pictures/${this.token}/${number}`, failures > 0);
        // Unlike an <img>, this refuses a file that is cut short.
        (await createImageBitmap(blob)).close();
        return URL.createObjectURL(blob);
      } catch {
        // Try again.
      }
    }
    return null;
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
