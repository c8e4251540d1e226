//! The parts of a valid module.

use super::runtime::{self, Import};
use crate::error::excerpt;
use std::collections::HashMap;
use wasmparser::{
    ConstExpr, DataKind, ElementItems, ElementKind, ExternalKind, FuncToValidate, FuncType, FunctionBody,
    Operator, Parser, Payload, TypeRef, ValType, ValidPayload, Validator, ValidatorResources, WasmFeatures,
};

pub(super) const PAGE_BYTES: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Module<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) types: Vec<FuncType>,
    /// The functions with the lowest indices. Those that the module defines follow.
    pub(super) imports: Vec<Import>,
    pub(super) functions: Vec<Function<'a>>,
    /// The exported functions' indices.
    pub(super) exports: HashMap<&'a str, u32>,
    pub(super) memory_bytes: usize,
    /// What is copied into the memory, and where.
    pub(super) data: Vec<(usize, &'a [u8])>,
    /// The functions in the table.
    pub(super) table: Vec<u32>,
    /// Whether it is set up in some way that the fields above do not tell.
    pub(super) is_unusual: bool,
}

/// Its body is yet to be validated.
pub(super) struct Function<'a> {
    pub(super) validation: FuncToValidate<ValidatorResources>,
    pub(super) body: FunctionBody<'a>,
}

impl<'a> Module<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Result<Self, String> {
        let mut imports = Vec::new();
        let mut module = Self::read(bytes, &mut imports).map_err(|cause| {
            format!("this is not valid WebAssembly, at byte {}: {}", cause.offset(), excerpt(cause.message()))
        })?;
        if !module.exports.contains_key("setInputSignal") {
            return Err(match module.exports.contains_key("getNVars") {
                true => "it was made by circom 1: compile the circuit with circom 2".into(),
                false => "this WebAssembly is not a witness calculator from circom".into(),
            });
        }
        for import in imports {
            let has_type = |known: &Import| match import.ty {
                TypeRef::Func(index) => {
                    module.types[index as usize] == FuncType::new(vec![ValType::I32; known.parameters()], [])
                }
                _ => false,
            };
            let known = Import::named(import.name)
                .filter(|known| import.module == runtime::MODULE && has_type(known));
            module.imports.push(known.ok_or_else(|| {
                let (module, name) = (excerpt(import.module), excerpt(import.name));
                format!("it imports `{module}.{name}`, and a witness calculator gets only circom's runtime")
            })?);
        }
        Ok(module)
    }

    fn read(bytes: &'a [u8], imports: &mut Vec<wasmparser::Import<'a>>) -> wasmparser::Result<Self> {
        let mut module = Self { bytes, ..Self::default() };
        let mut validator = Validator::new_with_features(WasmFeatures::WASM2);
        for payload in Parser::new(0).parse_all(bytes) {
            let payload = payload?;
            if let ValidPayload::Func(validation, body) = validator.payload(&payload)? {
                module.functions.push(Function { validation, body });
            }
            match payload {
                Payload::TypeSection(types) => {
                    module.types = types.into_iter_err_on_gc_types().collect::<Result<_, _>>()?
                }
                Payload::ImportSection(section) => {
                    *imports = section.into_iter().collect::<Result<_, _>>()?
                }
                Payload::MemorySection(memories) => {
                    for memory in memories {
                        module.memory_bytes = memory?.initial as usize * PAGE_BYTES;
                    }
                }
                Payload::ExportSection(exports) => {
                    for export in exports {
                        let export = export?;
                        module.exports.extend(
                            (export.kind == ExternalKind::Func).then_some((export.name, export.index)),
                        );
                    }
                }
                Payload::ElementSection(elements) => {
                    for element in elements {
                        module.add_elements(element?)?;
                    }
                }
                Payload::DataSection(segments) => {
                    for segment in segments {
                        module.add_data(segment?);
                    }
                }
                Payload::StartSection { .. } => module.is_unusual = true,
                _ => {}
            }
        }
        Ok(module)
    }

    fn add_elements(&mut self, element: wasmparser::Element<'_>) -> wasmparser::Result<()> {
        match (element.kind, element.items) {
            (
                ElementKind::Active { table_index: None | Some(0), offset_expr },
                ElementItems::Functions(functions),
            ) if self.table.is_empty() && address(&offset_expr) == Some(0) => {
                self.table = functions.into_iter().collect::<Result<_, _>>()?;
            }
            _ => self.is_unusual = true,
        }
        Ok(())
    }

    fn add_data(&mut self, segment: wasmparser::Data<'a>) {
        let start = match &segment.kind {
            DataKind::Active { offset_expr, .. } => address(offset_expr),
            DataKind::Passive => None,
        };
        match start.filter(|start| start + segment.data.len() <= self.memory_bytes) {
            Some(start) => self.data.push((start, segment.data)),
            None => self.is_unusual = true,
        }
    }

    /// The first `length` bytes that the memory starts with.
    pub(super) fn initial_memory(&self, length: usize) -> Vec<u8> {
        let mut memory = vec![0; length];
        for &(start, bytes) in self.data.iter().filter(|(start, _)| *start < length) {
            let bytes = &bytes[..bytes.len().min(length - start)];
            memory[start..][..bytes.len()].copy_from_slice(bytes);
        }
        memory
    }
}

fn address(expression: &ConstExpr<'_>) -> Option<usize> {
    match expression.get_operators_reader().read() {
        Ok(Operator::I32Const { value }) => Some(value as u32 as usize),
        _ => None,
    }
}
