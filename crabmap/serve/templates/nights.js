"use strict";
const strip = byId("strip");
const season = byId("season");
const SEASON_WIDTH = 340;

function centre(night) {
  strip.scrollLeft = night.offsetLeft - (strip.clientWidth - night.offsetWidth) / 2;
}

// The season's chart shades the part of it that the strip shows.
function shadeWindow() {
  const nights = strip.children;
  const [first, last] = [strip.scrollLeft + 1, strip.scrollLeft + strip.clientWidth - 1].map((x) => {
    const night = nights[Math.min(Math.floor((x / strip.scrollWidth) * nights.length), nights.length - 1)];
    return SEASON_WIDTH * night.dataset.across;
  });
  byId("window").setAttribute("x", first - 3);
  byId("window").setAttribute("width", last - first + 6);
}

function goTo(event) {
  const across = new DOMPoint(event.clientX, 0).matrixTransform(season.getScreenCTM().inverse()).x / SEASON_WIDTH;
  const away = (night) => Math.abs(night.dataset.across - across);
  centre([...strip.children].reduce((best, night) => (away(night) < away(best) ? night : best)));
}

if (strip) centre(strip.querySelector(".focus"));
if (season) {
  shadeWindow();
  strip.addEventListener("scroll", shadeWindow);
  season.addEventListener("click", goTo);
  season.addEventListener("pointermove", (event) => event.buttons && goTo(event));
}
byId("pond")?.addEventListener("change", () => byId("pond").requestSubmit());
