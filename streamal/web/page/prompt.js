// A dialog that asks for one line of text, or only for a yes.

import { describeFailure } from "./api.js";
import { byId, html } from "./dom.js";

const [dialog, input, button] = ["prompt", "prompt-input", "prompt-submit"].map(byId);

/**
 * `field` is {label, value, suggestions, isOptional}. `action` is the button's text, or a function
 * that gives it for what has been typed. If `submit` throws, the dialog stays and says why.
 */
export function prompt({ title, text, field, action, submit }) {
  const typed = () => input.value.trim();
  byId("prompt-title").textContent = title;
  byId("prompt-text").textContent = text;
  byId("prompt-field").hidden = !field;
  byId("prompt-label").textContent = field?.label ?? "";
  const options = (field?.suggestions ?? []).map((value) => html("option", { value }));
  byId("prompt-suggestions").replaceChildren(...options);
  input.value = field?.value ?? "";
  input.oninput = () => {
    byId("prompt-problem").textContent = "";
    button.textContent = typeof action === "function" ? action(typed()) : action;
    button.disabled = Boolean(field) && !field.isOptional && !typed();
  };
  input.form.onsubmit = async (event) => {
    event.preventDefault();
    button.disabled = true;
    try {
      await submit(typed());
      dialog.close();
    } catch (error) {
      byId("prompt-problem").textContent =
        error instanceof RangeError ? error.message : describeFailure(error);
      button.disabled = false;
    }
  };
  input.oninput();
  dialog.showModal();
  input.select();
}

byId("prompt-cancel").onclick = () => dialog.close();
