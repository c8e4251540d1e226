//! Witness calculators, which circom compiles from `tests/circom/witnesses`, against snarkjs' own.

use crate::support::{Workdir, execute, fixtures, program, repository};
use num_bigint::{BigInt, BigUint, Sign};
use proofrack_circuits::write_wtns_on;
use proofrack_groth16::CurveKind;
use proofrack_prover::{Calculator, Run};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use serde_json::json;
use std::process::Command;
use std::time::Duration;

impl Workdir {
    /// Compiles a template of `tests/circom/witnesses` into `circuit.r1cs`, `circuit.sym` and `circuit_js/circuit.wasm`.
    pub fn compile(self, template: &str, curve: CurveKind) -> Self {
        for file in repository("tests/circom/witnesses").read_dir().unwrap().map(Result::unwrap) {
            std::fs::copy(file.path(), self.folder().join(file.file_name())).unwrap();
        }
        let file = template.to_lowercase();
        self.write(
            "circuit.circom",
            format!("pragma circom 2.2.0;\ninclude \"{file}.circom\";\ncomponent main = {template}();"),
        );
        let prime = if curve == CurveKind::Bn254 { "bn128" } else { "bls12381" };
        let arguments = format!("circuit.circom --r1cs --sym --wasm --O0 --prime {prime}");
        execute(&mut self.command(&repository("tests/circom/node_modules/.bin/circom2"), &arguments))
            .exits(0);
        self
    }

    fn calculator(&self) -> Calculator {
        Calculator::open(&self.path(WASM), Some(&self.path("cache"))).unwrap()
    }

    /// Replaces the first place in the module that has these bytes.
    pub fn patch_module(&self, from: &[u8], to: &[u8]) {
        self.edit(WASM, |module| {
            let place = module.windows(from.len()).position(|bytes| bytes == from).unwrap();
            module[place..][..to.len()].copy_from_slice(to);
        });
    }
}

pub const WASM: &str = "circuit_js/circuit.wasm";

fn calculate(calculator: &Calculator, json: &str, run: Run<'_>) -> Result<Vec<u8>, String> {
    let witness =
        calculator.read_input("input", json.as_bytes()).and_then(|input| calculator.calculate(&input, run));
    let (witness, mut file) = (witness.map_err(|error| error.to_string())?, Vec::new());
    write_wtns_on(calculator.curve(), witness.view(), &mut file).unwrap();
    Ok(file)
}

/// Most lie near a bound of the short form, of a limb, of a shift, of the sign or of the field.
fn random_value(curve: CurveKind, random: &mut StdRng) -> String {
    let r = BigUint::from_bytes_le(curve.modulus().limbs.map(u64::to_le_bytes).as_flattened());
    let power = |exponent: &u32| BigUint::from(1u8) << exponent;
    let magnitude = match random.gen_range(0..8) {
        0..3 => BigUint::from(*[0u8, 1, 2, 3, 31, 32, 64, 253, 254, 255].choose(random).unwrap()),
        3 => power([8, 31, 32, 64, 128, 253, 254].choose(random).unwrap()) - random.gen_range(0..2u8),
        4 => (r >> random.gen_range(0..2)) + 1u8 - random.gen_range(0..3u8),
        _ => BigUint::from_bytes_le(&random.r#gen::<[u8; 32]>()) >> random.gen_range(0..256),
    };
    match random.gen_range(0..5) {
        0 => BigInt::from_biguint(Sign::Minus, magnitude).to_string(),
        1 => format!("{magnitude:#x}"),
        _ => magnitude.to_string(),
    }
}

/// Gives both calculators random arrays `a` and `b`. Returns how many inputs failed, in both at the same place.
fn compare_with_snarkjs(dir: &Workdir, calculator: &Calculator, inputs: usize) -> usize {
    let mut random = StdRng::seed_from_u64(17);
    let mut array = || {
        Vec::from_iter(
            (0..calculator.input_values() / 2).map(|_| random_value(calculator.curve(), &mut random)),
        )
    };
    let inputs = Vec::from_iter((0..inputs).map(|_| json!({ "a": array(), "b": array() }).to_string()));
    dir.write("inputs", inputs.join("\n"));
    let mut node = Command::new(program("node"));
    execute(
        node.arg(repository("tests/circom/witnesses.js"))
            .args(["each", WASM, "inputs", "."])
            .current_dir(dir.folder()),
    )
    .exits(0);
    let fails = |(index, input): (usize, &String)| match calculate(calculator, input, Run::default()) {
        Ok(witness) => {
            assert!(
                std::fs::read(dir.path(&format!("{index}.wtns"))).is_ok_and(|theirs| theirs == witness),
                "{input}"
            );
            false
        }
        Err(ours) => {
            let theirs = String::from_utf8(dir.read(&format!("{index}.error"))).unwrap();
            let places =
                theirs.split("Error in ").skip(1).map(|place| place.trim().replace(" line: ", ", line "));
            let expected = match theirs.contains("by zero") {
                true => "the circuit divides by zero".into(),
                false => format!("an assertion fails in {}", Vec::from_iter(places).join(", within ")),
            };
            assert!(ours.starts_with(&format!("input: {expected}")), "{input}\n{ours}\n{theirs}");
            true
        }
    };
    inputs.iter().enumerate().map(fails).filter(|&failed| failed).count()
}

#[test]
#[cfg_attr(not(has_snarkjs), ignore = "it needs Node.js, and `npm install` in tests/circom")]
fn a_flattened_module_equals_snarkjs_on_every_operator_and_branch() {
    for (template, curve) in
        ["Operators", "Branches"].into_iter().flat_map(|it| CurveKind::ALL.map(|curve| (it, curve)))
    {
        let dir = Workdir::empty().compile(template, curve);
        // The second comes from the cache.
        let calculator = [(); 2].map(|()| dir.calculator()).into_iter().next_back().unwrap();
        assert_eq!(calculator.why_compiled(), None);
        let failures = compare_with_snarkjs(&dir, &calculator, 300);
        assert!(
            if template == "Branches" { (10..150).contains(&failures) } else { failures == 0 },
            "{failures}"
        );
    }
}

#[test]
#[cfg_attr(not(has_snarkjs), ignore = "it needs Node.js, and `npm install` in tests/circom")]
fn a_module_whose_loop_a_signal_ends_is_compiled_and_equals_snarkjs() {
    for curve in CurveKind::ALL {
        let dir = Workdir::empty().compile("Loops", curve);
        let calculator = [(); 2].map(|()| dir.calculator()).into_iter().next_back().unwrap();
        assert_eq!(calculator.why_compiled(), Some("a signal decides when a loop ends"));
        assert!((3..50).contains(&compare_with_snarkjs(&dir, &calculator, 100)));
    }
}

#[test]
#[cfg_attr(not(has_snarkjs), ignore = "it needs Node.js, and `npm install` in tests/circom")]
fn a_module_with_circoms_names_and_other_arithmetic_is_run_as_it_is() {
    let dir = Workdir::empty().compile("Operators", CurveKind::Bn254);
    let input = json!({ "a": [1, 2, 3, 4], "b": [5, 6, 7, 8] }).to_string();
    let before = calculate(&dir.calculator(), &input, Run::default()).unwrap();
    // This takes one bit from the mask of `~`, `<<`, `|` and `^`.
    dir.patch_module(
        b"\x42\xff\xff\xff\xff\xff\xff\xff\xff\x3f",
        b"\x42\xff\xff\xff\xff\xff\xff\xff\xff\x1f",
    );
    let calculator = dir.calculator();
    assert_eq!(calculator.why_compiled(), Some("its field arithmetic is not circom's own"));
    assert!(calculate(&calculator, &input, Run::default()).unwrap() != before);
    assert_eq!(compare_with_snarkjs(&dir, &calculator, 30), 0);
}

#[test]
#[cfg_attr(not(has_snarkjs), ignore = "it needs Node.js, and `npm install` in tests/circom")]
fn a_module_is_stopped_at_its_limits_and_then_serves_the_next_input() {
    let calculator = Workdir::empty().compile("Runaway", CurveKind::Bn254).calculator();
    let (endless, limited) = (
        r#"{"time": -1, "memory": 0}"#,
        Run { time_limit: Some(Duration::from_millis(50)), ..Run::default() },
    );
    for (input, run, expected) in [
        (endless, limited, "it was stopped at its time limit, of 50ms"),
        (endless, Run { is_abandoned: Some(&|| true), ..Run::default() }, "no longer wanted"),
        (r#"{"time": 0, "memory": 1000}"#, Run::default(), "it was stopped at its limit on memory"),
    ] {
        let error = calculate(&calculator, input, run).unwrap_err();
        assert!(error.ends_with(expected), "{error}");
    }
    // 7 turns, and the odd numbers up to 5.
    let witness = calculate(&calculator, r#"{"time": 7, "memory": 5}"#, Run::default()).unwrap();
    assert_eq!(witness[76 + 32], 7 + 1 + 3 + 5);
}

#[test]
#[cfg_attr(not(has_fixtures), ignore = "it needs PROOFRACK_FIXTURES")]
fn semaphores_witness_is_snarkjs_and_rlns_graph_agrees_with_its_module() {
    let app = |file: &str| fixtures().join("apps").join(file);
    let witness = |file, input: &str| {
        let calculator = Calculator::open(&app(file), None).unwrap();
        assert_eq!(calculator.why_compiled(), None);
        calculate(&calculator, input, Run::default()).unwrap()
    };
    let input = std::fs::read_to_string(app("semaphore-20/input.json")).unwrap();
    assert!(
        witness("semaphore-20/circuit.wasm", &input)
            == std::fs::read(app("semaphore-20/witness.wtns")).unwrap()
    );

    let (siblings, path): (Vec<_>, Vec<_>) = (0..20).map(|level| (-level, level % 3 % 2)).unzip();
    let input = json!({
        "identitySecret": "-77", "userMessageLimit": 100, "messageId": 3, "x": "0xabc", "externalNullifier": 5,
        "pathElements": siblings, "identityPathIndex": path,
    });
    let [graph, module] =
        ["rln-graph/graph.bin", "rln-graph/circuit.wasm"].map(|file| witness(file, &input.to_string()));
    assert!(graph == module);
}
