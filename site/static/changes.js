// The list of main's changes: by date or by size, all of them or the open ones.
"use strict";

const form = document.querySelector("form");
const list = document.querySelector("tbody");
const ROWS = [...list.rows];

function render(view) {
  const query = view.get("q") ?? "";
  if (form.q.value !== query) form.q.value = query;
  check(form.sort, view.get("sort") === "size" ? "size" : "");
  check(form.state, view.get("state") === "open" ? "open" : "");
  const shown = ROWS.filter((row) => (!form.state.value || "open" in row.dataset) && hasWords(row.textContent, query));
  list.replaceChildren(...(form.sort.value ? shown.sort((a, b) => b.dataset.size - a.dataset.size) : shown));
  form.querySelector("output").value = shown.length ? counted(shown.length, "commit") : "No commit fits this choice.";
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", ({ target: { name, value } }) => changeView({ [name]: value || null }));
form.hidden = false;
followView(render);
