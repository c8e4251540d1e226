//! Native code for the slow functions of circom's field library, which works on limbs of 32 bits.
//!
//! These are functions of plain bytes. The library's forms of elements, and its fast paths for short ones, stay its own.

use super::host::{Host, memory};
use crate::field::{Element, Field, ONE, ZERO, is_below};
use crate::operator::divide;
use crate::wasm::library;
use crate::wasm::module::Module;
use std::convert::Infallible;
use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{EntityType, ImportSection};
use wasmtime::{Caller, Linker, Trap};

/// A module's own file cannot import from here: only `runtime` is let through.
const MODULE: &str = "proofrack";

const KERNELS: [&str; 5] = ["F1m_mul", "F1m_square", "F1m_fromMontgomery", "int_inverseMod", "int_div"];

/// Makes a module with the library import the kernels, and call them in place of its own functions.
pub(super) fn rewrite(module: &Module<'_>) -> wasmtime::Result<Vec<u8>> {
    let position =
        |kernel| library::function_names().position(|name| name == kernel).expect("it is the library's");
    let mut rewritten = wasm_encoder::Module::new();
    let mut rewriter = Rewriter { module, replaced: KERNELS.map(position) };
    rewriter
        .parse_core_module(&mut rewritten, wasmparser::Parser::new(0), module.bytes)
        .map_err(|cause| wasmtime::Error::msg(cause.to_string()))?;
    Ok(rewritten.finish())
}

struct Rewriter<'a> {
    module: &'a Module<'a>,
    /// Each kernel's place among the functions that the module defines.
    replaced: [usize; KERNELS.len()],
}

impl Reencode for Rewriter<'_> {
    type Error = Infallible;

    fn function_index(&mut self, index: u32) -> Result<u32, reencode::Error> {
        let imports = self.module.imports.len();
        let Some(defined) = (index as usize).checked_sub(imports) else { return Ok(index) };
        let kernel = self.replaced.iter().position(|&replaced| replaced == defined);
        Ok(kernel.map_or(index.saturating_add(KERNELS.len() as u32), |kernel| (imports + kernel) as u32))
    }

    fn parse_import_section(
        &mut self,
        imports: &mut ImportSection,
        section: wasmparser::ImportSectionReader<'_>,
    ) -> Result<(), reencode::Error> {
        reencode::utils::parse_import_section(self, imports, section)?;
        for (name, replaced) in KERNELS.into_iter().zip(self.replaced) {
            imports.import(MODULE, name, EntityType::Function(self.module.functions[replaced].validation.ty));
        }
        Ok(())
    }

    fn parse_custom_section(
        &mut self,
        _: &mut wasm_encoder::Module,
        _: wasmparser::CustomSectionReader<'_>,
    ) -> Result<(), reencode::Error> {
        Ok(())
    }
}

/// Each takes the addresses of its operands, and then those of its results.
pub(super) fn link(linker: &mut Linker<Host>, field: Field) -> wasmtime::Result<()> {
    let [mul, square, from_montgomery, invert, long_division] = KERNELS;
    linker.func_wrap(MODULE, mul, move |caller: Caller<'_, Host>, a: u32, b: u32, out: u32| {
        apply(caller, &field, [a, b], [out], |[a, b]| Ok([field.montgomery_mul(a, b)]))
    })?;
    linker.func_wrap(MODULE, square, move |caller: Caller<'_, Host>, a: u32, out: u32| {
        apply(caller, &field, [a], [out], |[a]| Ok([field.montgomery_mul(a, a)]))
    })?;
    linker.func_wrap(MODULE, from_montgomery, move |caller: Caller<'_, Host>, a: u32, out: u32| {
        apply(caller, &field, [a], [out], |[a]| Ok([field.montgomery_mul(a, ONE)]))
    })?;
    // The library passes no other modulus than its own.
    linker.func_wrap(MODULE, invert, move |caller: Caller<'_, Host>, a: u32, _modulus: u32, out: u32| {
        apply(caller, &field, [a], [out], |[a]| Ok([field.invert(a)]))
    })?;
    linker.func_wrap(
        MODULE,
        long_division,
        move |caller: Caller<'_, Host>, a: u32, b: u32, quotient: u32, remainder: u32| {
            apply(caller, &field, [a, b], [quotient, remainder], |[a, b]| match b {
                ZERO => Err(Trap::IntegerDivisionByZero),
                _ => Ok(divide(a, b).into()),
            })
        },
    )?;
    Ok(())
}

#[inline(always)]
fn apply<const IN: usize, const OUT: usize>(
    mut caller: Caller<'_, Host>,
    field: &Field,
    operands: [u32; IN],
    results: [u32; OUT],
    function: impl Fn([Element; IN]) -> Result<[Element; OUT], Trap>,
) -> wasmtime::Result<()> {
    let (memory, mut values) = (memory(&mut caller)?, [ZERO; IN]);
    for (value, address) in values.iter_mut().zip(operands) {
        *value = bytemuck::cast::<_, Element>(*element_at(memory, address)?).map(u64::from_le);
        if !is_below(*value, field.modulus) {
            return Err(wasmtime::Error::msg("it computes with a value that is not below the modulus"));
        }
    }
    for (value, address) in function(values)?.into_iter().zip(results) {
        *element_at(memory, address)? = bytemuck::cast(value.map(u64::to_le));
    }
    Ok(())
}

#[inline(always)]
fn element_at(memory: &mut [u8], address: u32) -> Result<&mut [u8; 32], Trap> {
    memory.get_mut(address as usize..).and_then(|rest| rest.first_chunk_mut()).ok_or(Trap::MemoryOutOfBounds)
}
