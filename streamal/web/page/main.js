// Starts the page, keeps it in touch with the service, and shows the view that is due.

import { showAccount, showSignIn } from "./account-view.js";
import { call, Refusal } from "./api.js";
import { Desk } from "./desk.js";
import { byId } from "./dom.js";
import { counted, whole } from "./format.js";
import { drawHistory } from "./history-view.js";
import { ItemView } from "./item-view.js";
import { listenForKeys } from "./keys.js";
import { drawProgress } from "./progress-view.js";

const POLL_MS = 2000;

let desk, itemView, progress;
let progressDueAt = 0;
let failure = null;
let isWanted = false;
let wake = () => {};

const viewName = () => (location.hash === "#progress" ? "progress" : "label");

function refresh() {
  draw();
  isWanted = true;
  wake();
}

async function openDesk() {
  const opened = new Desk(await call(""), refresh);
  await opened.loadHistory();
  desk = opened;
  itemView = new ItemView(desk);
  showAccount(desk);
  listenForKeys(desk, itemView);
  byId("older").onclick = () => desk.loadHistory().then(draw, refresh);
  for (const type of ["keydown", "pointerdown", "pointermove", "wheel"]) {
    document.addEventListener(type, () => desk.attend(), { capture: true, passive: true });
  }
  addEventListener("pagehide", () => desk.leave());
  addEventListener(
    "beforeunload",
    (event) => failure && desk.outbox.unsent.length && event.preventDefault(),
  );
}

/** On a large ledger this takes a while, and is then asked for less often. */
async function loadProgress() {
  const started = Date.now();
  if (started < progressDueAt) return;
  progress = await call("/progress");
  progressDueAt = started + Math.min(20 * (Date.now() - started), 30_000);
}

function noticeWords() {
  const answers = desk?.outbox.answers ?? [];
  const refused = answers.filter((answer) => answer.refusal).length;
  const unsent = answers.length - refused;
  const kept = unsent
    ? ` ${counted(unsent, "answer")} not confirmed yet, and kept in this browser.`
    : "";
  if (failure?.signedOut) return kept.trim();
  if (failure instanceof Refusal)
    return `The service says: ${failure.message}.${kept} Trying again…`;
  if (failure) return `Offline.${kept} Trying again…`;
  return refused
    ? `${counted(refused, "answer")} refused. Change or remove them under “Your answers”.`
    : "";
}

function draw() {
  const isReady = Boolean(desk) && !failure?.signedOut;
  const notice = noticeWords();
  if (byId("notice").textContent !== notice) byId("notice").textContent = notice;
  byId("connecting").hidden = Boolean(desk || failure?.signedOut);
  byId("sign-in").hidden = !failure?.signedOut;
  byId("counts").hidden = byId("account").hidden = !isReady;
  for (const name of ["label", "progress"]) {
    byId(`${name}-view`).hidden = !isReady || viewName() !== name;
    byId(`to-${name}`).ariaCurrent = viewName() === name ? "page" : null;
  }
  if (!isReady) return;
  byId("open-count").textContent = whole(desk.overview.open);
  byId("own-count").textContent = whole(desk.overview.answered);
  byId("account").disabled = desk.outbox.unsent.length > 0; // they are kept under this name
  if (viewName() === "progress") {
    if (progress) drawProgress(progress, desk.overview);
    return;
  }
  itemView.draw(!failure);
  drawHistory(desk, !failure);
}

addEventListener("hashchange", refresh);
addEventListener("online", refresh);
document.addEventListener("visibilitychange", refresh);
addEventListener("resize", draw);

// One exchange at a time, so that answers reach the service in the order that they were given.
while (!failure?.signedOut) {
  isWanted = false;
  try {
    if (!desk) await openDesk();
    await desk.exchange(viewName() === "label" && !document.hidden);
    if (viewName() === "progress" && !document.hidden) await loadProgress();
    failure = null;
  } catch (error) {
    failure = error;
  }
  draw();
  if (!isWanted && !failure?.signedOut) {
    await new Promise((resolve) => setTimeout((wake = resolve), POLL_MS));
  }
}
showSignIn(failure);
