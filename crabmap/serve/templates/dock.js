"use strict";
// The map's units are metres east and south.
byId("dock-map").addEventListener("click", (event) => {
  const toMap = byId("dock-map").getScreenCTM().inverse();
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(toMap);
  byId("dock").setAttribute("d", `M${x} ${y}h0`);
  byId("docking").elements.east_m.value = x.toFixed(2);
  byId("docking").elements.north_m.value = (-y).toFixed(2);
  byId("keep-dock").disabled = false;
});
