//! The calls that circom's code makes into its field library. Each takes the addresses of elements, the result's first.

use super::machine::Machine;
use super::{Result, SHARED_ELEMENT, Stop, UNUSUAL};
use crate::operator::Operator;
use crate::program::Value;
use crate::wasm::runtime::DIVISION_BY_ZERO;

/// Where an element's long integer starts.
const LIMBS_OFFSET: u32 = 8;

#[derive(Clone, Copy)]
pub(super) enum Primitive {
    Copy,
    Binary(Operator),
    /// The operator with its operands exchanged.
    Reversed(Operator),
    /// The operator with 0 for its second operand.
    Unary(Operator),
    Negate,
    Divide,
    /// Changes an element's form, and not its value.
    Normalize,
    /// Copies a long integer, from its first address to its second.
    CopyLimbs,
    IsTrue,
    ToInteger,
    /// Compares two elements, and returns an integer.
    AreEqual,
}

impl Primitive {
    pub(super) fn named(name: &str) -> Option<Self> {
        use Operator::*;
        Some(match name {
            "copy" => Self::Copy,
            "add" => Self::Binary(Add),
            "sub" => Self::Binary(Sub),
            "mul" => Self::Binary(Mul),
            "div" => Self::Divide,
            "pow" => Self::Binary(Pow),
            "idiv" => Self::Binary(Quotient),
            "mod" => Self::Binary(Remainder),
            "neg" => Self::Negate,
            "eq" => Self::Binary(Equal),
            "neq" => Self::Binary(NotEqual),
            "lt" => Self::Binary(Less),
            "gt" => Self::Reversed(Less),
            "leq" => Self::Binary(LessOrEqual),
            "geq" => Self::Reversed(LessOrEqual),
            "land" => Self::Binary(And),
            "lor" => Self::Binary(Or),
            "lnot" => Self::Unary(Equal),
            "shl" => Self::Binary(ShiftLeft),
            "shr" => Self::Binary(ShiftRight),
            "band" => Self::Binary(BitAnd),
            "bor" => Self::Binary(BitOr),
            "bxor" => Self::Binary(BitXor),
            "bnot" => Self::Unary(BitNot),
            "toLongNormal" => Self::Normalize,
            "int_copy" => Self::CopyLimbs,
            "isTrue" => Self::IsTrue,
            "toInt" => Self::ToInteger,
            "eqR" => Self::AreEqual,
            _ => return None,
        })
    }
}

impl Machine<'_> {
    pub(super) fn primitive(&mut self, primitive: Primitive) -> Result<()> {
        let last_address = self.pop() as u32;
        let normalized = self.normalized.take();
        let last = match primitive {
            Primitive::CopyLimbs => self.read(normalized.ok_or(UNUSUAL)?)?,
            _ => self.read(last_address)?,
        };
        match primitive {
            Primitive::Copy => {
                let address = self.pop() as u32;
                self.memory.write(address, last, &mut self.builder)?;
            }
            Primitive::Normalize => self.normalized = Some(last_address),
            // Early releases hand out a wire by normalizing its signal in place, and copying the limbs.
            Primitive::CopyLimbs => {
                let source = (self.pop() as u32).checked_sub(LIMBS_OFFSET);
                if source != normalized || last_address != SHARED_ELEMENT + LIMBS_OFFSET {
                    return Err(UNUSUAL);
                }
                self.memory.write(SHARED_ELEMENT, last, &mut self.builder)?;
            }
            Primitive::IsTrue if self.builder.known(last).is_none() => self.branch_on(last)?,
            Primitive::IsTrue => self.push((last != Value::ZERO).into()),
            // `setInputSignal` makes these two calls to see whether an input fits the short form. It is told no, and so
            // stores the input as it is.
            Primitive::ToInteger if last_address == SHARED_ELEMENT => self.push(0),
            Primitive::AreEqual if last_address == SHARED_ELEMENT => {
                self.pop();
                self.push(0);
            }
            Primitive::AreEqual => return Err(UNUSUAL),
            Primitive::ToInteger => {
                let element =
                    self.builder.known(last).ok_or(Stop::Unsupported("a signal decides an index"))?;
                let field = &self.builder.field;
                let low = field.magnitude(element)[0] as u32;
                self.push(if field.is_negative(element) { low.wrapping_neg() } else { low }.into());
            }
            Primitive::Negate | Primitive::Unary(_) => {
                let result = match primitive {
                    Primitive::Unary(operator) => self.builder.apply(operator, last, Value::ZERO),
                    _ => self.builder.apply(Operator::Sub, Value::ZERO, last),
                };
                self.write_result(result, [last_address; 2])?;
            }
            Primitive::Binary(_) | Primitive::Reversed(_) | Primitive::Divide => {
                let first_address = self.pop() as u32;
                let first = self.read(first_address)?;
                let result = match primitive {
                    // The library converts the base in place, and then the exponent, which undoes that.
                    Primitive::Binary(Operator::Pow) if first_address == last_address => {
                        return Err(Stop::Unsupported("it raises a value to itself"));
                    }
                    Primitive::Binary(operator) => self.binary(operator, first, last)?,
                    Primitive::Reversed(operator) => self.builder.apply(operator, last, first),
                    _ => self.builder.divide(first, last),
                };
                self.write_result(result, [first_address, last_address])?;
            }
        }
        Ok(())
    }

    fn binary(&mut self, operator: Operator, a: Value, b: Value) -> Result<Value> {
        if matches!(operator, Operator::Quotient | Operator::Remainder) {
            if b == Value::ZERO {
                return Err(Stop::Failed(DIVISION_BY_ZERO.into()));
            }
            self.require(b, DIVISION_BY_ZERO);
        }
        Ok(self.builder.apply(operator, a, b))
    }

    fn read(&mut self, address: u32) -> Result<Value> {
        self.memory.read(address, &mut self.builder)
    }

    /// Some of the library's functions go wrong if their result overwrites an operand.
    fn write_result(&mut self, result: Value, operand_addresses: [u32; 2]) -> Result<()> {
        match self.pop() as u32 {
            address if operand_addresses.contains(&address) => Err(UNUSUAL),
            address => self.memory.write(address, result, &mut self.builder),
        }
    }
}
