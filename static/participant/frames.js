// The screen's own clock.

import { untilVisible } from "./dom.js";

const FRAMES_TO_MEASURE = 24;
const PRESENTATION_WAIT_MS = 150;

// The caller goes on inside the frame's callback, so what it changes is drawn in this very frame.
export const nextFrame = () => new Promise((resolve) => requestAnimationFrame(resolve));

export async function measureFrameMs() {
  await untilVisible();
  const times = [];
  while (times.length <= FRAMES_TO_MEASURE) times.push(await nextFrame());
  const gaps = times.slice(1).map((time, index) => time - times[index]);
  const median = [...gaps].sort((a, b) => a - b)[FRAMES_TO_MEASURE / 2];
  // The mean undoes a coarse clock; the median keeps dropped frames out of it.
  const regular = gaps.filter((gap) => Math.abs(gap - median) <= 0.3 * median);
  return Math.max(1, regular.reduce((sum, gap) => sum + gap) / regular.length);
}

// Counts frames by their time stamps, so that a dropped frame does not lengthen what is shown.
export class FrameCounter {
  dropped = 0;

  constructor(frameMs, start) {
    this.frameMs = frameMs;
    this.start = this.now = start;
  }

  framesIn(ms) {
    return ms ? Math.max(1, Math.round(ms / this.frameMs)) : 0;
  }

  get elapsed() {
    return Math.round((this.now - this.start) / this.frameMs);
  }

  async tick() {
    const now = await nextFrame();
    this.dropped += Math.max(0, Math.round((now - this.now) / this.frameMs) - 1);
    this.now = now;
  }
}

// Learns when an image reached the screen, in browsers that tell (Element Timing).
export function watchPresentation(image) {
  if (!image || !PerformanceObserver.supportedEntryTypes?.includes("element")) return async () => null;
  image.setAttribute("elementtiming", "onset");
  let observer;
  const presented = new Promise((resolve) => {
    observer = new PerformanceObserver((list) => {
      const entry = list.getEntries().find((candidate) => candidate.element === image);
      if (entry) resolve(entry.renderTime);
    });
    observer.observe({ type: "element" });
  });
  return async () => {
    const late = new Promise((resolve) => setTimeout(resolve, PRESENTATION_WAIT_MS, null));
    const time = await Promise.race([presented, late]);
    observer.disconnect();
    return time;
  };
}
