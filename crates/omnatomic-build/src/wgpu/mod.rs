//! Makes rust-gpu's SPIR-V keep its meaning through naga, which is how wgpu reads a shader.
//!
//! | naga | So a build |
//! |---|---|
//! | makes every ordering `Relaxed` | refuses a kernel that has another |
//! | drops `NoContraction`, and so lets the driver reorder the float functions' arithmetic | hides those values from the driver |
//! | takes a comparison that is true of NaN for one that is false of it | negates the opposite comparison |
//! | rejects an infinite or NaN constant | computes it |
//! | rejects a struct with no members | takes it out |
//! | rejects an atomic whose operand comes out of a loop or a branch | copies the operand |
//! | rejects the count of a ballot, by which `subgroup` finds its size and a lane | reads the built-in variables |

mod calls;
mod constants;
mod editor;
mod instructions;
mod members;
mod refusals;

use anyhow::{Result, anyhow};
use editor::Editor;
use rspirv::binary::Assemble;
use rspirv::dr::{self, Function};

/// The module for wgpu, or an error that names each kernel that cannot run there.
pub fn adapt(spirv: &[u8]) -> Result<Vec<u8>> {
    let (editor, functions) = open(spirv)?;
    refusals::check(&editor, &functions)?;
    Ok(amend(editor, functions))
}

/// As [`adapt`], but it refuses nothing: for the conformance suite's rows that judge only values.
pub fn adapt_values(spirv: &[u8]) -> Result<Vec<u8>> {
    let (editor, functions) = open(spirv)?;
    Ok(amend(editor, functions))
}

fn open(spirv: &[u8]) -> Result<(Editor, Vec<Function>)> {
    let module = dr::load_bytes(spirv);
    let mut module = module.map_err(|why| anyhow!("rust-gpu's module cannot be read: {why}"))?;
    let functions = std::mem::take(&mut module.functions);
    Ok((Editor::new(module, &functions), functions))
}

fn amend(mut editor: Editor, mut functions: Vec<Function>) -> Vec<u8> {
    members::remove_empty(&mut editor, &mut functions);
    instructions::replace(&mut editor, &mut functions);
    constants::compute(&mut editor, &mut functions);
    let words = editor.finish(functions).assemble();
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}
