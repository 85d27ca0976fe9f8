const TOKEN = "weir-admin-token";

/** The admin listener did not take the token. */
export class Unauthorized extends Error {}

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
    signal: AbortSignal.timeout(10_000),
  });
  if (answer.status === 401) throw new Unauthorized("The admin token was not accepted.");
  const result = await answer.json().catch(() => undefined);
  if (!answer.ok) throw new Error(result?.detail ?? `The server answered ${answer.status}.`);
  return result;
}
