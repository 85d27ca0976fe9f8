// A client for Weir's JSON API, for servers. Copy it into your app.

/**
 * @typedef {{limit: string, key?: string, cost?: number, tier?: string}} Check
 * @typedef {{allowed: boolean, remaining: number, retry_after: number, limit: string, receipt?: string, lease?: string, expires_in?: number}} Decision
 * @typedef {{login: string, account: string, address: string, device?: string, password?: string, challenge?: string | boolean}} Login
 * @typedef {{verdict: "allow", attempt: string} | {verdict: "wait" | "challenge", retry_after: number, challenge?: object}} Attempt
 */

/** Weir did not decide. A limit's refusal is an answer, not an error. A banned caller has status 403. */
export class WeirError extends Error {
  /**
   * @param {number} status
   * @param {string} body
   */
  constructor(status, body) {
    super(`${status}: ${body}`);
    this.status = status;
  }
}

export class Weir {
  #url;
  #headers;

  constructor(url = "http://127.0.0.1:8081", token = "") {
    this.#url = url;
    this.#headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  }

  /**
   * Spends from every limit, or from none. With lease, also takes a place in flight.
   * @param {Check[]} checks
   * @returns {Promise<Decision>}
   */
  check(checks, { receipt = false, lease = false } = {}) {
    return this.call("check", { checks, receipt, lease });
  }

  /**
   * Says whether a check would pass.
   * @param {Check[]} checks
   * @returns {Promise<Decision>}
   */
  peek(checks) {
    return this.call("peek", { checks });
  }

  /**
   * Records a cost that is known only afterwards.
   * @param {Check[]} checks
   * @returns {Promise<Decision>}
   */
  charge(checks) {
    return this.call("charge", { checks });
  }

  /**
   * Gives back a check. Only the first refund of a receipt counts.
   * @param {string} receipt
   * @returns {Promise<boolean>}
   */
  async refund(receipt) {
    return (await this.call("refund", { receipt })).refunded;
  }

  /**
   * Exchanges a lease for a new one, or for none if the place has been lost.
   * @param {string} lease
   * @returns {Promise<string | undefined>}
   */
  async renew(lease) {
    return (await this.call("renew", { lease })).lease;
  }

  /**
   * Frees a lease's places. Only the first release counts.
   * @param {string} lease
   * @returns {Promise<boolean>}
   */
  async release(lease) {
    return (await this.call("release", { lease })).released;
  }

  /**
   * Asks before a password is checked.
   * @param {Login} login
   * @returns {Promise<Attempt>}
   */
  beginLogin(login) {
    return this.call("login/begin", login);
  }

  /**
   * Reports the outcome. A success gives the token to keep on the user's device.
   * @param {string} attempt
   * @param {"success" | "failure" | "second_factor"} outcome
   * @returns {Promise<string | undefined>}
   */
  async finishLogin(attempt, outcome) {
    return (await this.call("login/finish", { attempt, outcome })).device;
  }

  /**
   * Makes any call of the API.
   * @param {string} name
   * @param {object} body
   * @returns {Promise<any>}
   */
  async call(name, body) {
    const response = await fetch(`${this.#url}/v1/${name}`, {
      method: "POST",
      headers: this.#headers,
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(30_000),
    });
    if (!response.ok && response.status !== 429) {
      throw new WeirError(response.status, await response.text());
    }
    return response.json();
  }
}
