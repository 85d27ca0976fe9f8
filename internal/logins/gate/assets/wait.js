// Solves the challenge that follows a wait while the wait is counted down.
import { solve } from "../../challenge/solver.js";

// The block keeps these names apart from the countdown's, which shares the module.
{
  const note = /** @type {HTMLElement} */ (document.getElementById("check"));
  const back = /** @type {HTMLAnchorElement} */ (document.getElementById("back"));
  const countdown = /** @type {HTMLElement} */ (document.querySelector(".countdown"));
  const link = new URL(note.dataset.puzzle ?? "", location.href);
  // A proof lasts five minutes. It is made late in a long wait, and again if it gets too old.
  const leadTime = 45_000;
  const freshFor = 180_000;
  const headers = { Accept: "application/json" };
  let freshUntil = 0;
  /** @type {Promise<void> | undefined} */
  let running;

  const prove = async () => {
    const issuedAt = Date.now();
    const { altcha } = await (await fetch(link, { headers })).json();
    const body = new URLSearchParams(link.search);
    body.set("answer", await solve(altcha));
    const response = await fetch(link.pathname, { method: "POST", headers, body });
    if (!response.ok) throw new Error(`status ${response.status}`);
    freshUntil = issuedAt + freshFor;
  };

  const check = async () => {
    document.body.classList.add("solving");
    note.className = "note";
    note.textContent = "Your browser is working on a quick check.";
    try {
      await prove();
      note.classList.add("good");
      note.textContent = "The check passed.";
    } catch {
      note.classList.add("warn");
      note.textContent = "The check could not be finished, so it will come up again when you sign in.";
    }
    document.body.classList.remove("solving");
    running = undefined;
  };

  const ensureChecked = async () => {
    if (Date.now() >= freshUntil) await (running ??= check());
  };

  back.addEventListener("click", async (event) => {
    if (!running && (Date.now() < freshUntil || !countdown.classList.contains("over"))) return;
    event.preventDefault();
    await ensureChecked();
    location.assign(back.href);
  });

  note.textContent = "Your browser will do a quick check before the wait ends.";
  note.hidden = false;
  setTimeout(ensureChecked, Math.max(0, Number(countdown.dataset.seconds) * 1000 - leadTime));
}
