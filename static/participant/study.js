// What the page knows before it asks the server anything.

export const study = JSON.parse(document.getElementById("study").textContent);

export function say(key, values = {}) {
  return study.wording[key].replace(/\{(\w+)\}/g, (placeholder, name) => values[name] ?? placeholder);
}

// The ID lives in the address, so that a reload finds the session even where storage is blocked.
export function participantId() {
  const address = new URL(location.href);
  const given = new Map([...address.searchParams].map(([name, value]) => [name.toLowerCase(), value.trim()]));
  for (const name of [...study.idParameters, "visitor"]) {
    const id = given.get(name.toLowerCase());
    // A placeholder that the recruiter did not fill in would make everybody one person.
    if (id && !/[{}%\x00-\x1f]/.test(id) && id.length <= 200) return id;
  }
  const random = [...crypto.getRandomValues(new Uint8Array(12))].map((byte) => byte.toString(16).padStart(2, "0"));
  address.searchParams.set("visitor", `visitor-${random.join("")}`);
  history.replaceState(null, "", address);
  return address.searchParams.get("visitor");
}

export function describeDevice() {
  const touchOnly = matchMedia("(pointer: coarse)").matches && !matchMedia("(any-pointer: fine)").matches;
  const small = Math.min(screen.width, screen.height) < 600;
  return {
    kind: touchOnly ? (small ? "phone" : "tablet") : "desktop",
    screen_width: Math.round(screen.width),
    screen_height: Math.round(screen.height),
    webdriver: Boolean(navigator.webdriver),
  };
}
