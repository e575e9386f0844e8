// Sorts a table by the column whose heading is clicked. A row of totals stays last.
const collator = new Intl.Collator(undefined, { numeric: true });

function sortTable(table, heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const rows = [...table.tBodies[0].rows];
  const totals = table.classList.contains("total") ? rows.splice(-1) : [];
  const keys = rows.map((row) => {
    const text = row.cells[heading.cellIndex].textContent.trim();
    return { row, text, number: parseFloat(text.replaceAll(",", "")), isBlank: ["", "-"].includes(text) };
  });
  const isNumeric = keys.every((key) => key.isBlank || !Number.isNaN(key.number));
  const compare = (a, b) => (isNumeric && a.number - b.number) || collator.compare(a.text, b.text);
  keys.sort((a, b) => a.isBlank - b.isBlank || sign * compare(a, b));
  table.tBodies[0].append(...keys.map((key) => key.row), ...totals);
}

for (const heading of document.querySelectorAll("thead th")) {
  const button = Object.assign(document.createElement("button"), { type: "button" });
  button.append(...heading.childNodes);
  heading.append(button);
  heading.addEventListener("click", () => sortTable(heading.closest("table"), heading));
}
