// Every request is safe to repeat, so each is repeated until the server has given a real answer.

export const API = "/api/participant/";
const TIMEOUT_MS = 30_000;
const LONGEST_PAUSE_MS = 5000;

export class Refused extends Error {}

// Waits longer after each failure, but not once the network is back.
export function backOff(failures) {
  const pause = Math.min(LONGEST_PAUSE_MS, 250 * 2 ** failures) * (0.5 + Math.random() / 2);
  return new Promise((resolve) => {
    const timer = setTimeout(done, pause);
    addEventListener("online", done);
    function done() {
      clearTimeout(timer);
      removeEventListener("online", done);
      resolve();
    }
  });
}

export async function send(route, token, body, onFailure = () => {}) {
  for (let failures = 0; ; failures++) {
    try {
      const response = await fetch(API + route, {
        method: "POST",
        headers: { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) },
        body: JSON.stringify(body ?? {}),
        credentials: "same-origin",
        signal: AbortSignal.timeout(TIMEOUT_MS),
      });
      // A proxy's error page, or a hotel's login page, is not the server's answer.
      if (response.headers.has("x-fechner") && response.status < 500) {
        return { ok: response.ok, ...(await response.json()) };
      }
    } catch {
      // The network failed; try again below.
    }
    onFailure();
    await backOff(failures);
  }
}
