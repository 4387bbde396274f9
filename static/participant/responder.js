// Turns key presses, clicks, taps and typing into one answer, timed by the event's own stamp.

// A held key can arrive as rapid up-and-down pairs with no repeat flag, and a double click as two clicks.
const KEY_QUIET_MS = 150;
const POINTER_QUIET_MS = 400;

const lastKeyEvent = new Map();
const freshPresses = new WeakSet();
let press = { time: -Infinity, fresh: false, type: "mouse" };

// These listen for as long as the page lives, since a press may begin in one trial and bounce into the next.
for (const type of ["keydown", "keyup"]) {
  addEventListener(
    type,
    (event) => {
      const quiet = event.timeStamp - (lastKeyEvent.get(event.code) ?? -Infinity) >= KEY_QUIET_MS;
      if (quiet && !event.repeat) freshPresses.add(event);
      lastKeyEvent.set(event.code, event.timeStamp);
    },
    true,
  );
}
addEventListener(
  "pointerdown",
  (event) => {
    const fresh = event.timeStamp - press.time >= POINTER_QUIET_MS;
    press = { time: event.timeStamp, fresh, type: ["touch", "pen"].includes(event.pointerType) ? event.pointerType : "mouse" };
  },
  true,
);

// The character typed, if it is a Latin letter or digit; otherwise the key's place, as with Cyrillic or AZERTY digits.
function keyName(event) {
  if (/^[a-z0-9]$/i.test(event.key)) return event.key.toLowerCase();
  return /^(?:Key|Digit|Numpad)(\w)$/.exec(event.code)?.[1].toLowerCase();
}

export class Responder {
  answer = null;
  anticipations = 0;
  untrusted = false;
  typing = { pastes: 0 };
  #opened = Infinity;
  #listening = new AbortController();

  constructor(view, inputs) {
    this.view = view;
    this.answered = new Promise((resolve) => (this.resolve = resolve));
    if (view.field) {
      this.#listenToField(view.field, view.submit);
      return;
    }
    if (inputs.includes("keyboard")) {
      this.#on(window, "keydown", (event) => {
        const choice = view.choices.find(({ key }) => key === keyName(event));
        if (!choice || event.ctrlKey || event.metaKey || event.altKey) return;
        event.preventDefault();
        this.#offer(event, choice.value, "keyboard", event.timeStamp, freshPresses.has(event));
      });
    }
    for (const { button, value } of inputs.includes("pointer") ? view.choices : []) {
      this.#onClick(button, () => value);
    }
  }

  open(time) {
    this.#opened = time;
  }

  close() {
    this.#listening.abort();
  }

  #on(target, type, handler) {
    target.addEventListener(type, handler, { signal: this.#listening.signal });
  }

  // A click, not a pointerdown, so that scrolling answers nothing. The time is still the pointerdown's.
  #onClick(button, value) {
    this.#on(button, "click", (event) => {
      if (event.detail) this.#offer(event, value(), press.type, press.time, press.fresh);
      else this.#offer(event, value(), "keyboard", event.timeStamp, true);
    });
  }

  #listenToField(field, submit) {
    this.#on(field, "beforeinput", (event) => {
      if (event.timeStamp >= this.#opened) return;
      event.preventDefault();
      this.anticipations++;
    });
    this.#on(field, "input", (event) => {
      this.typing.first ??= event.timeStamp;
      this.typing.last = event.timeStamp;
      this.typing.pastes += /^insertFrom(Paste|Drop)/.test(event.inputType) ? 1 : 0;
      this.untrusted ||= !event.isTrusted;
    });
    this.#on(field, "keydown", (event) => {
      if (event.key !== "Enter" || event.isComposing) return;
      this.#offer(event, this.typed(), "keyboard", event.timeStamp, freshPresses.has(event));
    });
    this.#onClick(submit, () => this.typed());
  }

  // Without NUL and halves of characters, which no database stores.
  typed() {
    return new TextDecoder().decode(new TextEncoder().encode(this.view.field?.value ?? "")).replaceAll("\0", "");
  }

  #offer(event, response, input, time, fresh) {
    if (this.answer) return;
    if (!fresh || time < this.#opened) {
      this.anticipations++;
    } else if (response.trim()) {
      this.untrusted ||= !event.isTrusted;
      this.answer = { response, input, time };
      this.resolve();
    }
  }
}
