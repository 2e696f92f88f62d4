// @ts-check
// Fetches the page again and again, and changes only the nodes that differ, so that scroll, focus and
// half-typed text stay. It never makes markup from text.

const LEAST_PAUSE_MS = 2000;
const PATIENCE_MS = 15000;
/** A page that is slow to draw is asked for less often. */
const REST_FACTOR = 5;

/**
 * @param {Node} node
 * @returns {string} what a node must share with another to be changed into it
 */
function identity(node) {
  return node instanceof Element ? `${node.tagName} ${node.getAttribute("data-key") ?? ""}` : node.nodeName;
}

/**
 * Changes shown until it equals fresh, of which it may take nodes. Forms are the visitor's, and are left alone.
 * @param {Node} shown
 * @param {Node} fresh
 * @returns {void}
 */
function morph(shown, fresh) {
  if (shown instanceof HTMLFormElement || shown.isEqualNode(fresh)) return;
  if (!(shown instanceof Element && fresh instanceof Element)) {
    shown.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  morphChildren(shown, fresh);
}

/**
 * @param {Element} shown
 * @param {Element} fresh
 * @returns {void}
 */
function morphChildren(shown, fresh) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const child of shown.childNodes) {
    const alike = spare.get(identity(child)) ?? [];
    alike.push(child);
    spare.set(identity(child), alike);
  }
  const wanted = Array.from(fresh.childNodes, (child) => {
    const kept = spare.get(identity(child))?.shift();
    if (kept) morph(kept, child);
    return kept ?? child;
  });
  for (const child of [...spare.values()].flat()) child.remove();
  let next = shown.firstChild;
  for (const child of wanted) {
    // To move an element resets its scroll and focus, so it is text that makes way.
    while (child instanceof Element && next instanceof Text) {
      const text = next;
      next = next.nextSibling;
      text.remove();
    }
    if (child === next) next = next.nextSibling;
    else shown.insertBefore(child, next);
  }
}

/**
 * @param {Document} page
 * @returns {void}
 */
function show(page) {
  const focused = document.activeElement;
  document.title = page.title;
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (fresh) morph(part, fresh);
  }
  // Rows that change places are moved.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/** @returns {Promise<Document | string>} the page as it is now, or what is wrong */
function load() {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest(); // unlike fetch, it parses a page without passing it through a string
    request.open("GET", location.href);
    request.responseType = "document";
    request.timeout = PATIENCE_MS;
    request.onloadend = () => {
      if (request.responseXML?.querySelector("main[data-live]")) resolve(request.responseXML);
      else if (request.status === 401) resolve("The agent asks for a login: reload the page.");
      else resolve(`The agent does not answer${request.status ? ` (HTTP ${request.status})` : ""}.`);
    };
    request.send();
  });
}

/**
 * @param {HTMLElement} button pauses, and says whether the page is live
 * @param {HTMLElement} banner says that it is out of date
 * @returns {Promise<never>}
 */
async function follow(button, banner) {
  let paused = false;
  let shownAt = new Date();
  const selecting = () => document.getSelection()?.isCollapsed === false;
  const label = () => {
    const state = !banner.hidden ? "No answer" : paused ? "Paused" : selecting() ? "Paused for selection" : "Live";
    if (button.textContent !== state) button.textContent = button.dataset.state = state;
  };
  button.addEventListener("click", () => {
    paused = !paused;
    label();
  });
  document.addEventListener("selectionchange", label);
  button.hidden = false;
  for (let tookMs = 0; ; ) {
    label();
    await new Promise((resolve) => setTimeout(resolve, Math.min(Math.max(LEAST_PAUSE_MS, REST_FACTOR * tookMs), PATIENCE_MS)));
    if (document.hidden || paused) continue;
    const began = performance.now();
    const answer = await load();
    tookMs = performance.now() - began;
    if (typeof answer === "string") {
      const message = `${answer} This is how things stood at ${shownAt.toLocaleTimeString()}.`;
      if (banner.textContent !== message) banner.textContent = message;
    } else if (!paused && !selecting()) {
      show(answer);
      shownAt = new Date();
    }
    banner.hidden = typeof answer !== "string";
    document.body.classList.toggle("stale", !banner.hidden);
  }
}

// An offset and a time exclude each other, so to type one clears the other.
document.addEventListener("input", ({ target }) => {
  if (!(target instanceof HTMLInputElement)) return;
  const rival = target.form?.elements.namedItem({ offset: "time", time: "offset" }[target.name] ?? "");
  if (rival instanceof HTMLInputElement) rival.value = "";
});

// Another charset is for the very page that is shown, wherever paging has led.
document.addEventListener("change", ({ target }) => {
  if (!(target instanceof HTMLSelectElement) || target.name !== "charset") return;
  const query = new URLSearchParams(location.search);
  query.set("charset", target.value);
  location.search = query.toString();
});

const button = document.getElementById("pause");
const banner = document.getElementById("silence");
if (button && banner) void follow(button, banner);
