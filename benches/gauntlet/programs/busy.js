const { execFileSync } = require("child_process");
const { pbkdf2 } = require("crypto");
const { Worker, isMainThread, parentPort } = require("worker_threads");
const { gzipSync } = require("zlib");

function churn() {
  const map = new Map();
  for (let i = 0; i < 1e6; i++) map.set((i * 31) % 50021, { text: `v${i}` });
  return gzipSync(JSON.stringify([...map])).length;
}

function caught(action) {
  try {
    action();
  } catch (error) {
    return error.name;
  }
}

if (isMainThread) {
  // A function `f` that loads from beyond its memory.
  const code = "0061736d010000000105016000017f030201000503010001070501016600000a09010700417f2802000b";
  const { f } = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(code, "hex"))).exports;
  const dive = () => dive() + 1;
  console.log(caught(f), caught(dive));
  for (const word of ["a", "b", "c"]) console.log(`${execFileSync("echo", [word])}`);
  new Worker(__filename).on("message", (length) =>
    pbkdf2("word", "salt", 1e5, 16, "sha256", (_, key) => console.log(length, churn(), key.toString("hex"))),
  );
} else {
  parentPort.postMessage(churn());
}
