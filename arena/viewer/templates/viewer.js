// Keyboard shortcuts, and polling for a running run's updates. Every page works without this file.
"use strict";

const POLL_MS = 2000;
const all = (selector) => [...document.querySelectorAll(selector)];

function move(by) {
  const stops = all("[data-stop]").filter((stop) => stop.checkVisibility());
  const from = document.activeElement;
  const side = by > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const ahead =
    from === document.body
      ? stops.filter((stop) => by * stop.getBoundingClientRect().top > 0)
      : stops.filter((stop) => from.compareDocumentPosition(stop) & side);
  const stop = ahead.at(by > 0 ? 0 : -1);
  stop?.focus({ preventScroll: true });
  stop?.scrollIntoView({ block: stop.matches("summary") ? "start" : "nearest" });
}

function findItem() {
  const field = document.getElementById("item");
  if (field) field.select();
  else location.assign("/episodes#item");
}

document.addEventListener("keydown", (press) => {
  if (press.ctrlKey || press.metaKey || press.altKey) return;
  if (press.target.matches("input, select")) {
    if (press.key === "Escape") press.target.blur();
    return;
  }
  const control = all("[data-key]").find((c) => c.dataset.key === press.key && c.checkVisibility());
  const act = { j: () => move(1), k: () => move(-1), "/": findItem }[press.key];
  if (!act && !control) return;
  press.preventDefault();
  if (act) act();
  else control.click();
});

document.getElementById("unfold")?.addEventListener("click", () => {
  const steps = all("details.step");
  const open = steps.some((step) => !step.open);
  for (const step of steps) step.open = open;
});

// A form's empty fields would only clutter the address.
document.querySelector("form")?.addEventListener("formdata", ({ formData }) => {
  const fields = [...formData];
  for (const [name] of fields) formData.delete(name);
  for (const [name, value] of fields) if (value) formData.append(name, value);
});

function showTarget() {
  const target = document.getElementById(location.hash.slice(1));
  if (target?.matches("details")) {
    target.open = true;
    target.querySelector("summary").focus();
  } else if (target?.matches("input")) target.select();
}
addEventListener("hashchange", showTarget);
showTarget();

async function watch(updates) {
  const [fresh, stopped] = updates.children;
  fresh.querySelector("button").addEventListener("click", () => location.reload());
  while (fresh.hidden) {
    // Only a page that has nothing to read yet may reload by itself.
    const isWaiting = document.querySelector("[data-waiting]");
    await new Promise((resume) => setTimeout(resume, isWaiting ? POLL_MS / 4 : POLL_MS));
    if (document.hidden) continue;
    const address = `/version?topics=${encodeURIComponent(updates.dataset.topics)}`;
    const reply = await fetch(address).catch(() => null);
    stopped.hidden = Boolean(reply?.ok);
    if (!reply?.ok || (await reply.text()) === updates.dataset.version) continue;
    if (isWaiting && !document.activeElement.matches("input, select")) return location.reload();
    fresh.hidden = false;
  }
}
all("#updates").forEach(watch);
