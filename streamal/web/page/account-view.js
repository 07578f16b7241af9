// Signing in and out or, where the service has no tokens, giving a name.

import { account } from "./api.js";
import { byId } from "./dom.js";

function onSubmit(id, change) {
  byId(id).onsubmit = (event) => {
    event.preventDefault();
    change();
    location.reload();
  };
}

export function showSignIn(refusal) {
  const why =
    refusal.status === 401 ? "That token is not valid." : `Not allowed: ${refusal.message}.`;
  byId("sign-in-problem").textContent = account.token || refusal.status === 403 ? why : "";
  onSubmit("sign-in", () => (account.token = byId("token").value.trim()));
  byId("token").focus();
}

export function showAccount(desk) {
  const { labeler, has_token: hasToken } = desk.overview;
  byId("account").textContent = labeler;
  byId("account").title = hasToken ? "Sign out" : "Change your name";
  byId("account").onclick = () => byId("account-dialog").showModal();
  byId("close-account").onclick = () => byId("account-dialog").close();
  byId("name").value = labeler;
  byId("name-field").hidden = hasToken;
  byId("account-text").textContent = hasToken
    ? `You are signed in as ${labeler}.`
    : "Your answers are recorded under this name. Earlier ones keep the name that they had.";
  byId("change-account").textContent = hasToken ? "Sign out" : "Use this name";
  onSubmit("rename", () => {
    if (hasToken) account.token = null;
    else account.name = byId("name").value.trim();
  });
}
