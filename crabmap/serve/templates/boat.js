"use strict";
let shown = { html: null, cameras: "[]" };

every(1, async () => {
  const answer = await ask("/live");
  showPlan(answer);
  byId("live").hidden = byId("cameras").hidden = !answer?.ok;
  if (!answer?.ok) return;
  const now = { html: answer.body.html, cameras: JSON.stringify(answer.body.cameras) };
  if (now.html !== shown.html) byId("live").innerHTML = now.html;
  if (now.cameras !== shown.cameras) byId("cameras").replaceChildren(...answer.body.cameras.map(viewsOf));
  shown = now;
});

function viewsOf(name) {
  const views = byId("camera").content.cloneNode(true);
  views.querySelector("h2").textContent = say("camera", { name });
  for (const image of views.querySelectorAll("img")) image.dataset.camera = name;
  return views;
}

every(1, async () => {
  for (const image of byId("cameras").querySelectorAll("img")) {
    const answer = await ask(`/camera/${image.dataset.kind}?${new URLSearchParams({ name: image.dataset.camera })}`);
    const picture = answer?.ok && answer.body.size ? answer.body : null;
    image.parentElement.classList.toggle("blank", !picture);
    if (!picture) continue;
    const before = image.src;
    image.src = URL.createObjectURL(picture);
    await image.decode().catch(() => {}); // it may have left the page meanwhile
    URL.revokeObjectURL(before);
  }
});

every(3, async () => {
  const answer = await ask("/track");
  if (!answer?.ok) return;
  byId("tracked").hidden = !answer.body.track.length;
  if (answer.body.track.length) drawTrack(answer.body.track);
});

function drawTrack(track) {
  const [lon, lat] = track[track.length - 1];
  const inMetres = ([x, y]) => [(x - lon) * 111320 * Math.cos((lat * Math.PI) / 180), (lat - y) * 110900];
  const extent = (points, axis) => {
    const values = points.map((point) => point[axis]);
    return [Math.min(...values), Math.max(...values)];
  };
  const holdsBoat = (ring) => [0, 1].every((axis) => extent(ring, axis)[0] < 10 && extent(ring, axis)[1] > -10);
  const line = track.map(inMetres);
  const banks = data.banks.map((ring) => ring.map(inMetres));
  const framed = line.concat(...banks.filter(holdsBoat));
  const [west, east] = extent(framed, 0);
  const [north, south] = extent(framed, 1);

  const { width, height } = byId("track");
  const context = byId("track").getContext("2d");
  const scale = Math.min((width - 80) / Math.max(east - west, 20), (height - 110) / Math.max(south - north, 20));
  const place = ([x, y]) => [width / 2 + scale * (x - (west + east) / 2), height / 2 - 15 + scale * (y - (north + south) / 2)];
  const stroke = (points, strokeStyle, lineWidth) => {
    Object.assign(context, { strokeStyle, lineWidth, lineJoin: "round" }).beginPath();
    for (const point of points) context.lineTo(...point);
    context.stroke();
  };
  context.clearRect(0, 0, width, height);
  for (const ring of banks) stroke(ring.map(place), "#8a969e", 3);
  stroke(line.map(place), "#1b5e9e", 4);
  Object.assign(context, { fillStyle: "#c2540a" }).beginPath();
  context.arc(...place([0, 0]), 11, 0, 2 * Math.PI);
  context.fill();

  const length = [1000, 500, 200, 100, 50, 20, 10, 5].find((metres) => metres * scale < width / 3) ?? 2;
  stroke([[20, height - 20], [20 + length * scale, height - 20]], "#1c2328", 3);
  Object.assign(context, { fillStyle: "#1c2328", font: "26px system-ui, sans-serif" });
  context.fillText(say("metres", { length }), 30 + length * scale, height - 12);
  context.fillText(`↑${say("north")}`, width - 64, 36);
}
