// Keyboard shortcuts, and following a running run. Every page works without this file.
"use strict";

const POLL_MS = 1500;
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

function search() {
  const field = document.getElementById("search");
  if (field) field.select();
  else location.assign("/episodes#search");
}

document.addEventListener("keydown", (press) => {
  if (press.ctrlKey || press.metaKey || press.altKey) return;
  if (press.target.matches("input:not([type=checkbox]), select")) {
    if (press.key === "Escape") press.target.blur();
    return;
  }
  const control = all("[data-key]").find((c) => c.dataset.key === press.key && c.checkVisibility());
  const act = { j: () => move(1), k: () => move(-1), "/": search }[press.key];
  if (!act && !control) return;
  press.preventDefault();
  if (act) act();
  else control.click();
});

// A form's empty fields would only clutter the address.
document.querySelector("form")?.addEventListener("formdata", ({ formData }) => {
  const fields = [...formData];
  for (const [name] of fields) formData.delete(name);
  for (const [name, value] of fields) if (value) formData.append(name, value);
});

// On a phone, the filters would fill the first screen.
if (matchMedia("(max-width: 52rem)").matches) {
  document.querySelector("#filters[data-unused]")?.removeAttribute("open");
}

function showTarget() {
  const target = document.getElementById(location.hash.slice(1));
  if (target?.matches("details")) {
    target.open = true;
    target.querySelector("summary").focus();
  } else if (target?.matches("input")) target.select();
}
addEventListener("hashchange", showTarget);
showTarget();

async function read(address) {
  const reply = await fetch(address).catch(() => null);
  return reply?.ok ? reply.text() : null;
}

// Replace the parts that change, and keep what the reader sees, has opened and has in focus.
function replaceLiveParts(page) {
  const top = (element) => element.getBoundingClientRect().top;
  const rows = all("[data-anchor]").filter((row) => row.checkVisibility());
  // While the first row is in sight, new ones may push it down.
  const seen = rows.length && top(rows[0]) < 0 ? rows.filter((row) => top(row) >= 0) : [];
  const places = seen.map((row) => [row.id, top(row)]).filter(([, y]) => y < innerHeight);
  const [scrolled, sideways] = [scrollY, all(".scrolls").map((each) => each.scrollLeft)];
  const open = all("[data-live] details[open]").map((each) => each.id);
  const focused = document.activeElement.closest("[data-live] a")?.href;

  for (const part of all("[data-live]")) part.replaceWith(page.getElementById(part.id));

  for (const id of open) document.getElementById(id)?.setAttribute("open", "");
  all(".scrolls").forEach((each, n) => (each.scrollLeft = sideways[n] ?? 0));
  all("[data-live] a").find((link) => link.href === focused)?.focus({ preventScroll: true });
  const [id, y] = places.find(([id]) => document.getElementById(id)) ?? [];
  scrollTo(scrollX, id ? scrollY + top(document.getElementById(id)) - y : scrolled);
}

async function watch(updates) {
  const [fresh, stopped] = updates.children;
  const [status, follow] = ["status", "follow"].map((id) => document.getElementById(id));
  const canFollow = all("[data-live]").length > 0;
  follow.parentElement.hidden = !canFollow;
  follow.checked = sessionStorage.getItem("follow") !== "false";
  follow.addEventListener("change", () => sessionStorage.setItem("follow", follow.checked));
  fresh.querySelector("button").addEventListener("click", () => location.reload());
  let { version } = updates.dataset;
  let shownStatus = null;
  for (;;) {
    // A page that has nothing to read yet is always filled.
    const isWaiting = document.querySelector("[data-waiting]");
    await new Promise((resume) => setTimeout(resume, isWaiting ? POLL_MS / 4 : POLL_MS));
    if (document.hidden) continue;
    const topics = encodeURIComponent(updates.dataset.topics);
    const [now, state] = await Promise.all([read(`/version?topics=${topics}`), read("/status")]);
    stopped.hidden = now !== null;
    if (state !== null && state !== shownStatus) status.innerHTML = shownStatus = state;
    if (now === null || now === version) continue;
    // Replacing the text would also take away a selection of it.
    const wantsMore = () => isWaiting || (follow.checked && getSelection().isCollapsed);
    const html = canFollow && wantsMore() && (await read(location.href));
    fresh.hidden = Boolean(html && wantsMore());
    if (!fresh.hidden) continue;
    const page = new DOMParser().parseFromString(html, "text/html");
    replaceLiveParts(page);
    version = page.getElementById("updates").dataset.version;
  }
}
all("#updates").forEach(watch);
