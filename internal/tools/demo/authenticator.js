// Counts the code's seconds down. The Refresh header brings the next code; the reload
// here is for a tab that slept through it.
const left = /** @type {HTMLElement} */ (document.getElementById("left"));
const end = Date.now() + 1000 * Number(left.textContent);

const ticker = setInterval(() => {
  const seconds = Math.ceil((end - Date.now()) / 1000);
  left.textContent = String(Math.max(seconds, 0));
  if (seconds < 0) {
    clearInterval(ticker);
    location.reload();
  }
}, 250);
