// A participant's path: ask the server what comes next, do it, and ask again.

import { Blocks } from "./blocks.js";
import { sleep } from "./dom.js";
import { ask, askQuestions, confirmed, paragraph, showEnd, showPage } from "./pages.js";
import { Session } from "./session.js";
import { describeDevice, participantId, say, study } from "./study.js";

const RETRY_ENTRY_MS = 10_000;
// A refused answer's trial is shown again. That must not go on for ever.
const MAX_REJECTIONS = 5;

const session = new Session();

async function takePart() {
  const query = new URLSearchParams(location.search);
  const arrival = { study: study.slug, participant: participantId(), device: describeDevice() };
  for (const name of ["preview", "prolific_token", "admission"]) arrival[name] = query.get(name) || null;
  if (arrival.preview) document.getElementById("banner").textContent = say("preview");
  session.claim(arrival.participant);

  let step = await session.request("enter", arrival);
  if (step.admission) keepAdmission(arrival, step.admission);
  while (!step.token && step.step !== "end") {
    if (step.step === "wait") {
      showPage("wait", say("title"), paragraph(say(step.reason)));
      await sleep(RETRY_ENTRY_MS * (0.5 + Math.random()));
    } else if ((await ask("consent", say("title"), [say("consent")], ["agree", "decline"])) === "agree") {
      arrival.consent = step.version;
    } else {
      arrival.declines = true;
    }
    step = await session.request("enter", arrival);
  }
  await follow(step);
}

// Prolific's token soon expires. Ours takes its place in the address, so that a reload still gets in.
function keepAdmission(arrival, admission) {
  Object.assign(arrival, { admission, prolific_token: null });
  const address = new URL(location.href);
  address.searchParams.delete("prolific_token");
  address.searchParams.set("admission", admission);
  history.replaceState(null, "", address);
}

async function follow(step) {
  for (let blocks; ; ) {
    let leaving;
    if (step.step === "end") {
      await showEnd(step);
      leaving = (await confirmed("withdraw")) && "withdrawn";
    } else if (step.step === "questions") {
      await session.request("questionnaire", { answers: await askQuestions(step.questions) });
    } else {
      blocks = session.rejections < MAX_REJECTIONS && new Blocks(step, session, blocks || undefined);
      leaving = blocks ? await blocks.run() : "technical";
    }
    await session.unlessReplaced();
    if (leaving || !blocks?.hasMore) showPage("saving", say("title"), paragraph(say("saving")));
    if (leaving) await session.request("leave", { reason: leaving });
    step = await session.request("next");
    if (step.step === "end" && document.fullscreenElement) document.exitFullscreen();
  }
}

// The withdrawal link works from any browser, at any later time.
async function withdraw(token) {
  session.token = token;
  if (await confirmed("withdraw")) await session.request("leave", { reason: "withdrawn" });
  await follow(await session.request("next"));
}

addEventListener("hashchange", () => location.reload());
const withdrawalToken = new URLSearchParams(location.hash.slice(1)).get("withdraw");
(withdrawalToken ? withdraw(withdrawalToken) : takePart()).catch((error) => {
  session.report(`The page failed (${error})`);
  showPage("error", say("title"), paragraph(say("error")), paragraph(error.message));
});
