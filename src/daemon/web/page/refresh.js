// Keeps the page current without a reload, shows times in the reader's zone, and copies commands.
const EVERY_MS = 5000;
const day = { weekday: "short", day: "numeric", month: "short" };
const FORMATS = {
  day,
  moment: { ...day, year: "numeric", hour: "2-digit", minute: "2-digit", timeZoneName: "short" },
};
FORMATS.long = { ...FORMATS.moment, weekday: "long", month: "long" };

function prepare(page) {
  for (const time of page.querySelectorAll("time[data-format]")) {
    time.textContent = new Date(time.dateTime).toLocaleString("en-GB", FORMATS[time.dataset.format]);
  }
  for (const button of page.querySelectorAll("button.copy")) button.hidden = false;
}

// Replaces only what has changed, so that a selection, the focus and an open list stay as they are.
function update(shown, fresh) {
  if (shown.nodeName === "DETAILS" && fresh.nodeName === "DETAILS") fresh.open = shown.open;
  if (shown.isEqualNode(fresh)) return;
  const [before, after] = [[...shown.childNodes], [...fresh.childNodes]];
  if (!shown.cloneNode().isEqualNode(fresh.cloneNode()) || before.length !== after.length) {
    return shown.replaceWith(fresh);
  }
  before.forEach((child, index) => update(child, after[index]));
}

async function refresh() {
  const reply = await fetch(location.href, { signal: AbortSignal.timeout(30000) });
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (!page.querySelector("main")) throw new Error("the reply is not the watchdog's");
  prepare(page);
  for (const open of document.querySelectorAll("details[open]")) page.getElementById(open.id)?.setAttribute("open", "");
  update(document.querySelector("main"), page.querySelector("main"));
  return page.title;
}

async function turn() {
  const title = await refresh().catch(() => null);
  document.getElementById("unreachable").hidden = title !== null;
  document.body.classList.toggle("unreachable", title === null);
  document.title = title ?? "⚠ The watchdog does not answer · oc-watchdog";
  setTimeout(turn, EVERY_MS);
}

// The clipboard API needs HTTPS, which this page usually does not have.
document.addEventListener("click", ({ target }) => {
  if (!target.matches("button.copy")) return;
  getSelection().selectAllChildren(target.previousElementSibling);
  target.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
});

prepare(document);
setTimeout(turn, EVERY_MS);
