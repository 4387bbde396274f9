// What every page shares: live parts, the theme, and small helps in forms.

import { follow } from "./socket.js";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
let hasTyped = false;

function replace(part, html) {
  const focused = all("a", part).includes(document.activeElement) && document.activeElement.getAttribute("href");
  part.innerHTML = html; // rendered, and so escaped, by the server
  all("a", part).find((link) => link.getAttribute("href") === focused)?.focus();
}

// A page is never taken away from somebody who is filling in a form or browsing it.
function renew(part) {
  if (!hasTyped && !part.dataset.polite) return location.replace(location.pathname + location.search);
  const offer = Object.assign(document.createElement("p"), { id: "newer", className: "callout", role: "status" });
  offer.append("There is news. ", Object.assign(document.createElement("a"), { href: location.href, textContent: "Show it" }));
  if (part.dataset.polite) part.hidden = true;
  if (!document.getElementById("newer")) document.getElementById("offline").after(offer);
}

for (const part of all("[data-live]")) {
  follow(
    () => part.dataset.live,
    ({ html, version }) => {
      if (version !== undefined && version !== part.dataset.version) renew(part);
      else if (html !== undefined) replace(part, html);
    },
  );
}
addEventListener("input", () => (hasTyped = true));

document.getElementById("theme")?.addEventListener("click", () => {
  const root = document.documentElement.dataset;
  const isDark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.theme = isDark ? "light" : "dark";
});

addEventListener("click", async (event) => {
  const { ask, copy } = event.target.dataset ?? {};
  if (ask && !confirm(ask)) event.preventDefault();
  if (copy) {
    const field = document.getElementById(copy);
    field.select();
    await navigator.clipboard?.writeText(field.value);
  }
});

// A form with a choice of kind shows only that kind's fields, and its defaults.
for (const form of all("form[data-kind]")) {
  const choice = form.elements[form.dataset.kind];
  const show = () => {
    for (const input of all("[data-kinds]", form)) {
      input.disabled = input.parentElement.hidden = !input.dataset.kinds.split(" ").includes(choice.value);
    }
    for (const input of all("[data-defaults]", form)) input.placeholder = JSON.parse(input.dataset.defaults)[choice.value] ?? "";
  };
  choice?.addEventListener("change", show);
  if (choice) show();
}

for (const form of all("form[data-drop]")) {
  form.ondragover = (event) => {
    event.preventDefault();
    form.classList.add("dropping");
  };
  form.ondragleave = () => form.classList.remove("dropping");
  form.ondrop = (event) => {
    form.classList.remove("dropping");
    if (event.target.type === "file" && event.target.name !== form.dataset.drop) return;
    event.preventDefault();
    form.elements[form.dataset.drop].files = event.dataTransfer.files;
    form.requestSubmit();
  };
}

// A large upload would otherwise give no sign for minutes.
addEventListener("submit", ({ target: form, submitter }) => {
  if (all("[type=file]", form).some((input) => input.files.length) && submitter) submitter.textContent = "Uploading…";
  else if (form.dataset.drop) form.querySelector("button").textContent = "Uploading…";
});
