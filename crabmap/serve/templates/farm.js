"use strict";
const onlyMarked = byId("only-marked");
function showMarked() {
  for (const rows of document.querySelectorAll("#farm .unmarked")) rows.hidden = onlyMarked?.checked;
}
onlyMarked?.addEventListener("change", showMarked);
addEventListener("pageshow", showMarked); // going back restores the tick

document.querySelector("[data-submit]")?.addEventListener("change", (event) => event.target.form.requestSubmit());

// A round of 40 ponds takes long, and leads out of the boat's Wi-Fi. So what is typed is kept until it has been saved.
const DRAFT_KEY = "readings-draft";
const DRAFT_LASTS_MS = 6 * 3600 * 1000; // yesterday's figures must not pass for today's
const drafted = document.querySelector("[data-keeps-draft]");
if (drafted) {
  const boxes = [...drafted.querySelectorAll("input:not([type=hidden])")];
  const { typedMs, texts } = JSON.parse(localStorage.getItem(DRAFT_KEY)) ?? {};
  if (Date.now() - typedMs < DRAFT_LASTS_MS && !("refused" in drafted.dataset)) {
    for (const box of boxes) box.value = texts[box.name] ?? "";
    drafted.querySelector("details").open = Boolean(texts.day);
  }
  drafted.addEventListener("input", () => {
    const typed = Object.fromEntries(boxes.map((box) => [box.name, box.value]));
    localStorage.setItem(DRAFT_KEY, JSON.stringify({ typedMs: Date.now(), texts: typed }));
  });
} else if (/\/ponds\/readings(\?lang=\w+)?$/.test(document.referrer) && document.querySelector("body > .good")) {
  localStorage.removeItem(DRAFT_KEY);
}

// What is typed for all ponds shows in each box that it will fill.
function showForAll() {
  for (const shared of document.querySelectorAll("#for-all input")) {
    for (const own of document.querySelectorAll(`[name^="${shared.name}:"]`)) own.placeholder = shared.value;
  }
}
byId("for-all")?.addEventListener("input", showForAll);
showForAll();

// Enter goes down the column, as a farmer goes from pond to pond with one meter. In the last row it saves.
document.querySelector("#readings table")?.addEventListener("keydown", (event) => {
  const cell = event.target.closest("td");
  const below = cell?.parentElement.nextElementSibling?.cells[cell.cellIndex].querySelector("input");
  if (event.key !== "Enter" || !below) return;
  event.preventDefault();
  below.focus();
});

function blanked(element) {
  for (const input of element.querySelectorAll("input")) {
    input.value = "";
    input.removeAttribute("aria-invalid");
  }
  return element;
}

// The last row or column is only blanked, since a new one is made by copying it.
const TABLE_EDITS = {
  "add-row"(table) {
    const body = table.tBodies[0];
    body.appendChild(blanked(body.lastElementChild.cloneNode(true))).querySelector("input").focus();
  },
  "remove-row"(table, cell) {
    if (table.tBodies[0].rows.length > 1) cell.parentElement.remove();
    else blanked(cell.parentElement);
  },
  "add-column"(table) {
    for (const row of table.rows) {
      const last = row.lastElementChild.previousElementSibling;
      last.after(blanked(last.cloneNode(true)));
    }
    [...table.tHead.querySelectorAll("input")].pop().focus();
  },
  "remove-column"(table, { cellIndex }) {
    for (const row of table.rows) {
      if (row.cells.length > 3) row.deleteCell(cellIndex);
      else blanked(row.cells[cellIndex]);
    }
  },
};

addEventListener("click", ({ target }) => {
  const edit = TABLE_EDITS[target.dataset?.edit];
  if (!edit) return;
  const editable = target.closest(".editable");
  const table = editable.querySelector("table");
  edit(table, target.closest("td"));
  editable.querySelector("[name$=_columns]").value = table.rows[0].cells.length - 1;
});
