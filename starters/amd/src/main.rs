//! Writes out the code object. A host in Rust would give these bytes to `hipModuleLoadData`.

/// What `build.rs` built.
const CODE_OBJECT: &[u8] = include_bytes!(env!("OMNATOMIC_IMAGE"));

fn main() -> std::io::Result<()> {
    std::fs::write("histogram.elf", CODE_OBJECT)?;
    println!("wrote histogram.elf");
    Ok(())
}
