// A click on a heading sorts by its column, and another reverses that. Unknown values stay last.
const collator = new Intl.Collator("en", { numeric: true });

function keyOf(cell) {
  if ("key" in cell.dataset) return Number(cell.dataset.key);
  return cell.textContent === "-" ? null : cell.textContent;
}

function order(a, b, sign) {
  if (a === null || b === null) return (a === null) - (b === null);
  const areNumbers = typeof a === "number" && typeof b === "number";
  return sign * (areNumbers ? a - b : collator.compare(a, b));
}

for (const heading of document.querySelectorAll(".sortable th")) {
  heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign === 1 ? "ascending" : "descending");
    const body = heading.closest("table").tBodies[0];
    const keyed = [...body.rows].map((row) => [keyOf(row.cells[heading.cellIndex]), row]);
    for (const [, row] of keyed.sort(([a], [b]) => order(a, b, sign))) body.append(row);
  });
}

// Not every browser opens a closed section when a link leads into it.
for (const link of document.querySelectorAll(".sortable a")) {
  link.addEventListener("click", () => {
    document.querySelector(link.hash).closest("details").open = true;
  });
}
