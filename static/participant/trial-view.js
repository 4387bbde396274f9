// One trial's elements. All are laid out and decoded beforehand; a phase only changes what is visible.

import { element } from "./dom.js";

const MAX_TEXT_LENGTH = 2000;

export class TrialView {
  images = [];

  constructor(trial, { urls, settings, words, sizePx }) {
    const picture = (number) => {
      const image = element("img", { src: urls.get(number), alt: "", className: "stimulus", decoding: "sync", draggable: false });
      this.images.push(image);
      const mask = trial.mask !== undefined && element("img", { src: urls.get(trial.mask), alt: "", className: "mask", decoding: "sync" });
      return element("span", { className: "frame" }, image, mask);
    };
    const shown = trial.shown.map(picture);
    this.choices = trial.options.map((option) => {
      const key = settings.inputs.includes("keyboard") && element("kbd", {}, option.key.toUpperCase());
      const face = option.label ?? picture(option.picture);
      const button = element("button", { type: "button", className: "choice", value: option.value }, face, key);
      return { ...option, button };
    });
    const pictured = this.choices.filter((choice) => choice.label === undefined).map((choice) => choice.button);
    const labelled = this.choices.filter((choice) => choice.label !== undefined).map((choice) => choice.button);
    if (!trial.options.length) {
      this.field = element("input", { type: "text", maxLength: MAX_TEXT_LENGTH, autocomplete: "off", spellcheck: false, dir: "auto" });
      this.field.setAttribute("autocapitalize", "off");
      this.field.setAttribute("autocorrect", "off");
      this.field.setAttribute("aria-label", words.prompt);
      this.submit = element("button", { type: "button", className: "primary" }, words.submit);
    }

    const message = trial.message && element("span", { className: "frame" }, element("span", { className: "stimulus message" }, trial.message));
    const rows = [message ? [message] : shown, pictured].filter((row) => row.length);
    this.feedback = element("p", { className: "feedback", role: "status" });
    this.root = element(
      "div",
      { className: this.field ? "trial typed" : "trial" },
      element("p", { className: "prompt" }, words.prompt),
      element(
        "div",
        { className: "pictures", dir: "ltr" },
        ...rows.map((row) => element("div", { className: "row" }, ...row)),
        element("span", { className: "fixation" }),
      ),
      element("div", { className: "answers", dir: "ltr" }, ...labelled, this.field, this.submit),
      this.feedback,
    );
    this.root.dataset.trial = trial.id;
    const longest = Math.max(...rows.map((row) => row.length));
    this.root.style.setProperty("--wanted", `${sizePx}px`);
    this.root.style.setProperty("--columns", longest);
    this.root.style.setProperty("--rows", rows.length);
    // On a narrow screen, long rows wrap after three.
    this.root.style.setProperty("--narrow-columns", Math.min(3, longest));
    this.root.style.setProperty("--narrow-rows", rows.reduce((sum, row) => sum + Math.ceil(row.length / 3), 0));
    this.phase = "gap";
  }

  set phase(name) {
    this.root.dataset.phase = name;
  }

  decode() {
    return Promise.all([...this.root.querySelectorAll("img")].map((image) => image.decode()));
  }

  // The longer side of the first picture, in CSS pixels.
  drawnPx() {
    const [image] = this.images;
    if (!image) return null;
    const box = image.getBoundingClientRect();
    const scale = Math.min(box.width / image.naturalWidth, box.height / image.naturalHeight);
    return scale * Math.max(image.naturalWidth, image.naturalHeight) || null;
  }
}
