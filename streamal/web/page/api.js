// Calls to the service.

const TIMEOUT_MS = 15_000;

export class Refusal extends Error {
  constructor(status, { detail, cause }) {
    super(detail ?? `error ${status}`, { cause });
    this.signedOut = status === 401 || status === 403;
    this.isOtherDeployment = status === 409;
    this.status = status;
  }
}

export const isStillWorking = (error) => error.status === 503 && error.cause === "still_working";

export const describeFailure = (error) =>
  error instanceof Refusal ? `The service says: ${error.message}.` : "Offline.";

/** An integer past 2^53, such as an account number, would be shown with wrong digits. */
function keepDigits(_, value, context) {
  const isRounded = typeof value === "number" && !Number.isSafeInteger(value);
  return isRounded && /^-?\d+$/.test(context?.source) ? context.source : value;
}

export class Client {
  #parameters;
  #headers;

  /** Given a `deployment`, calls are refused by any other that comes to run at this address. */
  constructor({ token, name, formerNames }, deployment) {
    this.#parameters = [["labeler", name], ...formerNames.map((each) => ["formerly", each])];
    if (deployment) this.#parameters.push(["deployment", deployment]);
    this.#headers = {
      "Content-Type": "application/json",
      ...(token && { Authorization: `Bearer ${token}` }),
    };
  }

  /** GET, or POST `body`. Throws a Refusal on an error status, and anything else when offline. */
  async call(route, options) {
    return (await this.#request(route, options)).reply;
  }

  /** For a route that gives the start of a list, and says how long the whole is. */
  async list(route, options) {
    const { reply: members, headers } = await this.#request(route, options);
    return { members, total: Number(headers.get("X-Total-Count") ?? members.length) };
  }

  async #request(route, { body, query = {}, keepalive, timeout = TIMEOUT_MS } = {}) {
    const own = route === "search" ? [] : this.#parameters; // there, `labeler` is a filter
    const parameters = new URLSearchParams([...own, ...Object.entries(query)]);
    const response = await fetch(`v1/${route}?${parameters}`, {
      method: body ? "POST" : "GET",
      body: body && JSON.stringify(body),
      headers: this.#headers,
      signal: AbortSignal.timeout(timeout),
      keepalive,
    });
    const { ok, status, headers } = response;
    const isJson = ok || headers.get("Content-Type")?.includes("json"); // a proxy's error is not
    const reply = isJson ? JSON.parse(await response.text(), keepDigits) : {};
    if (ok || reply.refused) return { reply, headers };
    throw new Refusal(status, reply);
  }
}
