const TOKEN = "weir-admin-token";

/** The admin listener answered with an error. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const UNAUTHORIZED = 401;

/** The token lasts as long as the tab. No cookie holds it, so no other site can act with it. */
export const token = {
  get: () => sessionStorage.getItem(TOKEN) ?? "",
  /** @param {string} value */
  set: (value) => sessionStorage.setItem(TOKEN, value.trim()),
  clear: () => sessionStorage.removeItem(TOKEN),
};

/**
 * Calls the admin API: a GET, or with a body a POST.
 * @template T
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<T>}
 */
export async function call(path, body) {
  // A header is bytes, and the server compares those of UTF-8.
  const bearer = String.fromCharCode(...new TextEncoder().encode(token.get()));
  const answer = await fetch(`v1/${path}`, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${bearer}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(5000),
  }).catch(() => {
    throw new Error("The server did not answer.");
  });
  if (answer.status === UNAUTHORIZED) throw new Refusal(UNAUTHORIZED, "The admin token was not accepted.");
  const result = await answer.json().catch(() => undefined);
  if (!answer.ok) throw new Refusal(answer.status, result?.detail ?? `The server answered ${answer.status}.`);
  return result;
}
