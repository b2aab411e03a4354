const $ = (selector) => document.querySelector(selector);
const KEYS = { arrowleft: "left", arrowright: "right", p: "score", u: "undo" };
let observer = "", state = { stage: "join" }, zoom = 1, showsRaw = false, drawings = 0, queue = Promise.resolve();

const picture = (place, which) => `/picture/${place}/${which}?` + new URLSearchParams({ observer, drawing: drawings });

// One at a time. An answer holds the turn that was on show when it was given.
function act(action) {
  const body = JSON.stringify({ observer, turn: state.turn, ...action });
  queue = queue.then(async () => {
    try {
      const response = await fetch("/act", { method: "POST", headers: { "Content-Type": "application/json" }, body });
      if (!response.ok) throw new Error(await response.text());
      showsRaw = false;
      await draw(await response.json());
      $("#problem").hidden = true;
    } catch (error) {
      $("#problem").textContent = `That may not have been saved. Is crabmap still running? (${error.message})`;
      $("#problem").hidden = false;
      if (state.stage === "review") drawCards();
    }
  });
}

async function draw(next) {
  if (next.stage === "choose") {
    drawings++;
    const place = Math.floor(next.turn / next.rounds);
    const images = ["left", "right"].map((side) => {
      const image = $("#" + side).cloneNode();
      image.src = picture(place, showsRaw ? "raw" : side);
      return image;
    });
    await Promise.all(images.map((image) => image.decode()));
    for (const image of images) $("#" + image.id).replaceWith(image);
    $("#where").textContent = `Picture ${place + 1} of ${next.pictures}, pair ${next.turn % next.rounds + 1} of ${next.rounds}`;
    $("progress").value = next.turn / next.rounds / next.pictures;
    $("#raw").ariaPressed = showsRaw;
    for (const name of ["left", "right", "score"]) $(`[data-do=${name}]`).disabled = showsRaw;
  }
  const entersReview = next.stage === "review" && state.stage !== "review";
  state = next;
  if (entersReview) drawCards();
  for (const stage of ["join", "choose", "review", "done"]) $("#" + stage).hidden = stage !== state.stage;
}

function drawCards() {
  const make = (tag, values, ...children) => {
    const element = Object.assign(document.createElement(tag), values);
    element.append(...children);
    return element;
  };
  $(".cards").replaceChildren(...Array.from({ length: state.pictures }, (_, place) => {
    const images = ["raw", "chosen"].map((alt) => make("img", { loading: "lazy", alt, src: picture(place, alt) }));
    const onchange = (event) => act({ do: event.target.checked ? "remove" : "keep", place });
    const box = make("input", { type: "checkbox", checked: state.removed.includes(place), onchange });
    return make("label", {}, make("div", { className: "pair" }, ...images), box, " Not good enough");
  }));
}

function setZoom(value) {
  zoom = Math.min(8, Math.max(1, value));
  $("#choose").style.setProperty("--zoom", zoom);
}

$("#join").onsubmit = (event) => {
  event.preventDefault();
  if ((observer = $("#name").value.trim())) act({ do: "join" });
};
$("#another").onclick = () => location.reload();
$("#zoom").onclick = () => setZoom(zoom > 1 ? 1 : 3);
$("#raw").onclick = () => (queue = queue.then(() => ((showsRaw = !showsRaw), draw(state))).catch(() => {}));
for (const button of document.querySelectorAll("[data-do]")) button.onclick = () => act({ do: button.dataset.do });
for (const pane of document.querySelectorAll(".pane")) {
  pane.onclick = $("#zoom").onclick;
  pane.onwheel = (event) => (event.preventDefault(), setZoom(zoom * (event.deltaY < 0 ? 1.25 : 0.8)));
  pane.onpointermove = (event) => {
    const box = pane.getBoundingClientRect();
    $("#choose").style.setProperty("--at", `${event.clientX - box.left}px ${event.clientY - box.top}px`);
  };
}
document.onkeydown = (event) => {
  if (state.stage !== "choose" || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  $(KEYS[key] ? `#choose [data-do=${KEYS[key]}]` : { z: "#zoom", r: "#raw" }[key] ?? "#nothing")?.click();
};
