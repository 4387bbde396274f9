// The design's page: a trial and an estimate that follow the form as it is typed.

const TYPING_PAUSE_MS = 250;
const form = document.getElementById("design");
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
let sample = 0;
let latest = 0;

async function preview(pause = 0) {
  const ours = ++latest;
  await sleep(pause);
  if (ours !== latest) return;
  const body = new FormData(form);
  body.delete("trial_list");
  body.set("sample", sample);
  const reply = await fetch(form.dataset.preview, { method: "POST", body, redirect: "manual" }).catch(() => null);
  const html = reply?.ok ? await reply.text() : "The preview could not be loaded.";
  if (ours === latest) document.getElementById("sample").innerHTML = html; // escaped by the server
}

// Only to give an idea. Participants' pages count frames.
async function play() {
  const screen = document.getElementById("screen");
  if (!screen) return;
  const { fixation, exposure, mask } = screen.dataset;
  const brief = [["stimulus", exposure], ["mask", mask], ["blank", 1200]];
  for (const [phase, ms] of [["fixation", fixation], ...(Number(exposure) ? brief : [])]) {
    screen.dataset.phase = phase;
    await sleep(Number(ms));
  }
  screen.dataset.phase = "stimulus";
}

form.addEventListener("input", () => preview(TYPING_PAUSE_MS));
document.getElementById("play").onclick = play;
document.getElementById("another").onclick = () => {
  sample++;
  preview();
};
preview();
