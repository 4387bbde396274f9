// localStorage, for a browser that may forbid it or have no room. Callers keep their own copy in memory.

const PREFIX = "fechner:";

function attempt(action, fallback = null) {
  try {
    return action();
  } catch {
    return fallback;
  }
}

export const storage = {
  get: (key) => attempt(() => JSON.parse(localStorage.getItem(PREFIX + key))),
  set: (key, value) => attempt(() => localStorage.setItem(PREFIX + key, JSON.stringify(value))),
  remove: (key) => attempt(() => localStorage.removeItem(PREFIX + key)),
  keys: (start) =>
    attempt(() => Object.keys(localStorage), [])
      .filter((key) => key.startsWith(PREFIX + start))
      .map((key) => key.slice(PREFIX.length)),
};
