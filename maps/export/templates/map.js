"use strict";
// Coordinates are metres north and east, so there is no base map to fetch.
document.getElementById("still").remove();
const colours = data.colours;
const map = L.map("map", {
  crs: L.CRS.Simple,
  renderer: L.canvas(),
  attributionControl: false,
  zoomSnap: 0,
  minZoom: -10,
  maxZoom: 8,
});
const bounds = L.polygon(data.water).getBounds();
map.fitBounds(bounds, { paddingTopLeft: [12, 12], paddingBottomRight: [12, 32] });
map.setMinZoom(map.getZoom() - 1);
L.control.scale({ imperial: false }).addTo(map);
languageButton.addEventListener("click", () => map.closePopup());

function popup(lines, jpeg) {
  const box = document.createElement("div");
  if (jpeg) box.append(Object.assign(new Image(), { src: `data:image/jpeg;base64,${jpeg}`, alt: say("without_picture") }));
  for (const line of lines) box.append(Object.assign(document.createElement("div"), { textContent: line }));
  return box;
}

// A canvas has no patterns, so the hatching is an SVG that shows through wherever no cell is filled.
map.createPane("under").style.zIndex = 300;
const hatching = { stroke: false, fillColor: "url(#hatch)", fillOpacity: 1, interactive: false };
L.polygon(data.water, { ...hatching, renderer: L.svg({ pane: "under" }) }).addTo(map);

const cells = data.cells.map(([shape, shade, certainty, change, [density, low, high, seen, viewed], visibility, seenPercent]) => {
  const range = { estimate: density.toFixed(2), low: low.toFixed(2), high: high.toFixed(2) };
  const describe = () =>
    popup([
      ...(shade ? [say("per_m2"), say("range", range)] : [say("not_surveyed")]),
      ...(viewed ? [`${say("seen")}: ${say("seen_on", { crabs: seen, area: viewed.toFixed(1) })}`] : []),
      ...(visibility ? [say("row", { label: say("how_seen"), value: `${seenPercent}%` })] : []),
      ...(change ? [say(change)] : []),
    ]);
  const fills = { density: shade, certainty: shade && colours[certainty], visibility: colours[visibility], change: colours[change] };
  return { fills, polygon: L.polygon(shape, { weight: 0.8, smoothFactor: 0 }).bindPopup(describe).addTo(map) };
});

const line = (shape, style) => L.polygon(shape, { fill: false, interactive: false, ...style });
if (data.hasBank) line(data.water, { color: colours.ink, weight: 1.5 }).addTo(map);
if (data.noGo.length) line(data.noGo, { color: colours.no_go, weight: 2.5, dashArray: "6 5" }).addTo(map);

// From the lowest to the highest.
const overlays = {
  density: L.featureGroup(data.hot.map((shape) => line(shape, { color: colours.hot, weight: 2 }))),
  track: L.polyline(data.track, { color: colours.track, weight: 1, opacity: 0.6, interactive: false }),
  gaps: L.featureGroup(
    data.gaps.map(([ends, cause]) => L.polyline(ends, { color: colours.gaps, weight: 7 }).bindPopup(() => popup([say(cause)]))),
  ),
  sightings: L.featureGroup(
    data.sightings.map(([place, seconds, confidence, jpeg]) => {
      const look = jpeg ? { radius: 5.5, weight: 1.5, fillColor: "#fff" } : { radius: 2.5, weight: 1, color: "#fff" };
      const describe = () => popup([new Date(seconds * 1000).toLocaleString(root.lang), `${say("confidence")}: ${confidence}`], jpeg);
      return L.circleMarker(place, { color: "#000", fillColor: "#000", fillOpacity: 1, ...look }).bindPopup(describe);
    }),
  ),
};

const form = document.getElementById("layers");
function showLayers() {
  const chosen = new Set([...form.querySelectorAll("input:checked")].map((input) => input.value));
  for (const { fills, polygon } of cells) {
    const fill = fills[form.elements.fill.value];
    polygon.setStyle({ color: fill, fillColor: fill, stroke: Boolean(fill), fillOpacity: fill ? 1 : 0 });
  }
  for (const [name, layer] of Object.entries(overlays)) {
    layer.remove();
    if (chosen.has(name)) layer.addTo(map);
  }
  document.getElementById("legend").dataset.fill = form.elements.fill.value;
  for (const key of document.querySelectorAll("[data-for]:not([data-for=always])")) {
    key.classList.toggle("on", chosen.has(key.dataset.for));
    key.classList.toggle("off", !chosen.has(key.dataset.for));
  }
}
form.hidden = false;
form.addEventListener("change", showLayers);
showLayers();
