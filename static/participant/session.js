// This page's line to the server, for one participant.

import { forever } from "./dom.js";
import { Outbox } from "./outbox.js";
import { paragraph, showNotice, showPage } from "./pages.js";
import { Refused, send } from "./server.js";
import { say, study } from "./study.js";

export class Session {
  token = null;
  rejections = 0;
  #replaced = false;

  constructor() {
    this.outbox = new Outbox({
      onBacklog: (count) => showNotice(count ? say("backlog", { count }) : ""),
      onRejected: (token, { status, error }) => {
        if (token !== this.token) return;
        if (status === 409) this.#replace();
        else if (status === 410) location.reload();
        else {
          this.rejections++;
          this.report(`An answer was refused (${error})`);
        }
      },
    });
  }

  // Only the newest tab of a participant goes on.
  claim(participant) {
    const tabs = new BroadcastChannel(`${study.slug} ${participant}`);
    tabs.onmessage = () => this.#replace();
    tabs.postMessage("opened");
  }

  #replace() {
    this.#replaced = true;
    showPage("replaced", say("title"), paragraph(say("other_tab")));
    document.getElementById("stage").replaceChildren();
  }

  async unlessReplaced() {
    if (this.#replaced) await forever();
  }

  save(answer) {
    return this.#replaced ? forever() : this.outbox.add(this.token, answer);
  }

  // The server decides what comes next from what it holds, so all answers go first.
  async request(route, body) {
    await this.outbox.emptied();
    await this.unlessReplaced();
    const reply = await send(route, this.token, body, () => showNotice(say("offline")));
    showNotice("");
    if (!reply.ok) throw new Refused(reply.error);
    this.token = reply.token ?? this.token;
    Object.assign(study.wording, reply.wording);
    await this.unlessReplaced();
    return reply;
  }

  report(text, picture) {
    if (this.token) send("problem", this.token, { text: text.slice(0, 500), picture });
  }
}
