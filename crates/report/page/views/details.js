// The sections of the text report, with tables that sort.
import { extras } from "#data";
import { h } from "#dom";
import { numbers, table, words } from "#table";

const SCALES = { µs: 1e3, ms: 1e6, s: 1e9, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, k: 1e3, M: 1e6, G: 1e9 };

/** The size of a figure that is written with its unit. */
function amount(text) {
  const [, digits, unit] = text.replaceAll(",", "").match(/(-?[\d.]+) ?([a-zµ]*)/i) ?? [];
  return digits ? Number(digits) * (SCALES[unit] ?? 1) : -Infinity;
}

function column(heading, index) {
  const text = (row) => row[1][index];
  if (heading.startsWith(">")) return numbers(heading.slice(1), (row) => amount(text(row)), (_, row) => text(row));
  return words(heading, text, (it) => h("code", {}, it));
}

function part({ Heading, Line, Table }, query) {
  if (Table) return table(Table[0].map(column), Table[1], { query, limit: Infinity });
  return Line ? h("p", { class: `line ${Line[0].toLowerCase()}` }, Line[1].includes("  whyprof ") ? h("code", {}, Line[1]) : Line[1]) : h("h2", {}, Heading);
}

/** A section's headings, lines and tables. */
export const written = (parts, query) => h("section", {}, parts.map((it) => part(it, query)));

export const details = ({ query }) => extras.details.map((parts) => written(parts, query));
