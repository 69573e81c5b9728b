//! Rewrites `llvm-dis`'s text of an AMDGPU module for the host.

use std::collections::HashMap;

use crate::sites;

/// One address space is left, and the chip's intrinsics become the prelude's functions. Clang names
/// any that the prelude lacks.
const REPLACEMENTS: [(&str, &str); 8] = [
    (", addrspace(5)", ""),
    (" addrspace(1)", ""),
    (" addrspace(3)", ""),
    (" addrspace(4)", ""),
    (" addrspace(5)", ""),
    ("addrspacecast", "bitcast"),
    ("@llvm.amdgcn.", "@amd."),
    ("@llvm.trap(", "@amd.trap("),
];

pub(crate) struct Module {
    /// Each kernel has a function `NAME.start`, which takes an array with the address of each argument.
    pub text: String,
    /// The type of each parameter of each kernel.
    pub signatures: HashMap<String, Vec<String>>,
}

pub(crate) fn for_host(ir: &str) -> Module {
    let replace = |text: String, (old, new): &(&str, &str)| text.replace(old, new);
    let ir = REPLACEMENTS.iter().fold(ir.to_owned(), replace);
    let mut text = include_str!("prelude.ll").to_owned();
    let mut signatures = HashMap::new();
    let mut lines = ir.lines();
    while let Some(line) = lines.next() {
        let Some(definition) = line.strip_prefix("define ") else {
            text += &outside_functions(line);
            continue;
        };
        let body: Vec<&str> = lines.by_ref().take_while(|&line| line != "}").collect();
        let head = line.replace("amdgpu_kernel ", "");
        let body = sites::mark(&body);
        text += &format!("{head}\n{body}}}\n");
        if let Some((name, types)) = kernel_signature(definition) {
            text += &starter(name, &types);
            signatures.insert(name.to_owned(), types);
        }
    }
    Module { text, signatures }
}

/// The module with no kernel but one, which compiles quickly.
pub fn only_kernel(ir: &str, kernel: &str) -> String {
    let name = format!("@{kernel}(");
    let wanted = |part: &&str| !part.contains("amdgpu_kernel void @") || part.contains(&name);
    let mut kept = String::new();
    let mut rest = ir;
    while let Some(start) = rest.find("\ndefine ") {
        let end = start + rest[start..].find("\n}").expect("a function ends") + 2;
        kept.extend(
            [&rest[..start], &rest[start..end]]
                .into_iter()
                .filter(wanted),
        );
        rest = &rest[end..];
    }
    kept + rest
}

fn outside_functions(line: &str) -> String {
    match line.split_once(" = ") {
        Some(("target triple" | "target datalayout" | "source_filename", _)) => String::new(),
        Some((group, _)) if group.starts_with("attributes ") => {
            format!("{group} = {{ nounwind }}\n")
        }
        // As on the chip, each kernel's workgroup memory starts at the same place.
        Some((name, _)) if name.starts_with("@amd.kernel.") => {
            format!("{name} = internal alias i8, ptr @emulator.lds\n")
        }
        _ if line.starts_with("declare ") && line.contains("@amd.") => String::new(),
        _ => format!("{line}\n"),
    }
}

fn kernel_signature(definition: &str) -> Option<(&str, Vec<String>)> {
    let (_, rest) = definition.split_once("amdgpu_kernel void @")?;
    let (name, parameters) = rest.split_once('(')?;
    // Attributes hold commas too, but only a parameter's own name starts with `%`.
    let end = if parameters.starts_with('<') {
        '>'
    } else {
        ' '
    };
    let mut types = vec![parameters.split_inclusive(end).next()?.to_owned()];
    let after_names = parameters.split('%').skip(1);
    types.extend(after_names.filter_map(|rest| {
        let (own_name, rest) = rest.split_once(' ')?;
        own_name.strip_suffix(',')?;
        rest.split(' ').next().map(str::to_owned)
    }));
    Some((name, types))
}

fn starter(name: &str, types: &[String]) -> String {
    let mut loads = String::new();
    let mut arguments = Vec::new();
    for (n, ty) in types.iter().enumerate() {
        loads += &format!("  %slot{n} = getelementptr ptr, ptr %addresses, i64 {n}\n");
        loads += &format!("  %at{n} = load ptr, ptr %slot{n}\n");
        loads += &format!("  %argument{n} = load {ty}, ptr %at{n}, align 1\n");
        arguments.push(format!("{ty} %argument{n}"));
    }
    let call = format!("  call void @{name}({})", arguments.join(", "));
    format!("define void @{name}.start(ptr %addresses) {{\n{loads}{call}\n  ret void\n}}\n")
}
