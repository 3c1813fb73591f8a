// The globals that the scripts in vendor/ define.
declare const d3: typeof import("d3") & typeof import("d3-sankey");
declare const dagre: typeof import("@dagrejs/dagre");
declare const Plot: typeof import("@observablehq/plot");
