// What the page was written with: the JSON report, and what only the page needs.

/** Parses an embedded block. Characters that would reorder or hide text are spelled out as escapes. */
function read(id) {
  const spell = (found) => {
    if (found === "\\\\") return found;
    return found.length > 1 ? `\\${found}` : `\\\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`;
  };
  const steering = /\\(?:\\|u00[01].|[nrtbf])|[\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g;
  return JSON.parse(document.getElementById(id)?.textContent?.replace(steering, spell) ?? "{}");
}

export const report = read("report");
export const extras = read("extras");
