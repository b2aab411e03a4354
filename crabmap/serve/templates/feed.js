"use strict";
// The boat's plan and the offer, on the Boat tab and the Feed tab.
const drawn = { ...data.parts };
const ownForm = byId("make");
let chosen = data.chosen;
let typed = data.typed;
let offerRequests = 0;

// Only what has changed is drawn again, so that a tap cannot fall between two drawings.
function redraw(id, name, parts) {
  if (parts[name] === undefined || parts[name] === drawn[name]) return false;
  byId(id).innerHTML = drawn[name] = parts[name];
  return true;
}

// What was true when contact was lost must not pass for the present.
function showPlan(answer) {
  byId("plan-state").hidden = byId("rest").hidden = !answer?.ok;
  if (!answer?.ok) return;
  const wasPlanned = !byId("stoppable").hidden;
  byId("stoppable").hidden = !answer.body.planned;
  redraw("plan-state", "plan", answer.body);
  if (redraw("rest-buttons", "rest", answer.body) || wasPlanned !== answer.body.planned) holdTaps();
}

// A finger that was on its way to one plan must not land on another.
async function holdTaps() {
  const buttons = document.querySelectorAll("#use-offer, #rest button");
  for (const button of buttons) button.disabled = true;
  await pause(0.7);
  for (const button of buttons) button.disabled = false;
}

async function showOffer() {
  const request = ++offerRequests;
  const query = new URLSearchParams({ ...(chosen && { pond: chosen }), ...(ownForm && { round: 1 }) });
  const answer = await ask(`/feed/offer?${query}`);
  if (request !== offerRequests || leaving) return;
  byId("offer").hidden = !answer?.ok;
  if (!answer?.ok) return;
  const parts = answer.body;
  const figure = byId("offer").elements.ration_kg;
  const isTyping = figure && (figure.value || figure === document.activeElement);
  if (isTyping && [null, drawn.pond].includes(parts.pond)) return;

  const wasOpen = byId("working")?.open && parts.pond === drawn.pond;
  const hadButton = Boolean(byId("use-offer"));
  if (redraw("offered", "offer", parts) && hadButton) holdTaps();
  if (wasOpen && byId("working")) byId("working").open = true;
  drawn.pond = parts.pond;
  if (!ownForm) return;
  redraw("round", "round", parts);
  drawn.rations = parts.rations ?? drawn.rations;
  const { pond, ration_kg } = ownForm.elements;
  if (typed || document.activeElement === ration_kg) return;
  if (parts.pond && parts.pond !== pond.value) pond.value = parts.pond;
  fillRation();
}

function fillRation() {
  const rations = new Map(Object.entries(drawn.rations ?? {}));
  ownForm.elements.ration_kg.value = rations.get(ownForm.elements.pond.value) ?? "";
}

if (ownForm) {
  ownForm.elements.ration_kg.addEventListener("input", () => (typed = true));
  ownForm.elements.ration_kg.addEventListener("focus", (event) => event.target.select());
  ownForm.elements.pond.addEventListener("change", (event) => {
    chosen = event.target.value;
    if (!typed) fillRation();
    byId("offered").innerHTML = drawn.offer = "";
    showOffer();
  });
}
if (byId("offer")) every(1, showOffer);
if (byId("current") && !byId("live")) every(1, async () => showPlan(await ask("/feed/live")));
