"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const root = document.documentElement;
const say = (key, values = {}) => data.words[root.lang][key].replace(/{(\w+)}/g, (_, name) => values[name]);

root.lang = data.language || (navigator.language.startsWith("zh") ? "zh" : "en");
const languageButton = document.getElementById("language");
languageButton.hidden = false;
languageButton.addEventListener("click", () => {
  root.lang = root.lang === "zh" ? "en" : "zh";
});
