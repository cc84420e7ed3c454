// Comforts only: every page works without this file.
"use strict";
document.documentElement.classList.add("js");

async function copy(button) {
  const label = button.querySelector("span");
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
  } catch {
    // Some in-app browsers refuse the clipboard. Select the value, for the person to copy.
    const holder = button.closest(".copyable");
    holder?.querySelector("details")?.setAttribute("open", "");
    if (holder) getSelection().selectAllChildren(holder.querySelector(".code"));
    return;
  }
  button.dataset.label ??= label.textContent;
  label.textContent = button.dataset.copied;
  setTimeout(() => (label.textContent = button.dataset.label), 2000);
}

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(except);
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-copy]");
  if (button) copy(button);
  closeMenus(target);
});
document.addEventListener("keydown", ({ key }) => key === "Escape" && closeMenus(null));

document.addEventListener("change", ({ target }) => {
  if (!target.dataset.selectAll) return;
  for (const box of (target.closest("table") ?? document).querySelectorAll("input[type=checkbox]:enabled")) {
    if (box.name === target.dataset.selectAll) box.checked = target.checked;
  }
});

// Not `disabled`, which would drop the button's name and value from the request.
function release(form) {
  form.removeAttribute("aria-busy");
}
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  if (form.hasAttribute("aria-busy")) return event.preventDefault();
  form.setAttribute("aria-busy", "true");
  setTimeout(release, 8000, form); // a download, or a lost request, leaves the page in place
});

// A refused form is the answer to a POST. This makes Back and Reload fetch its address, and not send it again.
if (document.querySelector("[data-reload-as-get]")) history.replaceState(null, "", location.href);
document.querySelector("main :is(.field-error, form .tone-danger)")?.scrollIntoView({ block: "nearest" });

const LIVE_INTERVAL_MS = 2000;
const QUICK_TICKS = 150; // after five minutes in sight, only every fifth tick fetches
let ticks = 0;
const lastSeen = new WeakMap();
const fetching = new WeakSet();

// Tokens differ on every fetch, and are no reason to disturb the reader.
function fingerprint(element) {
  return element.outerHTML.replace(/name="(csrf_)?token" value="[^"]*"/g, "");
}

async function refresh(element) {
  if (fetching.has(element)) return;
  fetching.add(element);
  try {
    const options = { headers: { "X-Live-Refresh": "1" }, signal: AbortSignal.timeout?.(10000) };
    const response = await fetch(element.dataset.liveUrl, options);
    if (response.redirected) return location.reload(); // signed out, or the page has moved on
    if (!response.ok) return;
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.getElementById(element.id);
    if (!fresh) return location.reload(); // the address now shows another page
    if (fingerprint(fresh) === lastSeen.get(element)) return;
    lastSeen.set(element, fingerprint(fresh));
    // The element itself stays, so that screen readers announce the change.
    for (const name of element.getAttributeNames()) if (!fresh.hasAttribute(name)) element.removeAttribute(name);
    for (const { name, value } of fresh.attributes) element.setAttribute(name, value);
    element.replaceChildren(...fresh.childNodes);
  } catch {
    // Offline for now. The next tick tries again.
  } finally {
    fetching.delete(element);
  }
}

function refreshAll() {
  if (!document.hidden) document.querySelectorAll("[data-live-url]").forEach(refresh);
}
for (const element of document.querySelectorAll("[data-live-url]")) lastSeen.set(element, fingerprint(element));
setInterval(() => (++ticks < QUICK_TICKS || ticks % 5 === 0) && refreshAll(), LIVE_INTERVAL_MS);
document.addEventListener("visibilitychange", () => {
  ticks = 0;
  refreshAll();
});
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  document.querySelectorAll("form[aria-busy]").forEach(release);
  refreshAll();
});
