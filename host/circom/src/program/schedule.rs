//! Turns a builder's nodes into steps: drops those that nothing needs, brings inversions together, and reuses slots.

use super::builder::{Builder, Node, Value};
use super::{Action, Program, Step};
use crate::operator::Operator;
use std::collections::HashMap;

pub(super) fn program(builder: Builder, inputs: u32, wires: &[Value]) -> Program {
    let nodes = &builder.nodes;
    let mut uses = count_uses(nodes, wires);
    let order = order(nodes, &uses);

    let (mut constants, mut constant_slots) = (Vec::new(), HashMap::new());
    for value in order.iter().flat_map(|&index| operands(nodes[index as usize])).chain(wires.iter().copied())
    {
        if let Some(element) = builder.known(value) {
            constant_slots.entry(value).or_insert_with(|| {
                constants.extend([element, builder.field.to_montgomery(element)]);
                inputs + constants.len() as u32 - 2
            });
        }
    }

    // Each node's slot, or its number if it is a check.
    let mut check_numbers = 0..;
    let mut places = Vec::from_iter(nodes.iter().map(|node| match *node {
        Node::Input(index) => index,
        Node::Check(..) => check_numbers.next().unwrap_or_default(),
        Node::Apply(..) => 0,
    }));
    let slot_of =
        |value: Value, places: &[u32]| value.node().map_or_else(|| constant_slots[&value], |it| places[it]);
    let (mut slots, mut free_slots) = (inputs + constants.len() as u32, Vec::new());
    let mut steps = Vec::with_capacity(order.len());
    for index in order.into_iter().map(|index| index as usize) {
        let (action, a, b) = match nodes[index] {
            Node::Apply(Operator::Mul, a, b) if b.node().is_none() => (Action::Scale, a, b),
            Node::Apply(operator, a, b) => (Action::Apply(operator), a, b),
            Node::Check(a, b) => (Action::Check, a, b),
            Node::Input(_) => continue,
        };
        for operand in [a, b].into_iter().filter_map(Value::node) {
            uses[operand] -= 1;
            // A graph may have several nodes for one input, so an input's slot is never free.
            if uses[operand] == 0 && matches!(nodes[operand], Node::Apply(..)) {
                free_slots.push(places[operand]);
            }
        }
        if action != Action::Check {
            places[index] = free_slots.pop().unwrap_or_else(|| {
                slots += 1;
                slots - 1
            });
        }
        steps.push(Step { action, out: places[index], a: slot_of(a, &places), b: slot_of(b, &places) });
    }
    let wires = wires.iter().map(|&wire| slot_of(wire, &places)).collect();
    Program { constants, slots, steps, wires, checks: builder.checks, messages: builder.messages }
}

fn operands(node: Node) -> impl Iterator<Item = Value> {
    let pair = match node {
        Node::Apply(_, a, b) | Node::Check(a, b) => Some([a, b]),
        Node::Input(_) => None,
    };
    pair.into_iter().flatten()
}

/// How often each node is a wire, or an operand of one that is needed. A check counts as used once.
fn count_uses(nodes: &[Node], wires: &[Value]) -> Vec<u32> {
    let mut uses = Vec::from_iter(nodes.iter().map(|node| u32::from(matches!(node, Node::Check(..)))));
    wires.iter().filter_map(|wire| wire.node()).for_each(|wire| uses[wire] += 1);
    for (index, &node) in nodes.iter().enumerate().rev() {
        if uses[index] > 0 {
            operands(node).filter_map(Value::node).for_each(|operand| uses[operand] += 1);
        }
    }
    uses
}

/// The nodes that are used, in stages. An odd stage has only inversions, and an even one none. Each node is in the
/// earliest stage that its operands allow, so that one inversion serves all the curve additions that are ready.
fn order(nodes: &[Node], uses: &[u32]) -> Vec<u32> {
    let mut stages = Vec::<u32>::with_capacity(nodes.len());
    for &node in nodes {
        let latest = operands(node).filter_map(Value::node).map(|operand| stages[operand]).max();
        let is_inversion = matches!(node, Node::Apply(Operator::Invert, ..));
        stages.push(latest.unwrap_or(0).next_multiple_of(2) + u32::from(is_inversion));
    }
    let mut order = Vec::from_iter((0..nodes.len() as u32).filter(|&index| uses[index as usize] > 0));
    order.sort_by_key(|&index| stages[index as usize]);
    order
}
