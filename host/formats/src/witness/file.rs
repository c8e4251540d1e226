//! A user's witness file, in either form, checked against its key before its values are read.

use crate::json::{self, ScalarError};
use crate::signature::{Signature, as_text};
use crate::source::MAX_TEXT_BYTES;
use crate::{Error, FileKind, ProvingKey, Result, Source, Witness, Wtns};
use proofrack_groth16::CurveKind;
use proofrack_plugin_api::{PackedWitness, Scalar};

const KIND: &str = "a witness (.wtns, or a JSON list of its values)";

/// Room in either form for what is not a value.
const SPARE_BYTES: u64 = 64 << 10;

/// What a key says of its witnesses.
#[derive(Clone)]
pub struct WitnessShape {
    /// What errors call the key.
    pub key: String,
    /// Its curve.
    pub curve: CurveKind,
    /// All wires. A verifying key does not tell.
    pub wires: Option<usize>,
}

impl WitnessShape {
    /// The shape that a proving key asks for.
    pub fn of(key: &ProvingKey) -> Self {
        Self { key: key.source().name().into(), curve: key.curve(), wires: Some(key.wires()) }
    }

    /// Fails unless `file`, which has or makes witnesses, has this shape.
    pub fn check(&self, file: &str, curve: CurveKind, wires: usize) -> Result<()> {
        let key = &self.key;
        let cause = match self.wires {
            _ if curve != self.curve => format!("it was made for {curve}, and {key} for {}", self.curve),
            Some(wanted) if wires != wanted => format!("it has {wires} wires, and {key} has {wanted}"),
            _ => return Ok(()),
        };
        Err(Error::new(file, format_args!("{cause}: compute the witness with that key's circuit")))
    }
}

/// A `.wtns` file, or the JSON list that `snarkjs wtns export json` makes of one.
pub struct WitnessFile {
    form: Form,
    shape: Option<WitnessShape>,
}

enum Form {
    Wtns(Wtns),
    Json(Source),
}

impl WitnessFile {
    /// Reads the header, and checks it against the key's shape, if that is known.
    pub fn open(mut source: Source, shape: Option<WitnessShape>) -> Result<Self> {
        let (start, is_named) =
            (source.start(), Signature::of(&source).is_some_and(|found| !found.is_json()));
        let is_cut_wtns = b"wtns".starts_with(&start);
        let form = match as_text(&start).and_then(|text| text.chars().next()) {
            Some('[') => Form::Json(source),
            Some('{') if !is_named && FileKind::of(&source) == FileKind::Unknown => {
                let advice =
                    "if it has the circuit's inputs, `proofrack wtns calculate` makes the witness from it";
                return Err(source.error(format_args!("this is JSON, not a witness: {advice}")));
            }
            Some(first) if first != '{' && !is_named && !is_cut_wtns => {
                return Err(source.is_not("a witness (.wtns, or a JSON list with nothing before its `[`)"));
            }
            _ => {
                if let Some(WitnessShape { key, wires: Some(wires), .. }) = &shape {
                    let limit = SPARE_BYTES + Witness::largest_message(*wires) as u64;
                    source.limit_pipe(limit, format!("no witness for the {wires} wires of {key} needs that"));
                }
                let wtns = Wtns::open(source)?;
                shape.iter().try_for_each(|shape| shape.check(wtns.source.name(), wtns.curve, wtns.wires))?;
                Form::Wtns(wtns)
            }
        };
        Ok(Self { form, shape })
    }

    /// Gives a JSON witness its key's shape, where that was not known when it was opened.
    pub fn with_shape(self, shape: WitnessShape) -> Self {
        Self { shape: Some(shape), ..self }
    }

    /// The file.
    pub fn source(&self) -> &Source {
        match &self.form {
            Form::Wtns(wtns) => &wtns.source,
            Form::Json(source) => source,
        }
    }

    /// The curve that the file or its key names. JSON names none.
    pub fn curve(&self) -> Option<CurveKind> {
        match &self.form {
            Form::Wtns(wtns) => Some(wtns.curve),
            Form::Json(_) => self.shape.as_ref().map(|shape| shape.curve),
        }
    }

    /// Reads and packs the values, on the current rayon pool. With no [curve](Self::curve), they are taken for
    /// BLS12-381's, which has the larger modulus.
    pub fn read(&self) -> Result<Witness> {
        match &self.form {
            Form::Wtns(wtns) => wtns.read(),
            Form::Json(source) => self.read_json(source, self.curve().unwrap_or(CurveKind::Bls12_381)),
        }
    }

    fn read_json(&self, source: &Source, curve: CurveKind) -> Result<Witness> {
        let text = match self.shape.as_ref().and_then(|shape| shape.wires) {
            Some(wires) => {
                let limit = SPARE_BYTES + json::MAX_SCALAR_BYTES * wires as u64;
                json::text(source, limit, &format!("a JSON witness of {wires} wires"))?
            }
            None => json::text(source, MAX_TEXT_BYTES, "a JSON witness")?,
        };
        let (modulus, mut packed) = (curve.modulus(), PackedWitness::default());
        let lacks_one = || source.error("this is JSON, not a witness, whose list starts with the constant 1");
        let wires = json::for_each_item(source, KIND, &text, |wire, item| {
            match json::scalar(&json::tree(item), &modulus) {
                Ok(value) if wire == 0 && value != Scalar::from(1) => return Err(lacks_one()),
                Ok(value) => packed.push(value),
                Err(ScalarError::TooLarge) if wire == 0 => return Err(lacks_one()),
                Err(cause) => return Err(source.error(format_args!("wire {wire} {cause}"))),
            }
            Ok(())
        })?;
        if wires == 0 {
            return Err(lacks_one());
        }
        self.shape.iter().try_for_each(|shape| shape.check(source.name(), curve, wires))?;
        Witness::copy_of(source.name(), curve, packed.view())
    }
}
