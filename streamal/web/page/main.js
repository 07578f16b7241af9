// Starts the page, and shows the view that is due.

import { drawAccount, listenToAccountForms } from "./account-view.js";
import { byId, setText } from "./dom.js";
import { drawExplore, EXPLORE_VIEWS } from "./explore-view.js";
import { whole } from "./format.js";
import { drawHistory } from "./history-view.js";
import { ItemView } from "./item-view.js";
import { listenForKeys } from "./keys.js";
import { drawNotice } from "./notice-view.js";
import { ignoreDoubleClicks } from "./pointer.js";
import { drawProgress } from "./progress-view.js";
import { Session, viewName, VIEWS, WORK_VIEWS } from "./session.js";
import { browserStore } from "./storage.js";

const REPLACED = "Another deployment now runs at this address. No earlier answer was sent to it.";

let session, itemView, erasures;
/** Why the page has started afresh by itself, until the first answer since. */
let restartReason = "";

/** This does not reload the page, which would lose what blocked storage could not keep. */
function restart(reason = "") {
  session?.end();
  for (const id of ["item", "history", "explored"]) byId(id).replaceChildren();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  session = new Session(draw);
  restartReason = reason;
  draw();
}

function draw() {
  const { desk, failure, isOutdated } = session;
  if (failure?.isOtherDeployment) return restart(REPLACED);
  if (isOutdated) return restart();
  const isReady = Boolean(desk) && !failure?.signedOut;
  if (desk?.hasBegun) restartReason = "";
  drawNotice(session, restartReason);
  byId("connecting").hidden = Boolean(desk || failure?.signedOut);
  drawAccount(session);
  byId("counts").hidden = !isReady;
  const view = viewName();
  const isExploring = view in EXPLORE_VIEWS;
  byId("label-view").hidden = !isReady || !WORK_VIEWS.includes(view);
  byId("progress-view").hidden = !isReady || view !== "progress";
  byId("to-explore").hidden = !isReady || !desk.overview.is_admin;
  byId("explore-view").hidden = byId("to-explore").hidden || !isExploring;
  byId("to-explore").ariaCurrent = isExploring ? "true" : null;
  for (const name of VIEWS) byId(`to-${name}`).ariaCurrent = view === name ? "page" : null;
  if (!isReady) return;
  if (desk.overview.erasures !== erasures) byId("reasons").close();
  erasures = desk.overview.erasures;
  setText(byId("open-count"), whole(desk.overview.open));
  setText(byId("own-count"), whole(desk.overview.answered));
  if (view === "progress") return drawProgress(desk.progress, desk.overview);
  if (isExploring)
    return desk.overview.is_admin ? drawExplore(view, desk) : location.replace("#label");
  const work = view === "review" ? desk.review : desk.queries;
  if (itemView?.work !== work) {
    itemView?.keepDraft();
    itemView = new ItemView(work);
  }
  itemView.draw(!failure);
  drawHistory(work, !failure);
}

restart();
ignoreDoubleClicks();
listenForKeys(() => itemView);
listenToAccountForms(() => session, restart);
for (const type of ["keydown", "pointerdown", "pointermove", "wheel"]) {
  addEventListener(type, () => session.desk?.attend(), { capture: true, passive: true });
}
for (const type of ["hashchange", "online", "visibilitychange"]) {
  addEventListener(type, () => session.refresh());
}
addEventListener("resize", draw);
addEventListener("pagehide", () => session.desk?.queries.free());
addEventListener("beforeunload", (event) => {
  const isAtRisk = session.failure || !browserStore.isLasting;
  if (isAtRisk && session.desk?.outbox.unsent.length) event.preventDefault();
});
