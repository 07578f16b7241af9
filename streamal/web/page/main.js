// Starts the page, and shows the view that is due.

import { drawAccount, listenToAccountForms } from "./account-view.js";
import { byId, setText } from "./dom.js";
import { whole } from "./format.js";
import { drawHistory } from "./history-view.js";
import { ItemView } from "./item-view.js";
import { listenForKeys } from "./keys.js";
import { drawNotice } from "./notice-view.js";
import { ignoreDoubleClicks } from "./pointer.js";
import { drawProgress } from "./progress-view.js";
import { Session, viewName, VIEWS } from "./session.js";
import { browserStore } from "./storage.js";

const REPLACED = "Another deployment now runs at this address. No earlier answer was sent to it.";

let session, itemView;
/** Why the page has started afresh by itself, until the first answer since. */
let restartReason = "";

/** This does not reload the page, which would lose what blocked storage could not keep. */
function restart(reason = "") {
  session?.end();
  for (const id of ["item", "history"]) byId(id).replaceChildren();
  byId("zoom").close();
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
  byId("label-view").hidden = !isReady || viewName() === "progress";
  byId("progress-view").hidden = !isReady || viewName() !== "progress";
  for (const name of VIEWS) byId(`to-${name}`).ariaCurrent = viewName() === name ? "page" : null;
  if (!isReady) return;
  setText(byId("open-count"), whole(desk.overview.open));
  setText(byId("own-count"), whole(desk.overview.answered));
  if (viewName() === "progress") return drawProgress(desk.progress, desk.overview);
  const work = viewName() === "review" ? desk.review : desk.queries;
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
