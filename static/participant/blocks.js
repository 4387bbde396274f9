// Practice or the main trials: block by block, with a page before each while its pictures load.

import { element, sleep } from "./dom.js";
import { measureFrameMs } from "./frames.js";
import { ask, buttons, calibrate, confirmed, paragraph, showPage, showStage } from "./pages.js";
import { PictureFailure, Pictures, picturesOf } from "./pictures.js";
import { FrameLockedPlugin } from "./plugin.js";
import { storage } from "./storage.js";
import { say, study } from "./study.js";

const FEEDBACK_WAIT_MS = 1500;
const LEAVING = { quit: "quit", withdraw: "withdrawn" };

let calibration = null;

export class Blocks {
  // A staircase's trials come a few at a time. `before` has shown those that this page got last.
  constructor(step, session, before) {
    this.step = step;
    this.settings = step.settings;
    this.session = session;
    this.isPractice = step.step === "practice";
    this.goesOn = before?.hasMore && before.step.done + before.step.trials.length === step.done;
    this.hasMore = step.done + step.trials.length < step.total;
    this.pictures = before?.pictures ?? new Pictures(step.pictures);
    this.frameMs = before?.frameMs;
    this.shownKey = `shown:${step.token.split(".")[0]}`; // without its signature, since the note stays
    // The first trial may have been seen before a reload. Without a note of what was shown, assume so.
    const lastShown = storage.get(this.shownKey);
    const [{ id }] = step.trials;
    const wasSeen = lastShown === null ? step.resumed : lastShown >= id || (step.resumed && lastShown < id - 1);
    this.interrupted = wasSeen && !this.goesOn ? id : null;
  }

  // Resolves to a reason for leaving, or to nothing once all trials are answered.
  async run() {
    const { trials, done } = this.step;
    const size = this.settings.block_size;
    const atOnce = this.isPractice ? 1 : size;
    for (let start = 0; start < trials.length; ) {
      const end = start + Math.min(atOnce, size - ((done + start) % size));
      const block = trials.slice(start, end);
      const isMidBlock = (this.goesOn || start > 0) && (done + start) % size > 0;
      if (!(isMidBlock && (await this.#loadsQuietly(block)))) {
        const leaving = await this.#beforeBlock(block, start);
        if (leaving) return leaving;
        this.frameMs = null;
      }
      await this.#present(block);
      start = end;
    }
  }

  // Practice is not timed. It starts with one trial's pictures, and the rest and the first block's come meanwhile.
  #load(block, onProgress) {
    const { trials, upcoming } = this.step;
    const later = this.isPractice ? [...trials.slice(trials.indexOf(block[0])).flatMap(picturesOf), ...upcoming] : [];
    return this.pictures.load(block, onProgress, later);
  }

  #loadsQuietly(block) {
    return this.#load(block, () => {}).then(() => true, () => false);
  }

  async #beforeBlock(block, start) {
    for (;;) {
      const progress = element("p", { className: "progress", role: "status" });
      const loading = this.#load(block, (done, total) => {
        progress.textContent = done < total ? say("loading", { done, total }) : "";
      });
      loading.catch(() => {}); // awaited below
      let choice;
      while ((choice = await this.#introduce(start, progress)) !== "continue") {
        if (await confirmed(choice)) return LEAVING[choice];
      }
      if (this.settings.fullscreen && !document.fullscreenElement) {
        // The study goes on if the browser or the person says no.
        await document.documentElement.requestFullscreen?.().catch(() => {});
      }
      try {
        showPage("loading", say("title"), progress);
        return await loading;
      } catch (failure) {
        if (!(failure instanceof PictureFailure)) throw failure;
        this.session.report("A picture did not load", failure.number);
        const choice = await ask("failure", say("title"), [say("loading_failed")], ["try_again"], { quiet: ["quit"] });
        if (choice === "quit" && (await confirmed("quit"))) return "technical";
      }
    }
  }

  #introduce(start, progress) {
    const { step, total, again, instruct } = this.step;
    const done = this.step.done + start;
    const { row, chosen } = buttons(["continue"], { quiet: Object.keys(LEAVING) });
    const means = this.settings.inputs.map((input) => say(`with_${input}`));
    const instructions = [say("instructions"), [say("how_to_answer"), ...means].join(" ").trim()];
    const isBreak = start > 0 || this.goesOn;
    const [name, texts] = isBreak
      ? ["break", [say("break", { done, total })]]
      : [step, [again && say("practice_again"), ...(instruct || again ? instructions : []), say(step, { count: total - done })]];
    const title = !isBreak && (instruct || again) ? "instructions_title" : `${name}_title`;
    showPage(name, say(title), ...texts.map(paragraph), row, progress);
    return chosen;
  }

  async #present(block) {
    const stage = showStage();
    stage.replaceChildren();
    this.frameMs ??= await measureFrameMs();
    const jsPsych = initJsPsych({ display_element: stage, use_webaudio: false });
    await jsPsych.run(
      block.map((screen) => ({
        type: FrameLockedPlugin,
        screen,
        prepare: () => this.#prepare(),
        on_onset: () => storage.set(this.shownKey, screen.id),
        on_answer: (answer) => this.#save(screen, answer),
      })),
    );
  }

  async #prepare() {
    const { settings } = this;
    await this.session.unlessReplaced();
    // Zooming, or moving to another screen, changes the size of a pixel.
    if (settings.calibrate && calibration?.pixelRatio !== devicePixelRatio) {
      calibration = { pxPerMm: await calibrate(), pixelRatio: devicePixelRatio };
      showStage();
    }
    const pxPerMm = calibration?.pxPerMm;
    const sizePx = settings.stimulus_mm ? settings.stimulus_mm * pxPerMm : settings.stimulus_px;
    return { urls: this.pictures.urls, settings, words: study.wording, frameMs: this.frameMs, pxPerMm, sizePx };
  }

  async #save(screen, answer) {
    answer.evidence.interrupted = screen.id === this.interrupted;
    const stored = this.session.save(answer);
    if (answer.evidence.timed_out) return { text: say("too_slow"), good: false };
    if (screen.answer !== undefined) {
      if (answer.response.trim() === screen.answer) return { text: say("correct"), good: true };
      const right = screen.options.find((option) => option.value === screen.answer)?.label ?? screen.answer;
      return { text: `${say("incorrect")}. ${say("right_answer", { answer: right })}`, good: false };
    }
    if (!this.settings.feedback) return null;
    // Only the server knows the right answer. Without a connection there is no feedback.
    const score = await Promise.race([stored, sleep(FEEDBACK_WAIT_MS)]);
    return score == null ? null : { text: say(score === 1 ? "correct" : "incorrect"), good: score === 1 };
  }
}
