// The line above every view that says what has gone wrong.

import { describeFailure } from "./api.js";
import { byId, setText } from "./dom.js";
import { counted } from "./format.js";
import { spellLabel } from "./labels.js";
import { browserStore } from "./storage.js";

const NAMED_REFUSALS = 3;

function failureWords({ desk, failure }) {
  if (!failure) return "";
  const unsent = desk?.outbox.unsent.length;
  const where = browserStore.isLasting ? "in this browser" : "only while this page is open";
  const kept = unsent ? ` ${counted(unsent, "answer")} not confirmed yet, and kept ${where}.` : "";
  return failure.signedOut ? kept.trim() : `${describeFailure(failure)}${kept} Trying again…`;
}

function refusalWords(refused) {
  const sentences = refused.slice(-NAMED_REFUSALS).map(({ id, label, refusal }) => {
    const what = label === null ? "Removing your answer" : `Your answer “${spellLabel(label)}”`;
    return `${what} to ${id} was not saved: ${refusal}.`;
  });
  const others = refused.length - sentences.length;
  if (others) sentences.push(`The service also refused ${counted(others, "earlier answer")}.`);
  return sentences.join(" ");
}

export function drawNotice(session, otherwise) {
  const { desk, failure } = session;
  const refused = failure ? [] : (desk?.outbox.refused ?? []);
  setText(byId("notice-text"), failureWords(session) || refusalWords(refused) || otherwise);
  byId("dismiss").hidden = !refused.length;
  byId("dismiss").onclick = () => {
    desk.outbox.dismissRefusals();
    session.refresh();
  };
}
