//! A module's functions as one list of simple instructions, with jumps for blocks.

use super::primitive::Primitive;
use crate::wasm::library;
use crate::wasm::module::{Function, Module};
use crate::wasm::runtime::Import;
use wasmparser::{FuncToValidate, MemArg, Operator};

/// A 32-bit value is held with zeros above it.
#[derive(Clone, Copy)]
pub(super) enum Instruction {
    Constant(u64),
    Get(u32),
    Set(u32),
    Tee(u32),
    Drop,
    Load {
        bytes: u8,
        offset: u32,
    },
    Store {
        bytes: u8,
        offset: u32,
    },
    IsZero,
    Wrap,
    Add32,
    Mul32,
    /// Gives `None` where WebAssembly traps.
    Binary32(fn(u32, u32) -> Option<u32>),
    Binary64(fn(u64, u64) -> u64),
    Jump(u32),
    JumpIf(u32),
    If(If),
    Call(u32),
    /// With the index of the type that the callee must have.
    CallIndirect(u32),
    Import(Import),
    Primitive(Primitive),
    Return,
    MemorySize,
    MemoryGrow,
    Unsupported,
}

#[derive(Clone, Copy, Default)]
pub(super) struct If {
    /// Where its second side starts. The first starts at the next instruction.
    pub(super) otherwise: u32,
    pub(super) end: u32,
    /// Whether its first side reports an error before it does anything else, as a failed assertion does.
    pub(super) fails: bool,
    /// Whether a side may leave it other than by its end or by failing.
    pub(super) escapes: bool,
}

pub(super) struct Code {
    pub(super) instructions: Vec<Instruction>,
    /// Those that the module defines.
    pub(super) functions: Vec<Entry>,
}

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) start: u32,
    pub(super) signature: u32,
    pub(super) parameters: usize,
    /// With its parameters.
    pub(super) locals: usize,
    pub(super) results: usize,
}

/// A block, loop or `if` whose end is still to come.
#[derive(Default)]
struct Block {
    /// Where a branch to a loop goes.
    loop_start: Option<u32>,
    /// The jumps to its end.
    exits: Vec<usize>,
    /// The place of its `If`, and what is known of that so far.
    branch: Option<(usize, If)>,
}

/// `None` if a function is not valid. The module must have the library.
pub(super) fn translate(module: &Module<'_>) -> Option<Code> {
    let imports = module.imports.iter().map(|&import| Some(Instruction::Import(import)));
    let primitives = library::function_names().map(|name| Primitive::named(name).map(Instruction::Primitive));
    let special_calls = Vec::from_iter(imports.chain(primitives));
    let mut translator =
        Translator { module, special_calls, out: Vec::new(), blocks: Vec::new(), opening_if: None };
    let functions = module.functions.iter().map(|it| translator.function(it).ok()).collect::<Option<_>>()?;
    Some(Code { instructions: translator.out, functions })
}

struct Translator<'a> {
    module: &'a Module<'a>,
    /// What stands for a call of each of the first functions.
    special_calls: Vec<Option<Instruction>>,
    out: Vec<Instruction>,
    blocks: Vec<Block>,
    /// The index in `blocks` of an `if` whose first side has had no control instruction yet.
    opening_if: Option<usize>,
}

impl Translator<'_> {
    fn function(&mut self, Function { validation, body }: &Function<'_>) -> wasmparser::Result<Entry> {
        let FuncToValidate { ref resources, index, ty, features } = *validation;
        let validation = FuncToValidate { resources, index, ty, features };
        let mut validator = validation.into_validator(Default::default());
        validator.read_locals(&mut body.get_binary_reader())?;
        let start = self.out.len() as u32;
        self.blocks.push(Block::default());
        let mut operators = body.get_operators_reader()?;
        while !operators.eof() {
            let (operator, offset) = operators.read_with_offset()?;
            // A jump moves no operands, so it serves only a branch that has none above those of its target.
            let operands_above = |depth: u32| {
                let target = validator.get_control_frame(depth as usize)?;
                (validator.operand_stack_height() as usize).checked_sub(target.height)
            };
            let moves_operands = match operator {
                Operator::Br { relative_depth } => operands_above(relative_depth) != Some(0),
                Operator::BrIf { relative_depth } => operands_above(relative_depth) != Some(1),
                _ => false,
            };
            validator.op(offset, &operator)?;
            self.operator(if moves_operands { Operator::Unreachable } else { operator });
        }
        operators.finish()?;
        self.out.push(Instruction::Return);
        let signature = &self.module.types[ty as usize];
        let (parameters, results) = (signature.params().len(), signature.results().len());
        Ok(Entry { start, signature: ty, parameters, locals: validator.len_locals() as usize, results })
    }

    fn operator(&mut self, operator: Operator<'_>) {
        let here = self.out.len();
        let opening_if = self.opening_if.take();
        match operator {
            Operator::Block { .. } => self.blocks.push(Block::default()),
            Operator::Loop { .. } => {
                self.blocks.push(Block { loop_start: Some(here as u32), ..Block::default() })
            }
            Operator::If { .. } => {
                self.opening_if = Some(self.blocks.len());
                self.blocks.push(Block { branch: Some((here, If::default())), ..Block::default() });
                self.out.push(Instruction::Unsupported);
            }
            Operator::Else => {
                let Some(Block { exits, branch: Some((_, branch)), .. }) = self.blocks.last_mut() else {
                    return;
                };
                exits.push(here);
                branch.otherwise = here as u32 + 1;
                self.out.push(Instruction::Jump(0));
            }
            Operator::End => self.end_block(),
            Operator::Br { relative_depth } => self.jump(relative_depth, Instruction::Jump),
            Operator::BrIf { relative_depth } => self.jump(relative_depth, Instruction::JumpIf),
            Operator::Return => {
                self.escape_from(0);
                self.out.push(Instruction::Return);
            }
            Operator::Call { function_index } => {
                let special = self.special_calls.get(function_index as usize).copied().flatten();
                let reports_error =
                    matches!(special, Some(Instruction::Import(Import::Exception | Import::ErrorMessage)));
                if let Some((_, branch)) = opening_if.and_then(|index| self.blocks[index].branch.as_mut()) {
                    branch.fails |= reports_error;
                }
                self.opening_if = opening_if;
                self.out.push(special.unwrap_or(Instruction::Call(function_index)));
            }
            // A value of 32 bits is held as its extension already.
            Operator::Nop | Operator::I64ExtendI32U => self.opening_if = opening_if,
            other => {
                self.opening_if = opening_if;
                self.out.push(plain(&other));
            }
        }
    }

    fn end_block(&mut self) {
        let (end, Some(block)) = (self.out.len() as u32, self.blocks.pop()) else { return };
        for exit in block.exits {
            if let Instruction::Jump(target) | Instruction::JumpIf(target) = &mut self.out[exit] {
                *target = end;
            }
        }
        if let Some((place, branch)) = block.branch {
            let otherwise = if branch.otherwise == 0 { end } else { branch.otherwise };
            self.out[place] = Instruction::If(If { otherwise, end, ..branch });
        }
    }

    fn jump(&mut self, depth: u32, jump: fn(u32) -> Instruction) {
        let target = self.blocks.len() - 1 - depth as usize;
        self.escape_from(target + 1);
        let block = &mut self.blocks[target];
        block.exits.extend(block.loop_start.is_none().then_some(self.out.len()));
        self.out.push(jump(block.loop_start.unwrap_or(0)));
    }

    /// Notes that control leaves the blocks from this index on, unless it does so to report an error.
    fn escape_from(&mut self, outermost: usize) {
        let is_failing =
            self.blocks.last().and_then(|it| it.branch).is_some_and(|(_, it)| it.fails && it.otherwise == 0);
        for (_, branch) in self.blocks[outermost..].iter_mut().filter_map(|block| block.branch.as_mut()) {
            branch.escapes |= !is_failing;
        }
    }
}

/// An instruction that leaves control alone. These are the ones that circom uses outside its library's arithmetic.
fn plain(operator: &Operator<'_>) -> Instruction {
    use Instruction::*;
    let load = |bytes, memarg: &MemArg| Load { bytes, offset: memarg.offset as u32 };
    let store = |bytes, memarg: &MemArg| Store { bytes, offset: memarg.offset as u32 };
    match operator {
        Operator::I32Const { value } => Constant(u64::from(*value as u32)),
        Operator::I64Const { value } => Constant(*value as u64),
        Operator::LocalGet { local_index } => Get(*local_index),
        Operator::LocalSet { local_index } => Set(*local_index),
        Operator::LocalTee { local_index } => Tee(*local_index),
        Operator::Drop => Drop,
        Operator::I32Load8U { memarg } => load(1, memarg),
        Operator::I32Load { memarg } => load(4, memarg),
        Operator::I64Load { memarg } => load(8, memarg),
        Operator::I32Store8 { memarg } => store(1, memarg),
        Operator::I32Store { memarg } => store(4, memarg),
        Operator::I64Store { memarg } => store(8, memarg),
        Operator::I32Eqz | Operator::I64Eqz => IsZero,
        Operator::I32WrapI64 => Wrap,
        Operator::I32Add => Add32,
        Operator::I32Mul => Mul32,
        Operator::I32Sub => Binary32(|a, b| Some(a.wrapping_sub(b))),
        Operator::I32DivU => Binary32(u32::checked_div),
        Operator::I32RemU => Binary32(u32::checked_rem),
        Operator::I32Shl => Binary32(|a, b| Some(a.wrapping_shl(b))),
        Operator::I32ShrU => Binary32(|a, b| Some(a.wrapping_shr(b))),
        Operator::I64Shl => Binary64(|a, b| a.wrapping_shl(b as u32)),
        Operator::I32And => Binary64(|a, b| a & b),
        Operator::I32Or | Operator::I64Or => Binary64(|a, b| a | b),
        Operator::I32Eq | Operator::I64Eq => Binary64(|a, b| (a == b).into()),
        Operator::I32Ne => Binary64(|a, b| (a != b).into()),
        Operator::I32LtU => Binary64(|a, b| (a < b).into()),
        Operator::I32LeU => Binary64(|a, b| (a <= b).into()),
        Operator::I32GtU => Binary64(|a, b| (a > b).into()),
        Operator::I32GeU => Binary64(|a, b| (a >= b).into()),
        Operator::CallIndirect { type_index, table_index: 0 } => CallIndirect(*type_index),
        Operator::MemorySize { .. } => MemorySize,
        Operator::MemoryGrow { .. } => MemoryGrow,
        _ => Unsupported,
    }
}
