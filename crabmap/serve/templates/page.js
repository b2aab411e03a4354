"use strict";
const byId = (id) => document.getElementById(id);
const embedded = (id) => JSON.parse(byId(id)?.textContent ?? "{}");
const data = embedded("data");
const words = embedded("words");
const say = (key, values = {}) => words[key].replace(/{(\w+)}/g, (_, name) => values[name]);
const pause = (seconds) => new Promise((done) => setTimeout(done, 1000 * seconds));

// Null if the boat cannot be reached, which the page then says.
async function ask(url, options = {}, patienceSeconds = 6) {
  const giveUp = new AbortController();
  const timer = setTimeout(() => giveUp.abort(), 1000 * patienceSeconds);
  try {
    const response = await fetch(url, { ...options, signal: giveUp.signal });
    if (response.redirected || response.status === 401) location.assign("/login");
    const json = response.headers.get("Content-Type") === "application/json";
    const body = await (json ? response.json() : response.blob());
    byId("offline").hidden = true;
    return { ok: response.ok && !response.redirected, body };
  } catch {
    byId("offline").hidden = false;
    return null;
  } finally {
    clearTimeout(timer);
  }
}

// One request at a time, and none from a phone in a pocket.
async function every(seconds, work) {
  for (;;) {
    if (!document.hidden) await work();
    await pause(seconds);
  }
}

let leaving = false;
let sentForm = null;
async function showWork() {
  if (leaving) return;
  leaving = true;
  await pause(0.4);
  while (leaving) {
    byId("busy").hidden = false;
    const answer = await ask("/progress");
    if (answer?.body.done) byId("busy").lastElementChild.value = answer.body.done;
    else byId("busy").lastElementChild.removeAttribute("value");
    if (!answer) stopWork();
    await pause(0.7);
  }
}
function stopWork() {
  leaving = false;
  sentForm = null;
  byId("busy").hidden = true;
}
addEventListener("pagehide", stopWork);
byId("busy").addEventListener("click", stopWork); // the browser does not say when a person cancels a visit
addEventListener("click", (event) => {
  const elsewhere = event.ctrlKey || event.metaKey || event.shiftKey;
  if (event.target.closest('a[href]:not(.files a, [href^="#"])') && !elsewhere && !event.defaultPrevented) showWork();
});

addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented) return;
  const bytes = [...form.querySelectorAll("[type=file]")].reduce((sum, input) => sum + (input.files[0]?.size ?? 0), 0);
  if (bytes > Number(form.dataset.mostBytes)) {
    event.preventDefault();
    alert(form.dataset.tooLarge);
  } else if (form === sentForm || (form.dataset.confirm && !confirm(form.dataset.confirm))) event.preventDefault();
  else {
    if (form.method === "post" && form.id !== "stop") sentForm = form; // a second tap must not send it again
    showWork();
  }
});

// The boat knows only UTC, and the phone knows the farm's time zone.
for (const element of document.querySelectorAll("[data-time-s]")) {
  const style = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  element.prepend(new Date(1000 * element.dataset.timeS).toLocaleString(document.documentElement.lang, style));
}

function showChosen() {
  const chosen = document.querySelector("[name=source]:checked")?.value;
  for (const part of document.querySelectorAll("[data-source]")) part.hidden = part.dataset.source !== chosen;
}
addEventListener("change", showChosen);
showChosen();
