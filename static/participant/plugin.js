// The jsPsych plugin that presents every timed trial, locked to the screen's frames.

import { sleep, untilVisible } from "./dom.js";
import { FrameCounter, nextFrame, watchPresentation } from "./frames.js";
import { Responder } from "./responder.js";
import { TrialView } from "./trial-view.js";

const { ParameterType } = jsPsychModule;
const FEEDBACK_MS = { good: 600, bad: 1400 };

const hundredths = (value) => (value == null ? null : Math.round(value * 100) / 100);

export class FrameLockedPlugin {
  static info = {
    name: "frame-locked",
    version: "1.0.0",
    parameters: {
      /** The server's description of the trial: its id, pictures and options. */
      screen: { type: ParameterType.OBJECT },
      /** Resolves, just before the trial, to the pictures, settings, words, size and frame time. */
      prepare: { type: ParameterType.FUNCTION },
      /** Called as the stimulus appears. */
      on_onset: { type: ParameterType.FUNCTION, default: () => {} },
      /** Gets the answer as soon as there is one, and may resolve to feedback: { text, good }. */
      on_answer: { type: ParameterType.FUNCTION, default: () => {} },
    },
    data: {
      trial: { type: ParameterType.INT },
      /** The chosen option's value, or the typed text. */
      response: { type: ParameterType.STRING },
      /** From onset to the response's event; null if the deadline came first. */
      rt_ms: { type: ParameterType.FLOAT },
      /** The trial's circumstances; see docs/datasets.md. */
      evidence: { type: ParameterType.OBJECT },
    },
  };

  async trial(display, parameters, onLoad) {
    const context = await parameters.prepare();
    const view = new TrialView(parameters.screen, context);
    const responder = new Responder(view, context.settings.inputs);
    display.replaceChildren(view.root);
    await view.decode();
    onLoad?.();

    const answer = await new Presentation(view, responder, context, parameters).run();
    const feedback = await parameters.on_answer(answer);
    if (feedback) {
      if (!context.settings.exposure_ms) view.phase = "feedback"; // a brief picture is never shown again
      view.feedback.textContent = feedback.text;
      view.feedback.dataset.good = feedback.good;
      await sleep(FEEDBACK_MS[feedback.good ? "good" : "bad"]);
    }
    return answer;
  }
}

class Presentation {
  evidence = { hidden: false, focused: true };

  constructor(view, responder, context, parameters) {
    Object.assign(this, { view, responder, context, parameters, settings: context.settings });
  }

  async run() {
    const { view, responder, settings } = this;
    const presentation = watchPresentation(view.images[0]);
    view.field?.focus();
    const frames = await this.#fixate();

    view.phase = "stimulus";
    const drawn = performance.now();
    responder.open(drawn);
    const stopWatching = this.#watchAttention();
    // After the frame, which must not wait for storage or layout.
    const size = sleep(0).then(() => {
      this.parameters.on_onset();
      return { pixel_ratio: hundredths(devicePixelRatio), drawn_px: hundredths(view.drawnPx()) };
    });
    const exposure = this.#expose(frames);
    await (settings.deadline_ms ? Promise.race([responder.answered, sleep(settings.deadline_ms)]) : responder.answered);

    responder.close();
    stopWatching();
    this.ended = performance.now();
    view.phase = "answered";
    const presented = await presentation();
    const timely = presented >= drawn && presented <= (responder.answer?.time ?? Infinity);
    const onset = timely ? presented : drawn;
    const since = (time) => (time == null ? null : hundredths(Math.max(0, time - onset)));
    return {
      trial: this.parameters.screen.id,
      response: responder.answer?.response ?? responder.typed(),
      rt_ms: since(responder.answer?.time),
      evidence: {
        ...this.evidence,
        ...exposure(),
        input: responder.answer?.input ?? null,
        timed_out: !responder.answer,
        anticipations: responder.anticipations,
        onset_source: timely ? "presentation" : "frame",
        frame_ms: hundredths(frames.frameMs),
        dropped_frames: frames.dropped,
        fullscreen: Boolean(document.fullscreenElement),
        untrusted: responder.untrusted,
        ...(await size),
        px_per_mm: hundredths(this.context.pxPerMm),
        first_key_ms: since(responder.typing.first),
        last_key_ms: since(responder.typing.last),
        pastes: responder.typing.pastes,
      },
    };
  }

  // Returns inside the frame in which the stimulus is due. If the page was hidden meanwhile, starts again.
  async #fixate() {
    const { view, settings } = this;
    for (;;) {
      let wasHidden = false;
      const note = () => (wasHidden = true);
      view.phase = "gap";
      await untilVisible();
      document.addEventListener("visibilitychange", note);
      const frames = new FrameCounter(this.context.frameMs, await nextFrame());
      const gap = frames.framesIn(settings.gap_ms);
      while (frames.elapsed < gap) await frames.tick();
      view.phase = "fixation";
      while (frames.elapsed < gap + frames.framesIn(settings.fixation_ms)) await frames.tick();
      document.removeEventListener("visibilitychange", note);
      if (!wasHidden) return new FrameCounter(frames.frameMs, frames.now);
    }
  }

  // Runs exposure and mask. The returned function tells what was achieved, once the trial has ended.
  #expose(frames) {
    const { view, settings } = this;
    const limited = settings.exposure_ms && view.images.length;
    const phases = limited ? [[settings.exposure_ms, "mask"], [settings.mask_ms, "blank"]] : [[Infinity]];
    const changes = [frames.start];
    (async () => {
      for (const [ms, next] of phases) {
        const due = frames.elapsed + frames.framesIn(ms);
        while (frames.elapsed < due && !this.ended) await frames.tick();
        if (this.ended) return;
        view.phase = next;
        changes.push(frames.now);
      }
    })();
    return () => {
      const [shown, masked = this.ended, blanked = this.ended] = changes;
      const exposureMs = Math.max(0, masked - shown);
      return {
        exposure_ms: hundredths(exposureMs),
        exposure_frames: Math.round(exposureMs / frames.frameMs),
        mask_ms: limited && settings.mask_ms ? hundredths(Math.max(0, blanked - masked)) : null,
      };
    };
  }

  #watchAttention() {
    const watching = new AbortController();
    const { signal } = watching;
    this.evidence.focused = document.hasFocus();
    document.addEventListener("visibilitychange", () => (this.evidence.hidden = true), { signal });
    addEventListener("blur", () => (this.evidence.focused = false), { signal });
    return () => watching.abort();
  }
}
