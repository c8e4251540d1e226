//! The interpreter for a module's integer code.

use super::code::{Code, Instruction};
use super::memory::{ELEMENT_BYTES, Memory};
use super::{Result, Stop, UNUSUAL};
use crate::field::Field;
use crate::program::{Builder, Value};
use crate::wasm::module::Module;
use crate::wasm::runtime::{self, Import};
use std::collections::HashMap;

/// Stands in a local whose value depends on a signal. Reading it ends the run, as a true value with these bits would.
pub(super) const UNKNOWN: u64 = 0xdead_5167_7a15_dead;

/// The instructions and the operations that are allowed for each signal, and for the smallest circuit. circomlib's
/// circuits take a few hundred instructions and a few operations for each signal.
const INSTRUCTIONS_PER_SIGNAL: usize = 4000;
const OPERATIONS_PER_SIGNAL: usize = 48;
const SPARE_SIGNALS: usize = 1 << 14;

/// A few minutes' worth, whatever memory a module declares.
const MAX_INSTRUCTIONS: usize = 1 << 36;
const MAX_FRAMES: usize = 4096;
const MAX_STACK: usize = 1 << 20;

/// Where a run is. It is all that a branch must copy.
#[derive(Clone, Default)]
pub(super) struct Control {
    /// The next instruction.
    pub(super) next: usize,
    /// Each function's locals, and above them its operands.
    pub(super) stack: Vec<u64>,
    pub(super) frames: Vec<Frame>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Frame {
    pub(super) return_to: usize,
    /// Where its locals start on the stack.
    pub(super) base: usize,
    pub(super) locals: usize,
    results: usize,
}

/// A run ends when it has `frames` frames and comes to the instruction `at`, or when it has fewer.
#[derive(Clone, Copy)]
pub(super) struct Goal {
    pub(super) frames: usize,
    pub(super) at: Option<usize>,
}

pub(super) struct Machine<'a> {
    module: &'a Module<'a>,
    pub(super) code: &'a Code,
    pub(super) control: Control,
    pub(super) memory: Memory,
    pub(super) builder: Builder,
    /// The conditions, each 0 or 1, under which the branches that it is within are taken.
    pub(super) conditions: Vec<Value>,
    /// What the module has said of an assertion that is failing.
    pub(super) errors: Vec<String>,
    /// The message of each assertion that has been met, by its place and those of the calls that led to it.
    pub(super) assertions: HashMap<Vec<usize>, String>,
    pub(super) logs: bool,
    /// The element that the last call of the library brought into the long, plain form, if that is what it did.
    pub(super) normalized: Option<u32>,
    pub(super) instructions_left: usize,
    max_operations: usize,
}

impl<'a> Machine<'a> {
    pub(super) fn new(module: &'a Module<'a>, code: &'a Code, field: Field) -> Result<Self> {
        let signals = module.memory_bytes / ELEMENT_BYTES + SPARE_SIGNALS;
        Ok(Self {
            module,
            code,
            control: Control::default(),
            memory: Memory::new(module)?,
            builder: Builder::new(field),
            conditions: Vec::new(),
            errors: Vec::new(),
            assertions: HashMap::new(),
            logs: false,
            normalized: None,
            instructions_left: (INSTRUCTIONS_PER_SIGNAL * signals).min(MAX_INSTRUCTIONS),
            max_operations: (OPERATIONS_PER_SIGNAL * signals).min(Builder::MAX_SIZE),
        })
    }

    pub(super) fn into_builder(self) -> Builder {
        self.builder
    }

    /// Returns its result, or 0 if it has none.
    pub(super) fn call_export(&mut self, name: &str, arguments: &[u32]) -> Result<u32> {
        let (height, function) = (self.control.stack.len(), *self.module.exports.get(name).ok_or(UNUSUAL)?);
        self.control.stack.extend(arguments.iter().map(|&argument| u64::from(argument)));
        if self.entry(function)?.parameters != arguments.len() {
            return Err(UNUSUAL);
        }
        self.call(function)?;
        self.run(Goal { frames: self.control.frames.len(), at: None }, false)?;
        Ok(self.control.stack.drain(height..).next().unwrap_or(0) as u32)
    }

    /// With `follow_errors`, a module that has begun to report an error runs on past the goal, to its exception.
    pub(super) fn run(&mut self, goal: Goal, follow_errors: bool) -> Result<()> {
        let instructions = &self.code.instructions[..];
        let mut base = self.frame().base;
        loop {
            let next = self.control.next;
            let frames = self.control.frames.len();
            if (frames < goal.frames || (Some(next) == goal.at && frames == goal.frames))
                && (!follow_errors || self.errors.is_empty() || frames == 0)
            {
                return Ok(());
            }
            self.control.next = next + 1;
            self.instructions_left = self.instructions_left.checked_sub(1).ok_or(TOO_LONG)?;
            match instructions[next] {
                Instruction::Constant(value) => self.push(value),
                Instruction::Get(local) => match self.control.stack[base + local as usize] {
                    UNKNOWN => return Err(Stop::Unsupported("a signal decides an address")),
                    value => self.push(value),
                },
                Instruction::Set(local) => self.control.stack[base + local as usize] = self.pop(),
                Instruction::Tee(local) => self.control.stack[base + local as usize] = *self.top(),
                Instruction::Drop => drop(self.pop()),
                Instruction::Load { bytes, offset } => {
                    let address = *self.top() as usize + offset as usize;
                    *self.top() = self.memory.load(address, bytes.into())?;
                }
                Instruction::Store { bytes, offset } => {
                    let (value, address) = (self.pop(), self.pop());
                    self.memory.store(address as usize + offset as usize, bytes.into(), value)?;
                    self.check_size()?;
                }
                Instruction::IsZero => *self.top() = (*self.top() == 0).into(),
                Instruction::Wrap => *self.top() &= u64::from(u32::MAX),
                Instruction::Add32 => self.binary_32(|a, b| Some(a.wrapping_add(b)))?,
                Instruction::Mul32 => self.binary_32(|a, b| Some(a.wrapping_mul(b)))?,
                Instruction::Binary32(function) => self.binary_32(function)?,
                Instruction::Binary64(function) => {
                    let b = self.pop();
                    *self.top() = function(*self.top(), b);
                }
                Instruction::Jump(target) => self.control.next = target as usize,
                Instruction::JumpIf(target) => self.jump_if(target, true),
                Instruction::If(branch) => self.jump_if(branch.otherwise, false),
                other => {
                    self.take_slow_step(other)?;
                    base = self.frame().base;
                }
            }
        }
    }

    /// One that may change the frame, or add to the program.
    fn take_slow_step(&mut self, instruction: Instruction) -> Result<()> {
        match instruction {
            Instruction::Primitive(primitive) => {
                self.primitive(primitive).and_then(|()| self.check_size())?
            }
            Instruction::Call(function) => self.call(function)?,
            Instruction::CallIndirect(signature) => {
                let function = *self.module.table.get(self.pop() as usize).ok_or(UNUSUAL)?;
                let types = &self.module.types;
                if types[self.entry(function)?.signature as usize] != types[signature as usize] {
                    return Err(UNUSUAL);
                }
                self.call(function)?;
            }
            Instruction::Return => {
                let Control { next, stack, frames } = &mut self.control;
                let frame = frames.pop().ok_or(UNUSUAL)?;
                stack.drain(frame.base..stack.len() - frame.results);
                *next = frame.return_to;
            }
            Instruction::Import(import) => self.import(import)?,
            Instruction::MemorySize => self.push(self.memory.pages() as u64),
            Instruction::MemoryGrow => {
                let (pages, before) = (self.pop(), self.memory.pages());
                self.memory.grow(pages as usize)?;
                self.push(before as u64);
            }
            _ => return Err(UNUSUAL),
        }
        Ok(())
    }

    fn import(&mut self, import: Import) -> Result<()> {
        match import {
            Import::Exception if self.pop() != u64::from(runtime::ASSERTION) => return Err(UNUSUAL),
            Import::Exception => {
                // Before 2.0.7, the message stayed in the buffer.
                if self.errors.is_empty() {
                    self.take_error_message()?;
                }
                return Err(Stop::Failed(runtime::describe_assertion(&std::mem::take(&mut self.errors))));
            }
            Import::ErrorMessage => self.take_error_message()?,
            Import::LogText | Import::LogValue => self.logs = true,
            Import::Debug => drop(self.pop()),
        }
        Ok(())
    }

    fn take_error_message(&mut self) -> Result<()> {
        // A module whose `getMessageChar` reports an error would otherwise overflow the host's stack.
        if self.errors.last().is_some_and(String::is_empty) || self.errors.len() > MAX_FRAMES {
            return Err(UNUSUAL);
        }
        self.errors.push(String::new());
        let mut message = String::new();
        while let character @ 1.. = self.call_export("getMessageChar", &[])?
            && message.len() < runtime::MAX_MESSAGE
        {
            message.push(char::from(character as u8));
        }
        self.errors.pop();
        self.errors.push(message);
        Ok(())
    }

    fn entry(&self, function: u32) -> Result<&'a super::code::Entry> {
        let defined = (function as usize).checked_sub(self.module.imports.len());
        defined.and_then(|index| self.code.functions.get(index)).ok_or(UNUSUAL)
    }

    fn call(&mut self, function: u32) -> Result<()> {
        let entry = self.entry(function)?;
        let Control { next, stack, frames } = &mut self.control;
        if frames.len() == MAX_FRAMES || stack.len() > MAX_STACK {
            return Err(Stop::Unsupported("its calls nest too deeply"));
        }
        let base = stack.len() - entry.parameters;
        stack.resize(base + entry.locals, 0);
        frames.push(Frame { return_to: *next, base, locals: entry.locals, results: entry.results });
        *next = entry.start as usize;
        Ok(())
    }

    pub(super) fn check_size(&self) -> Result<()> {
        let size = self.builder.size().max(self.memory.journal_length());
        if size > self.max_operations { Err(TOO_LONG) } else { Ok(()) }
    }

    pub(super) fn frame(&self) -> Frame {
        self.control.frames.last().copied().unwrap_or_default()
    }

    #[inline(always)]
    fn jump_if(&mut self, target: u32, holds: bool) {
        if (self.pop() != 0) == holds {
            self.control.next = target as usize;
        }
    }

    #[inline(always)]
    fn binary_32(&mut self, function: impl Fn(u32, u32) -> Option<u32>) -> Result<()> {
        let b = self.pop() as u32;
        let a = self.top();
        *a = function(*a as u32, b).ok_or(UNUSUAL)?.into();
        Ok(())
    }

    #[inline(always)]
    pub(super) fn push(&mut self, value: u64) {
        self.control.stack.push(value);
    }

    #[inline(always)]
    pub(super) fn pop(&mut self) -> u64 {
        self.control.stack.pop().expect("valid code has its operands")
    }

    #[inline(always)]
    fn top(&mut self) -> &mut u64 {
        self.control.stack.last_mut().expect("valid code has its operands")
    }
}

const TOO_LONG: Stop = Stop::Unsupported("it computes too much for the number of its signals");
