//! circom-witnesscalc's graphs, versions 1 and 2.
//!
//! A file has its magic, the number of nodes in eight bytes, each node as a protobuf message after its length, and then
//! the metadata in the same way. A graph keeps none of the circuit's assertions.

mod inputs;
mod messages;
#[cfg(test)]
mod tests;

use crate::field::{Element, Field, ZERO, from_bytes, is_below};
use crate::input::Signals;
use crate::operator::Operator;
use crate::program::{Builder, Program, Value};
use messages::{Metadata, Node, NodeKind};
use proofrack_groth16::CurveKind;
use prost::Message;

const CUT: &str = "it is cut short or damaged";

pub(crate) fn read(file: &[u8]) -> Result<(Field, Signals, Program), &'static str> {
    let (magic, rest) = file.split_first_chunk::<14>().ok_or(CUT)?;
    let (count, nodes) = rest.split_first_chunk().ok_or(CUT)?;
    let (count, mut rest) = (u64::from_le_bytes(*count), nodes);
    (0..count).try_for_each(|_| next_message(&mut rest).map(drop))?;
    let metadata = Metadata::decode(next_message(&mut rest)?).map_err(|_| CUT)?;
    let field = match &metadata.prime {
        Some(prime) => Field::with_modulus(&prime.bytes)?,
        None => Field::of(CurveKind::Bn254),
    };
    let signals = match magic {
        b"wtns.graph.001" => inputs::of_version_1(&metadata)?,
        b"wtns.graph.002" => inputs::of_version_2(&metadata.input_layout, count as usize)?,
        _ => return Err("it is a graph of a version after 2, which is the last that proofrack reads"),
    };

    let (mut builder, mut values, mut rest) = (Builder::new(field), Vec::new(), nodes);
    for _ in 0..count {
        let node = Node::decode(next_message(&mut rest)?).ok().and_then(|node| node.kind).ok_or(CUT)?;
        values.push(add_node(&mut builder, &values, signals.count, node)?);
        if builder.size().max(signals.count as usize) > Builder::MAX_SIZE {
            return Err("it has too many nodes or inputs");
        }
    }
    let wires = metadata.wires.iter().map(|&node| values.get(node as usize).copied());
    let wires =
        wires.collect::<Option<Vec<_>>>().ok_or("one of its wires is a node that it does not have")?;
    if wires.first() != Some(&Value::ONE) {
        return Err("its first wire is not the constant 1");
    }
    let program = builder.finish(signals.count, &wires);
    Ok((field, signals, program))
}

fn next_message<'a>(rest: &mut &'a [u8]) -> Result<&'a [u8], &'static str> {
    let length = prost::decode_length_delimiter(&mut *rest).map_err(|_| CUT)?;
    rest.split_off(..length).ok_or(CUT)
}

fn add_node(
    builder: &mut Builder,
    earlier: &[Value],
    inputs: u32,
    node: NodeKind,
) -> Result<Value, &'static str> {
    use Operator::*;
    const UNKNOWN: &str = "it has an operator that proofrack does not know";
    let operands = |it: &messages::Operation| {
        let value = |node: u32| earlier.get(node as usize).copied().ok_or("a node refers to a later one");
        Ok::<_, &str>((it.operator, value(it.a)?, value(it.b)?, value(it.c)?))
    };
    Ok(match node {
        NodeKind::Input(input) => match input.index.checked_sub(1) {
            None => Value::ONE,
            Some(index) if index < inputs => builder.input(index),
            Some(_) => return Err("a node refers to an input that it does not have"),
        },
        NodeKind::Constant(constant) => {
            let element = constant.value.map_or(Some(ZERO), |value| from_bytes(&value.bytes));
            let is_reduced = |element: &Element| is_below(*element, builder.field.modulus);
            builder.constant(element.filter(is_reduced).ok_or("a constant is not below the field's modulus")?)
        }
        NodeKind::Unary(operation) => match operands(&operation)? {
            (0, a, ..) => builder.apply(Sub, Value::ZERO, a),
            (1, a, ..) => a,
            (2, a, ..) => builder.apply(Equal, a, Value::ZERO),
            (3, a, ..) => builder.apply(BitNot, a, Value::ZERO),
            (4, a, ..) => builder.apply(SquareRoot, a, Value::ZERO),
            _ => return Err(UNKNOWN),
        },
        NodeKind::Binary(operation) => match operands(&operation)? {
            (0, a, b, _) => builder.apply(Mul, a, b),
            (1, a, b, _) => builder.divide(a, b),
            (2, a, b, _) => builder.apply(Add, a, b),
            (3, a, b, _) => builder.apply(Sub, a, b),
            (4, a, b, _) => builder.apply(Pow, a, b),
            (5, a, b, _) => builder.apply(Quotient, a, b),
            (6, a, b, _) => builder.apply(Remainder, a, b),
            (7, a, b, _) => builder.apply(Equal, a, b),
            (8, a, b, _) => builder.apply(NotEqual, a, b),
            (9, a, b, _) | (10, b, a, _) => builder.apply(Less, a, b),
            (11, a, b, _) | (12, b, a, _) => builder.apply(LessOrEqual, a, b),
            (13, a, b, _) => builder.apply(And, a, b),
            (14, a, b, _) => builder.apply(Or, a, b),
            (15, a, b, _) => builder.apply(ShiftLeft, a, b),
            (16, a, b, _) => builder.apply(ShiftRight, a, b),
            (17, a, b, _) => builder.apply(BitOr, a, b),
            (18, a, b, _) => builder.apply(BitAnd, a, b),
            (19, a, b, _) => builder.apply(BitXor, a, b),
            _ => return Err(UNKNOWN),
        },
        NodeKind::Ternary(operation) => match operands(&operation)? {
            (0, condition, a, b) => builder.select(condition, a, b),
            _ => return Err(UNKNOWN),
        },
    })
}
