// Numbers and names as people read them.

function scaled(amount, units) {
  const [scale, unit] = units.find(([scale]) => Math.abs(amount) >= scale) ?? units.at(-1);
  return `${Number((amount / scale).toPrecision(3))} ${unit}`;
}

export const duration = (ns) => scaled(ns, [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]]);
export const bytes = (amount) => scaled(amount, [[2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"], [1, "B"]]);
export const percent = d3.format(".1%");
export const count = d3.format(",.0f");
export const address = (at) => `0x${at.toString(16)}`;
export const interval = ({ low, high }) => `${percent(low)} to ${percent(high)}`;
export const shortened = (text, width) => (text.length > width ? `${text.slice(0, width)}…` : text);
/** FILE:LINE without its folder. Any other name stays whole. */
export const brief = (name) => name.replace(/^.*\/(?=[^/]*:\d+$)/, "");
export const verdict = (key) => key.replaceAll("_", " ");
