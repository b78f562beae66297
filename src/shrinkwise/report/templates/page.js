const MORE_ROWS = 100;
const alphabet = new Intl.Collator(undefined, { numeric: true });

/** Text without its case and accents. */
const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
/** The first number in a cell such as "+1,234.5% to 2,000%". Empty cells give NaN. */
const numberIn = (text) => parseFloat(text.replace(/[,<>]/g, ""));

function sorted(rows, column, isText, direction) {
  const keyed = rows.map((row) => {
    const text = row.cells[column].textContent;
    return { row, text, value: isText ? 0 : numberIn(text) };
  });
  const order = (a, b) => (isText ? alphabet.compare(a.text, b.text) : a.value - b.value);
  keyed.sort((a, b) => isNaN(a.value) - isNaN(b.value) || direction * order(a, b) || 0);
  return keyed.map(({ row }) => row);
}

/** Scale the small forest plots to the rows that are shown. */
function rescale(listing) {
  const places = [...listing.querySelectorAll(".strip i")].flatMap(({ style }) =>
    ["--r", "--l", "--h"].map((name) => Number(style.getPropertyValue(name))),
  );
  const from = Math.min(...places);
  listing.style.setProperty("--from", from);
  listing.style.setProperty("--width", Math.max(...places) - from || 1);
}

function enliven(listing) {
  const body = listing.querySelector("tbody");
  const headings = [...listing.querySelectorAll("th:not(.strip)")];
  const [search, count, more] = ["input", "output", ".more"].map((name) => listing.querySelector(name));
  const ranked = [...body.rows];
  const textsOf = (row) => headings.flatMap((th, at) => (th.matches(".text") ? row.cells[at].textContent : []));
  const names = new Map(ranked.map((row) => [row, folded(textsOf(row).join(" "))]));
  let rows = ranked;
  let limit = FIRST_ROWS;

  function show() {
    const words = folded(search.value).split(/\s+/);
    const found = rows.filter((row) => words.every((word) => names.get(row).includes(word)));
    const shown = found.slice(0, limit);
    for (const row of shown) row.hidden = false;
    body.replaceChildren(...shown);
    rescale(listing);
    count.value = `${shown.length.toLocaleString("en")} of ${found.length.toLocaleString("en")} rows shown`;
    more.hidden = shown.length === found.length;
  }

  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    button.addEventListener("click", () => {
      const rising = heading.getAttribute("aria-sort") !== "ascending";
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", rising ? "ascending" : "descending");
      rows = sorted(ranked, column, heading.matches(".text"), rising ? 1 : -1);
      show();
    });
  });
  search.addEventListener("input", show);
  more.addEventListener("click", () => {
    limit += MORE_ROWS;
    show();
  });
  listing.querySelector(".tools").hidden = false;
  show();
}

document.querySelectorAll(".searchable").forEach(enliven);
