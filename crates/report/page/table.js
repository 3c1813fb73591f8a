// Tables that sort, search and grow on demand.
import { fill, h, matches } from "#dom";

const PAGE = 15;

/**
 * A column of text.
 * @param {(text: string, row: any) => any} show
 */
export const words = (title, value, show = String) => ({ title, value, show, numeric: false });
/** A column of numbers, which sorts the largest first. */
export const numbers = (title, value, show) => ({ title, value, show, numeric: true });

/**
 * Lists the `rows` whose text holds `query`. With `pick`, the first column's cells are buttons that choose a row,
 * and the first for which `chosen` holds, or else the first of all, is chosen at once.
 * @param {any[]} columns
 * @param {any[]} rows
 * @param {{query?: string, pick?: Function, chosen?: (row: any) => boolean, limit?: number}} options
 */
export function table(columns, rows, { query = "", pick, chosen, limit = PAGE } = {}) {
  const texts = columns.filter((column) => !column.numeric);
  const found = rows.filter((row) => !query || texts.some((column) => matches(column.value(row) ?? "", query)));
  if (!found.length) return h("p", { class: "hint" }, rows.length ? "Nothing here matches the search." : "There are none.");
  let picked = pick && ((chosen && found.find(chosen)) ?? found[0]);
  const body = h("tbody", {});
  const more = h("button", { click: () => ((limit *= 4), draw()) });

  function choose(row, line) {
    body.querySelector(".picked")?.classList.remove("picked");
    line.classList.add("picked");
    pick?.((picked = row));
  }
  function cell(row, column, index) {
    const value = column.value(row);
    const shown = value == null ? "" : column.show(value, row);
    const click = (event) => choose(row, event.target.closest("tr"));
    const content = pick && index === 0 ? h("button", { class: "pick", click }, shown) : shown;
    return h("td", column.numeric ? { class: "number" } : { title: value ?? "" }, content);
  }
  function draw() {
    const line = (row) => h("tr", { class: row === picked ? "picked" : "" }, columns.map((it, at) => cell(row, it, at)));
    fill(body, found.slice(0, limit).map(line));
    fill(more, `Show more of the ${found.length}`).hidden = found.length <= limit;
  }
  function sort(column, heading) {
    const before = heading.getAttribute("aria-sort");
    const descending = before ? before === "ascending" : column.numeric;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    const key = (row) => column.value(row) ?? (column.numeric ? -Infinity : "");
    found.sort((one, other) => (descending ? d3.descending : d3.ascending)(key(one), key(other)));
    draw();
  }
  const headings = columns.map((column) => {
    const click = (event) => sort(column, event.target.closest("th"));
    return h("th", { scope: "col", class: column.numeric ? "number" : "" }, h("button", { click }, column.title));
  });
  draw();
  pick?.(picked);
  return h("div", { class: "table" }, h("table", {}, h("thead", {}, h("tr", {}, headings)), body), more);
}
