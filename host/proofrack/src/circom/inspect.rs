//! `proofrack inspect`.

use super::memory::Memory;
use crate::Context;
use crate::exit::{Code, Outcome};
use proofrack_engine::Result;
use proofrack_formats::{
    FileKind, ProvingKey, R1cs, Source, WitnessFile, read_proof, read_scalars, read_verifying_key,
};
use proofrack_groth16::{CurveKind, VerifyingKey};
use serde::Serialize;
use serde_json::{Map, Value, json};
use std::fmt::Display;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Inspect {
    /// A proving or verifying key, circuit, witness, proof or list of public inputs
    file: PathBuf,

    /// Also test that every point of a proving key is in its subgroup
    #[arg(long)]
    check: bool,
}

/// What is known of a file, for people and for scripts.
#[derive(Default)]
struct Facts {
    lines: Vec<String>,
    json: Map<String, Value>,
}

pub fn run(args: &Inspect, context: &Context) -> Result<Outcome> {
    let (source, progress, mut facts) = (Source::open(&args.file)?, context.progress(), Facts::default());
    progress.say(format!("reading {}", source.name()));
    let bytes = match FileKind::of(&source) {
        FileKind::Zkey | FileKind::Parameters => {
            let key = ProvingKey::open(source)?;
            facts.proving_key(&key)?;
            if args.check {
                progress.say("testing every point");
                let points = key.check_points()?;
                facts.add("checked_points", points, format_args!("{points}, each in its subgroup"));
            }
            key.source().bytes()
        }
        FileKind::VerifyingKey => {
            facts.kind("verifying_key", "a verifying key");
            facts.verifying_key(&read_verifying_key(&source)?);
            source.bytes()
        }
        FileKind::Circuit => {
            let r1cs = R1cs::open(source)?;
            facts.circuit(&r1cs)?;
            r1cs.source().bytes()
        }
        FileKind::Witness | FileKind::JsonWitness => {
            let file = WitnessFile::open(source, None)?;
            facts.witness(&file)?;
            file.source().bytes()
        }
        FileKind::Proof => {
            facts.kind("proof", "a proof, whose points are in their subgroups");
            facts.curve(read_proof(&source, None)?.curve());
            source.bytes()
        }
        FileKind::PublicInputs => {
            facts.kind("public_inputs", "a list of public inputs");
            // The list does not name its curve, so it is held to the larger modulus.
            facts.count("public_inputs", read_scalars(&source, CurveKind::Bls12_381)?.len());
            source.bytes()
        }
        _ => return Err(source.is_not("a key, circuit, witness, proof or list of public inputs").into()),
    };
    facts.add("file_bytes", bytes, bytesize::ByteSize(bytes));
    Ok(Outcome { code: Code::Success, lines: facts.lines, json: facts.json.into() })
}

impl Facts {
    fn add(&mut self, field: &str, value: impl Serialize, text: impl Display) {
        let label = field.replace("_bytes", " size").replace('_', " ");
        self.lines.push(format!("{label:<16}{text}"));
        self.json.insert(field.into(), json!(value));
    }

    fn kind(&mut self, name: &str, text: &str) {
        self.add("kind", name, text);
    }

    fn curve(&mut self, curve: CurveKind) {
        self.add("curve", curve, curve);
    }

    fn count(&mut self, field: &str, count: usize) {
        self.add(field, count, count);
    }

    fn proving(&mut self, log_domain: u32, memory: &Memory) {
        self.add("domain", 1u64 << log_domain, format_args!("2^{log_domain}"));
        self.add("memory", memory, memory.describe());
    }

    fn verifying_key(&mut self, key: &VerifyingKey) {
        self.curve(key.curve);
        self.count("public_inputs", key.public_inputs());
        let forgeable = key.forgeable();
        self.json.insert("forgeable".into(), forgeable.is_some().into());
        if let Some(reason) = forgeable {
            log::warn!("{reason}");
            self.json.insert("warning".into(), reason.to_string().into());
        }
    }

    fn proving_key(&mut self, key: &ProvingKey) -> Result<()> {
        match key.constraints() {
            Some(_) => self.kind("zkey", "a snarkjs proving key (.zkey)"),
            None => self.kind("parameters", "a bellperson parameter file"),
        }
        self.verifying_key(key.verifying_key());
        self.count("wires", key.wires());
        let memory = match key.constraints() {
            Some(constraints) => {
                self.count("constraints", constraints);
                Memory::of_circuit(key.curve(), key.log_domain(), &key.read_circuit(None)?)
            }
            None => Memory::of_parameters(key),
        };
        self.proving(key.log_domain(), &memory);
        Ok(())
    }

    fn circuit(&mut self, r1cs: &R1cs) -> Result<()> {
        self.kind("circuit", "a circuit (.r1cs)");
        self.curve(r1cs.curve());
        self.count("public_inputs", r1cs.inputs() - 1);
        self.count("wires", r1cs.wires());
        self.count("constraints", r1cs.constraints());
        let log_domain = (r1cs.constraints() + r1cs.inputs()).next_power_of_two().ilog2();
        self.proving(log_domain, &Memory::of_circuit(r1cs.curve(), log_domain, &r1cs.read()?));
        Ok(())
    }

    /// It shows no value: they are secret.
    fn witness(&mut self, file: &WitnessFile) -> Result<()> {
        let sizes = file.read()?.sizes();
        match file.curve() {
            Some(curve) => {
                self.kind("witness", "a witness (.wtns)");
                self.curve(curve);
            }
            None => {
                self.kind("witness", "a witness as JSON, unless these are public inputs that start with 1")
            }
        }
        self.count("wires", sizes.wires);
        self.add("wide_wires", sizes.wide, format_args!("{}, which are neither 0 nor 1", sizes.wide));
        Ok(())
    }
}
