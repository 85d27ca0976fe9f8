// Counts the wait down. Screen readers do not announce a timer, so they hear only its end.

const box = /** @type {HTMLElement} */ (document.querySelector(".countdown"));
const timer = /** @type {HTMLElement} */ (box.querySelector("[role=timer]"));
const status = /** @type {HTMLElement} */ (box.querySelector("[role=status]"));
const progress = /** @type {HTMLProgressElement} */ (box.querySelector("progress"));
const back = document.getElementById("back");
const wait = Number(box.dataset.seconds) * 1000;
const end = Date.now() + wait;

/** @param {number} seconds */
function format(seconds) {
  if (seconds < 60) return seconds === 1 ? "1 second" : `${seconds} seconds`;
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  return hours > 0 ? `${hours} h ${minutes} min` : `${minutes} min ${seconds % 60} s`;
}

function tick() {
  const left = end - Date.now();
  progress.value = 1 - left / wait;
  timer.textContent = format(Math.ceil(left / 1000));
  timer.hidden = progress.hidden = left <= 0;
  if (left > 0) {
    setTimeout(tick, 100);
    return;
  }
  status.textContent = "You can try again now.";
  box.classList.add("over");
  back?.classList.remove("quiet");
  back?.focus();
}

status.textContent = box.dataset.lead ?? "";
tick();
