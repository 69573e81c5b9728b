//! The `omnatomic` program. Its code is a library, which cargo can build while scatter's is still building.

fn main() -> std::process::ExitCode {
    omnatomic_cli::main()
}
