// Calls to the service, and who makes them.

const TIMEOUT_MS = 15_000;

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.signedOut = status === 401 || status === 403;
    this.status = status;
  }
}

export const randomName = () => crypto.getRandomValues(new Uint32Array(1))[0].toString(36);

// The token lasts as long as the tab. The name is used only where the service has no tokens.
export const account = {
  get token() {
    return sessionStorage.getItem("streamal.token");
  },
  set token(secret) {
    if (secret) sessionStorage.setItem("streamal.token", secret);
    else sessionStorage.removeItem("streamal.token");
  },
  get name() {
    if (!localStorage.getItem("streamal.name")) this.name = `guest-${randomName().slice(-4)}`;
    return localStorage.getItem("streamal.name");
  },
  set name(name) {
    localStorage.setItem("streamal.name", name);
  },
};

// An integer past 2^53, such as an account number, would be shown with wrong digits.
const keepDigits = (_, value, context) =>
  Math.abs(value) > Number.MAX_SAFE_INTEGER && context ? context.source : value;

const ownName = account.name;

/** GET, or POST `body`. Throws a Refusal on an error status, and anything else when offline. */
export async function call(route, { body, query, keepalive } = {}) {
  const parameters = new URLSearchParams({ labeler: ownName, ...query });
  const response = await fetch(`v1/desk${route}?${parameters}`, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: {
      "Content-Type": "application/json",
      ...(account.token && { Authorization: `Bearer ${account.token}` }),
    },
    signal: AbortSignal.timeout(TIMEOUT_MS),
    keepalive,
  });
  const reply = JSON.parse(await response.text(), keepDigits);
  if (response.ok || reply.refused) return reply;
  throw new Refusal(response.status, reply.detail);
}
