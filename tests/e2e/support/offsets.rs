//! Where things lie in keys, circuits and witnesses, for tests that damage them.

use std::ops::Range;

/// The number of each section of an iden3 file (`.zkey`, `.r1cs` or `.wtns`), and where its data lies.
pub fn sections(file: &[u8]) -> Vec<(u8, Range<usize>)> {
    let at = |header: usize| {
        let length = u64::from_le_bytes(file.get(header + 4..header + 12)?.try_into().unwrap());
        Some((file[header], header + 12..header + 12 + length as usize))
    };
    std::iter::successors(at(12), |(_, data)| at(data.end)).collect()
}

pub fn section(file: &[u8], id: u8) -> Range<usize> {
    sections(file).into_iter().find(|(found, _)| *found == id).unwrap().1
}

/// Where a wire's value starts in a `.wtns` file.
pub fn wire_offset(wire: usize) -> usize {
    12 + (12 + 40) + 12 + 32 * wire
}

/// The verifying key at the start of a parameter file.
pub fn verifying_key(params: &[u8]) -> &[u8] {
    &params[..868 + 96 * u32::from_be_bytes(params[864..868].try_into().unwrap()) as usize]
}
