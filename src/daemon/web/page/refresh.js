// Keeps the page current without a reload, which would lose what the reader has typed or opened.
const EVERY_MS = 5000;
// A selection is probably being copied, so it holds the page for this many turns.
const TURNS_FOR_A_SELECTION = 12;
let heldFor = 0;

async function refresh() {
  const reply = await fetch(location.href, { signal: AbortSignal.timeout(30000) });
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  const [before, after] = [document, page].map((it) => it.querySelector("main"));
  if (!after) throw new Error("the reply is not the watchdog's");
  const selection = getSelection();
  if (!selection.isCollapsed && before.contains(selection.anchorNode) && heldFor++ < TURNS_FOR_A_SELECTION) return;
  heldFor = 0;
  for (const details of before.querySelectorAll("details[open]")) page.getElementById(details.id)?.setAttribute("open", "");
  const focusable = (main) => [...main.querySelectorAll("a, summary")];
  const focused = focusable(before).find((it) => it === document.activeElement);
  before.replaceWith(after);
  document.title = page.title;
  if (focused) focusable(after).find((it) => it.isEqualNode(focused))?.focus({ preventScroll: true });
}

async function turn() {
  if (!document.hidden) {
    document.getElementById("unreachable").hidden = await refresh().then(() => true, () => false);
  }
  setTimeout(turn, EVERY_MS);
}

setTimeout(turn, EVERY_MS);
