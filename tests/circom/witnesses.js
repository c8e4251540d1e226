// Computes witnesses with snarkjs' calculator, kept loaded.
//
//   node witnesses.js each WASM INPUTS FOLDER   for each line of JSON in INPUTS, writes N.wtns, or N.error with the message
//   node witnesses.js time WASM INPUT RUNS      prints the median time of a witness in ms, after a warm-up

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { WitnessCalculatorBuilder } from "circom_runtime";

const [action, wasm, inputs, last] = process.argv.slice(2);
const load = () => WitnessCalculatorBuilder(readFileSync(wasm), { memorySize: 1 });
let calculator = await load();

if (action === "each") {
  console.log = console.error = () => {};
  for (const [index, line] of readFileSync(inputs, "utf8").trim().split("\n").entries()) {
    try {
      writeFileSync(join(last, `${index}.wtns`), await calculator.calculateWTNSBin(JSON.parse(line)));
    } catch (error) {
      writeFileSync(join(last, `${index}.error`), String(error));
      // It keeps a failure's messages for ever.
      calculator = await load();
    }
  }
} else {
  const text = readFileSync(inputs, "utf8");
  const times = [];
  for (let run = -5; run < Number(last); run++) {
    const start = performance.now();
    await calculator.calculateWTNSBin(JSON.parse(text));
    if (run >= 0) times.push(performance.now() - start);
  }
  console.log(times.sort((a, b) => a - b)[times.length >> 1].toFixed(2));
}
