// Solves a puzzle of ALTCHA's protocol, version 1. SHA-256 is written out because
// crypto.subtle does not exist on plain HTTP.

/** @typedef {{algorithm: string, challenge: string, maxNumber: number, salt: string, signature: string}} Puzzle */

/**
 * Resolves to the answer, and rejects if the puzzle has none.
 * @param {Puzzle} puzzle
 * @param {(done: number) => void} [onProgress] is told the share searched so far, from 0 to 1
 * @returns {Promise<string>}
 */
async function solve(puzzle, onProgress) {
  /** @type {number[]} */
  const primes = [];
  for (let n = 2; primes.length < 64; n++) {
    if (primes.every((prime) => n % prime !== 0)) primes.push(n);
  }
  /** @param {number} root */
  const fraction = (root) => ((root % 1) * 2 ** 32) | 0;
  const roundKeys = Int32Array.from(primes, (prime) => fraction(Math.cbrt(prime)));
  const initial = Int32Array.from(primes.slice(0, 8), (prime) => fraction(Math.sqrt(prime)));
  const words = new Int32Array(64);

  /**
   * @param {number} word
   * @param {number} bits
   */
  const rotate = (word, bits) => (word >>> bits) | (word << (32 - bits));

  /**
   * Reports whether the digest of one padded block begins with the four words of target.
   * @param {DataView} block
   * @param {Int32Array} target
   */
  function hashesTo(block, target) {
    for (let i = 0; i < 16; i++) words[i] = block.getInt32(4 * i);
    for (let i = 16; i < 64; i++) {
      const far = words[i - 15];
      const near = words[i - 2];
      const mixFar = rotate(far, 7) ^ rotate(far, 18) ^ (far >>> 3);
      const mixNear = rotate(near, 17) ^ rotate(near, 19) ^ (near >>> 10);
      words[i] = (words[i - 16] + mixFar + words[i - 7] + mixNear) | 0;
    }
    let a = initial[0], b = initial[1], c = initial[2], d = initial[3];
    let e = initial[4], f = initial[5], g = initial[6], h = initial[7];
    for (let i = 0; i < 64; i++) {
      const first = (h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) + roundKeys[i] + words[i]) | 0;
      const second = ((rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c))) | 0;
      h = g;
      g = f;
      f = e;
      e = (d + first) | 0;
      d = c;
      c = b;
      b = a;
      a = (first + second) | 0;
    }
    return (
      ((a + initial[0]) | 0) === target[0] &&
      ((b + initial[1]) | 0) === target[1] &&
      ((c + initial[2]) | 0) === target[2] &&
      ((d + initial[3]) | 0) === target[3]
    );
  }

  /**
   * Returns the solution among the numbers from start up to end, or -1.
   * @param {number} start
   * @param {number} end
   */
  function search(start, end) {
    const target = Int32Array.from([0, 8, 16, 24], (at) => parseInt(puzzle.challenge.slice(at, at + 8), 16));
    const bytes = new Uint8Array(64);
    const block = new DataView(bytes.buffer);
    const saltLength = new TextEncoder().encodeInto(puzzle.salt, bytes).written;
    for (let number = start; number < end; number++) {
      // Numbers only grow longer, so each one covers the last one's padding.
      const digits = String(number);
      let length = saltLength;
      for (let i = 0; i < digits.length; i++) bytes[length++] = digits.charCodeAt(i);
      bytes[length] = 0x80;
      block.setInt32(60, 8 * length);
      if (hashesTo(block, target)) return number;
    }
    return -1;
  }

  const slice = 50_000;
  for (let start = 0; start <= puzzle.maxNumber; start += slice) {
    onProgress?.(start / puzzle.maxNumber);
    // Lets the page draw. A message, unlike a timer, is not slowed in a hidden tab.
    const channel = new MessageChannel();
    await new Promise((resume) => {
      channel.port1.onmessage = resume;
      channel.port2.postMessage(null);
    });
    channel.port1.close();
    const number = search(start, start + slice);
    if (number >= 0) {
      const { algorithm, challenge, salt, signature } = puzzle;
      onProgress?.(1);
      return btoa(JSON.stringify({ algorithm, challenge, number, salt, signature }));
    }
  }
  throw new Error("the puzzle has no solution");
}

export { solve };
