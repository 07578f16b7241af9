// Why the model predicts what it does: the fields that moved it, and like examples with labels.

import { describeFailure } from "./api.js";
import { breakable, byId, html } from "./dom.js";
import { summarise } from "./fields.js";
import { percent, rounded, signed } from "./format.js";
import { spellLabel } from "./labels.js";
import { bar, hint, table } from "./report-parts.js";

const [dialog, content] = [byId("reasons"), byId("reasons-content")];

function drawReasons({ prediction, similar, fields }, overview) {
  if (prediction === null) return [hint("No prediction is shown for this item.")];
  const most = Math.max(...fields.map(({ effect }) => Math.abs(effect)));
  const size = overview.task === "regression" ? rounded : (share) => rounded(100 * share);
  const fieldRow = ({ field, effect }) => {
    const drawn = bar(Math.abs(effect) / most, effect < 0 ? "against" : "");
    return [breakable(field), html("span", { class: "tally" }, drawn, signed(effect, size))];
  };
  const exampleRow = (each) => [
    html("span", { dir: "auto" }, summarise(each, overview)),
    html("b", { dir: "auto" }, breakable(spellLabel(each.label))),
    percent(each.likeness),
  ];
  const unit = overview.task === "regression" ? "effect" : "effect, in points";
  const predicted = typeof prediction === "number" ? rounded(prediction) : spellLabel(prediction);
  return [
    html("p", {}, "Today’s model predicts ", html("b", { dir: "auto" }, predicted), "."),
    fields.length > 0 && table(["field", unit], fields.map(fieldRow)),
    similar.length > 0 &&
      table(["nearest labelled examples", "label", "alike"], similar.map(exampleRow)),
  ].filter(Boolean);
}

export async function explain({ id }, { client, overview }) {
  const waiting = hint("Working it out…");
  content.replaceChildren(waiting);
  dialog.showModal();
  const parts = await client.call("explain", { body: [], query: { id } }).then(
    ([reasons]) => drawReasons(reasons, overview),
    (error) => [hint(describeFailure(error))],
  );
  waiting.replaceWith(...parts); // unless the dialog has gone on to another item
}

byId("close-reasons").onclick = () => dialog.close();
dialog.onclose = () => dialog.open || content.replaceChildren();
