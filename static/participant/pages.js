// The untimed pages: consent, questions, instructions, breaks and the end.

import { element } from "./dom.js";
import { say } from "./study.js";

// The second half of a double click must not act on the page that the first half brought up.
const SETTLE_MS = 400;
const CARD_WIDTH_MM = 85.6;

const main = document.getElementById("page");
const stage = document.getElementById("stage");
const notice = document.getElementById("notice");

export const paragraph = (text) => text && element("p", {}, text);

export function showPage(name, title, ...content) {
  const heading = element("h1", { tabIndex: -1 }, title);
  main.replaceChildren(heading, ...content.filter(Boolean));
  main.dataset.page = name;
  main.hidden = false;
  stage.hidden = true;
  heading.focus({ preventScroll: true });
  scrollTo(0, 0);
}

export function showStage() {
  main.replaceChildren();
  delete main.dataset.page;
  main.hidden = true;
  stage.hidden = false;
  return stage;
}

export function showNotice(text) {
  notice.textContent = text;
}

// Buttons for a page, named by their wording. `chosen` resolves to the name of the one that is pressed.
export function buttons(names, { quiet = [], accept = () => true } = {}) {
  const row = element("div", { className: "buttons" });
  const shownAt = performance.now();
  const chosen = new Promise((resolve) => {
    for (const name of [...names, ...quiet]) {
      const className = quiet.includes(name) ? "quiet" : name === names[0] ? "primary" : "";
      const button = element("button", { type: "button", name, className, ariaDisabled: "true" }, say(name));
      setTimeout(() => (button.ariaDisabled = "false"), SETTLE_MS);
      button.onclick = (event) => event.timeStamp - shownAt >= SETTLE_MS && accept() && resolve(name);
      row.append(button);
    }
  });
  return { row, chosen };
}

export function ask(name, title, texts, ...options) {
  const { row, chosen } = buttons(...options);
  showPage(name, title, ...texts.map(paragraph), row);
  return chosen;
}

export async function confirmed(action) {
  return (await ask("confirm", say(action), [say(`confirm_${action}`)], ["go_back", "yes"])) === "yes";
}

export async function askQuestions(questions) {
  const form = element("form", { onsubmit: (event) => event.preventDefault() });
  questions.forEach(({ text, choices, required }, number) => {
    const title = required ? text : `${text} (${say("optional")})`;
    const name = `question${number}`;
    const radio = (value) => element("label", {}, element("input", { type: "radio", name, value, required }), value);
    const field = element("input", { type: "text", name, required, maxLength: 2000, pattern: ".*\\S.*" });
    form.append(
      choices.length
        ? element("fieldset", {}, element("legend", {}, title), ...choices.map(radio))
        : element("label", { className: "question" }, title, field),
    );
  });
  const { row, chosen } = buttons(["continue"], { accept: () => form.reportValidity() });
  showPage("questions", say("questions_title"), form, row);
  await chosen;
  const given = new FormData(form);
  return Object.fromEntries(questions.map(({ name }, number) => [name, given.get(`question${number}`) ?? ""]));
}

// Resolves to CSS pixels per millimetre.
export async function calibrate() {
  const card = element("div", { className: "card" });
  const slider = element("input", { type: "range", min: 150, max: 900, value: 324, ariaLabel: say("calibration_title") });
  (slider.oninput = () => card.style.setProperty("--long-side", `${slider.value}px`))();
  const { row, chosen } = buttons(["continue"]);
  showPage("calibration", say("calibration_title"), paragraph(say("calibration")), slider, row, card);
  await chosen;
  return slider.valueAsNumber / CARD_WIDTH_MM;
}

// Resolves if the person asks to withdraw.
export function showEnd({ status, code, url, token }) {
  const codeField = element("input", { type: "text", id: "code", readOnly: true, value: code, dir: "ltr" });
  const copy = element("button", { type: "button" }, say("copy"));
  copy.onclick = async () => {
    codeField.select();
    await (navigator.clipboard?.writeText(code) ?? document.execCommand("copy"));
    copy.textContent = say("copied");
  };
  const canWithdraw = token && status !== "withdrawn";
  const withdrawal = element("a", { href: `${location.pathname}#withdraw=${token}`, className: "quiet" }, say("withdraw"));
  showPage(
    "end",
    say("end_title"),
    paragraph(say(`end_${status}`)),
    element("div", { className: "code" }, element("label", { htmlFor: "code" }, say("code")), codeField, copy),
    url && element("p", {}, element("a", { href: url, className: "primary", rel: "noreferrer" }, say("return"))),
    status === "complete" && paragraph(say("debrief")),
    canWithdraw && element("p", {}, withdrawal),
  );
  main.dataset.status = status;
  return new Promise((resolve) => {
    withdrawal.onclick = (event) => {
      event.preventDefault();
      resolve();
    };
  });
}
