// Makes a page's fetch solve the login guard's proof of work, and repeat its request once.
// It touches only requests to the origin that it was loaded from. Other HTTP clients can
// call weirLogin.solve(problem.challenge), and send the result in X-Weir-Challenge.
import { solve } from "../../challenge/solver.js";

const script = document.currentScript;
const gateway = new URL(script instanceof HTMLScriptElement ? script.src : location.href).origin;
const plainFetch = window.fetch.bind(window);

/**
 * Resolves to the puzzle that a refusal holds, if it holds one.
 * @param {Response} response
 * @returns {Promise<import("../../challenge/solver.js").Puzzle | undefined>}
 */
async function puzzleIn(response) {
  if (response.status !== 429 || !response.headers.get("Content-Type")?.startsWith("application/problem+json")) return undefined;
  const problem = await response.clone().json().catch(() => undefined);
  return problem?.verdict === "challenge" ? problem.challenge?.altcha : undefined;
}

window.fetch = async (input, init) => {
  const target = new URL(input instanceof Request ? input.url : input, document.baseURI);
  if (target.origin !== gateway || init?.body instanceof ReadableStream) return plainFetch(input, init);

  // Sending uses up a Request's body, but not one that is given in init.
  const spare = input instanceof Request ? input.clone() : input;
  const response = await plainFetch(input, init);
  const puzzle = await puzzleIn(response);
  if (!puzzle) return response;

  const retry = new Request(spare, init);
  retry.headers.set("X-Weir-Challenge", await solve(puzzle, () => retry.signal.throwIfAborted()));
  return plainFetch(retry);
};

Object.assign(window, {
  weirLogin: {
    /** @param {{altcha: import("../../challenge/solver.js").Puzzle}} challenge */
    solve: (challenge) => solve(challenge.altcha),
  },
});
