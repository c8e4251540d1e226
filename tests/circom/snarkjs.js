// Runs snarkjs on several folders in one process, because setting a curve up takes it longer than the work.
//
//   node snarkjs.js ceremony CURVE FOLDER…   from circuit.r1cs, circuit.wasm and input.json, makes
//                                            circuit_0.zkey, circuit_final.zkey, verification_key.json and
//                                            witness.wtns, and then proves
//   node snarkjs.js prove CURVE FOLDER…      writes their_proof.json and their_public.json
//   node snarkjs.js verify CURVE FOLDER…     prints a line of JSON on proof.json and public.json of each folder

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { curves, groth16, powersOfTau, wtns, zKey } from "snarkjs";

/** log2 of the largest domain among the circuits. */
const POWER = 5;

/** @type {(folder: string, name: string) => any} */
const read = (folder, name) => JSON.parse(readFileSync(join(folder, name), "utf8"));

/** @type {(folder: string, name: string, value: unknown) => void} */
const write = (folder, name, value) => writeFileSync(join(folder, name), JSON.stringify(value, null, 1));

/** @type {(curve: object, folders: string[]) => Promise<void>} */
async function ceremony(curve, folders) {
  const [empty, contributed, powers] = [0, 1, 2].map(() => ({ type: "mem" }));
  await powersOfTau.newAccumulator(curve, POWER, empty);
  await powersOfTau.contribute(empty, contributed, "test", "phase 1");
  await powersOfTau.preparePhase2(contributed, powers);
  for (const folder of folders) {
    const [first, final] = ["circuit_0.zkey", "circuit_final.zkey"].map((name) => join(folder, name));
    await zKey.newZKey(join(folder, "circuit.r1cs"), powers, first);
    await zKey.contribute(first, final, "test", "phase 2");
    write(folder, "verification_key.json", await zKey.exportVerificationKey(final));
    await wtns.calculate(read(folder, "input.json"), join(folder, "circuit.wasm"), join(folder, "witness.wtns"));
  }
  await prove(curve, folders);
}

/** @type {(curve: object, folders: string[]) => Promise<void>} */
async function prove(_curve, folders) {
  for (const folder of folders) {
    const made = await groth16.prove(join(folder, "circuit_final.zkey"), join(folder, "witness.wtns"));
    write(folder, "their_proof.json", made.proof);
    write(folder, "their_public.json", made.publicSignals);
  }
}

/** @type {(curve: object, folders: string[]) => Promise<void>} */
async function verify(_curve, folders) {
  for (const folder of folders) {
    const [proof, inputs] = [read(folder, "proof.json"), read(folder, "public.json")];
    const key = read(folder, "verification_key.json");
    const valid = await groth16.verify(key, inputs, proof);
    // A verifier that accepts this too would show nothing by accepting the proof.
    const swapped = await groth16.verify(key, inputs, { ...proof, pi_a: proof.pi_c, pi_c: proof.pi_a });
    console.log(JSON.stringify({ valid, swapped, calldata: await groth16.exportSolidityCallData(proof, inputs) }));
  }
}

const [action, curveName, ...folders] = process.argv.slice(2);
const curve = await curves.getCurveFromName(curveName);
await { ceremony, prove, verify }[action](curve, folders);
await curve.terminate();
