//! snarkjs' proving keys. A zkey holds matrices A and B, and a point in each query for every wire.

use super::list::{Encoding, PointList};
use super::terms::TermList;
use super::{FixedPoints, ProvingKey, QUERIES};
use crate::container::{Container, u32_at};
use crate::scalar::scalar_from_le;
use crate::{Result, Source};
use proofrack_groth16::{CurveKind, VerifyingKey};
use proofrack_plugin_api::Query;

const PROTOCOL: u32 = 1;
const HEADER: u32 = 2;
const IC: u32 = 3;
const TERMS: u32 = 4;
/// The section of each query, in the order of their numbers.
const QUERY_SECTIONS: [u32; 5] = [9, 8, 5, 6, 7];

/// The header up to its points, on the curve with the largest field.
const MAX_SIZES_BYTES: u64 = 4 + 48 + 4 + 32 + 12;

struct Header<'a> {
    source: &'a Source,
    container: Container<'a>,
    curve: CurveKind,
    wires: usize,
    inputs: usize,
    domain: usize,
    /// The offset of α, the first of the points in the header.
    alpha_start: u64,
}

pub(super) fn open(source: Source) -> Result<ProvingKey> {
    let header = Header::read(&source)?;
    let Header { curve, wires, inputs, domain, .. } = header;
    if domain < 2 || !domain.is_power_of_two() || domain.ilog2() > curve.max_log_domain() {
        return Err(source.error(format_args!("{curve} has no domain of {domain} rows")));
    }
    let find = |((query, name), section)| {
        let count = match query {
            Query::H => domain,
            Query::L => wires - inputs,
            _ => wires,
        };
        header.list(section, name, query == Query::BG2, count)
    };
    let lists = QUERIES.into_iter().zip(QUERY_SECTIONS).map(find).collect::<Result<_>>()?;
    let terms = TermList::find(&source, header.container.section(TERMS)?, inputs, domain)?;
    let fixed = header.read_fixed_points()?;
    Ok(ProvingKey { source, fixed, log_domain: domain.ilog2(), lists, terms: Some(terms) })
}

pub(super) fn read_verifying_key(source: &Source) -> Result<VerifyingKey> {
    Ok(Header::read(source)?.read_fixed_points()?.verifying_key)
}

impl<'a> Header<'a> {
    fn read(source: &'a Source) -> Result<Self> {
        let container = Container::open(source, b"zkey", 1, "a snarkjs key (.zkey)")?;
        let too_short = || source.error("its header section is too short");
        let start_of = |section, most: u64| {
            let range = container.section(section)?;
            source.read(range.start, most.min(range.end - range.start), "its header")
        };
        match start_of(PROTOCOL, 4)?.first_chunk().copied().map(u32::from_le_bytes).ok_or_else(too_short)? {
            1 => {}
            2 => return Err(source.error("this key is for PLONK, not Groth16")),
            10 => return Err(source.error("this key is for FFLONK, not Groth16")),
            other => return Err(source.error(format_args!("this key is for protocol {other}, not Groth16"))),
        }

        let (range, bytes) = (container.section(HEADER)?, start_of(HEADER, MAX_SIZES_BYTES)?);
        let with_fields = |curve: CurveKind| {
            let p: Vec<u8> = curve.base_modulus().iter().flat_map(|limb| limb.to_le_bytes()).collect();
            let rest = bytes.strip_prefix(&(p.len() as u32).to_le_bytes())?.strip_prefix(&*p)?;
            let (r, rest) = rest.strip_prefix(&32u32.to_le_bytes())?.split_at_checked(32)?;
            (scalar_from_le(r) == curve.modulus()).then_some((curve, rest))
        };
        let unknown = || source.error("its curve is neither BN254 nor BLS12-381");
        let (curve, sizes) = CurveKind::ALL.into_iter().find_map(with_fields).ok_or_else(unknown)?;
        let alpha_start = range.start + (bytes.len() - sizes.len()) as u64 + 12;
        if alpha_start + FixedPoints::bytes_without_ic(curve) > range.end {
            return Err(too_short());
        }
        let [wires, public, domain] = [0, 4, 8].map(|at| u32_at(sizes, at) as usize);
        let inputs = public + 1;
        if inputs > wires {
            return Err(
                source.error(format_args!("it claims {inputs} public wires, but only {wires} in all"))
            );
        }
        Ok(Self { source, container, curve, wires, inputs, domain, alpha_start })
    }

    fn read_fixed_points(&self) -> Result<FixedPoints> {
        let mut fixed = FixedPoints::read(self.source, (self.curve, Encoding::Limbs), self.alpha_start)?;
        fixed.verifying_key.ic = self.list(IC, "IC", false, self.inputs)?.read_finite(self.source)?;
        Ok(fixed)
    }

    fn list(&self, section: u32, name: &'static str, in_g2: bool, count: usize) -> Result<PointList> {
        let (range, curve) = (self.container.section(section)?, self.curve);
        let list = PointList { name, curve, in_g2, encoding: Encoding::Limbs, start: range.start, count };
        if list.end() != range.end {
            let (has, needs) = (range.end - range.start, list.end() - range.start);
            return Err(self.source.error(format_args!(
                "its list {name} has {has} bytes, and the {count} points that its header claims need {needs}"
            )));
        }
        Ok(list)
    }
}
