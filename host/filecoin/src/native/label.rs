//! The label of a node in one layer of PoRep's stacked graph.

use super::sha256::{self, NumberWords};
use super::wires::Wires;
use super::word::Word;
use blstrs::Scalar as Fr;
use storage_proofs_porep::stacked::TOTAL_PARENTS;

/// Mirrors `create_label_circuit`, and the unpacking and repeating of the parents' labels before it.
///
/// The bits of `replica_id` and `node` have their wires already. Layers count from 1.
pub(super) fn label(
    wires: &mut Wires,
    replica_id: &NumberWords,
    layer: u32,
    node: u64,
    parents: &[Fr],
) -> Fr {
    let parents: Vec<_> = parents.iter().map(|&parent| sha256::number_words(wires, parent)).collect();
    let mut message = replica_id.to_vec();
    message.extend([
        Word::constant(layer),
        Word::allocated((node >> 32) as u32),
        Word::allocated(node as u32),
    ]);
    message.resize(16, Word::constant(0));
    message.extend(parents.iter().cycle().take(TOTAL_PARENTS).flatten());
    sha256::hash_to_number(wires, message)
}

#[cfg(test)]
mod tests {
    use super::super::wires::tests::{System, allocate, assert_mirrors, random_numbers, rng};
    use super::*;
    use bellperson::ConstraintSystem;
    use bellperson::gadgets::uint32::UInt32;
    use storage_proofs_core::gadgets::uint64::UInt64;
    use storage_proofs_core::util::reverse_bit_numbering;
    use storage_proofs_porep::stacked::create_label_circuit;

    #[test]
    fn a_label_of_the_last_layer_matches_the_gadget() {
        let (layer, node) = (11, 0x0123_4567_89ab_cdef);
        let numbers = random_numbers(&mut rng(), 15);
        assert_mirrors(
            |wires| {
                let replica_id = sha256::number_words(wires, numbers[0]);
                label(wires, &replica_id, layer, node, &numbers[1..])
            },
            |cs| {
                let bits: Vec<_> = allocate(&mut System::new(), &numbers)
                    .iter()
                    .map(|number| reverse_bit_numbering(number.to_bits_le(&mut *cs).unwrap()))
                    .collect();
                let parents = bits[1..].iter().cycle().take(TOTAL_PARENTS).cloned().collect();
                let node = UInt64::alloc(System::new(), Some(node)).unwrap();
                let label = create_label_circuit(cs, &bits[0], parents, UInt32::constant(layer), node);
                label.unwrap().get_value().unwrap()
            },
        );
    }
}
