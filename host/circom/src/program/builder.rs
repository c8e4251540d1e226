//! Collects a program's operations, and computes at once those that depend on no input.

use super::{Program, schedule};
use crate::field::{Element, Field, as_u64};
use crate::operator::Operator;
use std::collections::HashMap;

/// A constant, or the result of a node. The top two bits tell which. Equal constants have equal `Value`s.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Value(pub(crate) u32);

impl Value {
    /// The other 31 bits are the constant itself.
    const SMALL: u32 = 1 << 31;
    /// The other 30 bits index the builder's constants.
    const LISTED: u32 = 1 << 30;

    pub(crate) const ZERO: Self = Self(Self::SMALL);
    pub(crate) const ONE: Self = Self(Self::SMALL | 1);

    /// The index of its node, unless it is a constant.
    pub(super) fn node(self) -> Option<usize> {
        (self.0 < Self::LISTED).then_some(self.0 as usize)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Node {
    Input(u32),
    Apply(Operator, Value, Value),
    /// The witness is bad unless the two are equal.
    Check(Value, Value),
}

/// A node only refers to earlier ones.
pub(crate) struct Builder {
    pub(crate) field: Field,
    pub(super) nodes: Vec<Node>,
    constants: Vec<Element>,
    constant_values: HashMap<Element, Value>,
    pub(super) checks: Vec<u32>,
    pub(super) messages: Vec<String>,
    message_indices: HashMap<String, u32>,
}

impl Builder {
    /// Callers keep [`Builder::size`] and the number of inputs within this, which leaves room in a [`Value`].
    pub(crate) const MAX_SIZE: usize = 1 << 27;

    pub(crate) fn new(field: Field) -> Self {
        Self {
            field,
            nodes: Vec::new(),
            constants: Vec::new(),
            constant_values: HashMap::new(),
            checks: Vec::new(),
            messages: Vec::new(),
            message_indices: HashMap::new(),
        }
    }

    /// Its nodes and constants so far.
    pub(crate) fn size(&self) -> usize {
        self.nodes.len() + self.constants.len()
    }

    pub(crate) fn input(&mut self, index: u32) -> Value {
        self.push(Node::Input(index))
    }

    pub(crate) fn constant(&mut self, element: Element) -> Value {
        match as_u64(element) {
            Some(small) if small < Value::SMALL.into() => Value(Value::SMALL | small as u32),
            _ => *self.constant_values.entry(element).or_insert_with(|| {
                self.constants.push(element);
                Value(Value::LISTED | (self.constants.len() - 1) as u32)
            }),
        }
    }

    /// Its element, if it is a constant.
    pub(crate) fn known(&self, value: Value) -> Option<Element> {
        match value.0 {
            Value::SMALL.. => Some([(value.0 - Value::SMALL).into(), 0, 0, 0]),
            Value::LISTED.. => Some(self.constants[(value.0 - Value::LISTED) as usize]),
            _ => None,
        }
    }

    pub(crate) fn apply(&mut self, operator: Operator, a: Value, b: Value) -> Value {
        use Operator::*;
        if let Some((a, b)) = self.known(a).zip(self.known(b)) {
            return self.constant(self.field.apply(operator, a, b));
        }
        match (operator, a, b, self.node(a)) {
            (Add | Mul, ..) if a.node().is_none() => self.apply(operator, b, a),
            (Add | Sub | ShiftLeft | ShiftRight, _, Value::ZERO, _) | (Mul, _, Value::ONE, _) => a,
            (Mul, _, Value::ZERO, _) => Value::ZERO,
            (Sub, ..) if a == b => Value::ZERO,
            (
                NotEqual,
                _,
                Value::ZERO,
                Some(Node::Apply(Equal | NotEqual | Less | LessOrEqual | And | Or, ..)),
            ) => a,
            // This also keeps inversions that depend on each other apart in the schedule.
            (Invert, _, _, Some(Node::Apply(Invert, original, _))) => original,
            (Invert, ..) if b != Value::ZERO => self.apply(Invert, a, Value::ZERO),
            _ => self.push(Node::Apply(operator, a, b)),
        }
    }

    /// a/b, or 0 if b is.
    pub(crate) fn divide(&mut self, a: Value, b: Value) -> Value {
        let inverse = self.apply(Operator::Invert, b, Value::ZERO);
        self.apply(Operator::Mul, a, inverse)
    }

    /// `condition ? a : b`, as b + (condition ≠ 0)·(a − b).
    pub(crate) fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        let bit = self.apply(Operator::NotEqual, condition, Value::ZERO);
        let difference = self.apply(Operator::Sub, a, b);
        let change = self.apply(Operator::Mul, difference, bit);
        self.apply(Operator::Add, b, change)
    }

    /// Makes the program fail with this message where `condition` is 0.
    pub(crate) fn require(&mut self, condition: Value, message: &str) {
        let (a, b) = match self.node(condition) {
            Some(Node::Apply(Operator::Equal, a, b)) => (a, b),
            _ => (self.apply(Operator::NotEqual, condition, Value::ZERO), Value::ONE),
        };
        if a == b {
            return;
        }
        let index = self.message_indices.get(message).copied().unwrap_or_else(|| {
            let index = self.messages.len() as u32;
            self.messages.push(message.into());
            self.message_indices.insert(message.into(), index);
            index
        });
        self.checks.push(index);
        self.push(Node::Check(a, b));
    }

    /// The program that computes these wires from so many inputs, and makes every check.
    pub(crate) fn finish(self, inputs: u32, wires: &[Value]) -> Program {
        schedule::program(self, inputs, wires)
    }

    fn node(&self, value: Value) -> Option<Node> {
        value.node().map(|index| self.nodes[index])
    }

    fn push(&mut self, node: Node) -> Value {
        self.nodes.push(node);
        Value((self.nodes.len() - 1) as u32)
    }
}
