//! Runs the `capguard` example. Include it with `#[path = "../support/cli.rs"] mod cli;`.

use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

/// A command for the `capguard` tool, which is built on first use.
pub fn capguard() -> Command {
    static BINARY: OnceLock<PathBuf> = OnceLock::new();
    Command::new(BINARY.get_or_init(build))
}

// `cargo test --test NAME` builds no examples, so a binary that is merely found may be stale.
fn build() -> PathBuf {
    let output = Command::new(env!("CARGO"))
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .args(["build", "--example", "capguard", "--message-format=json-render-diagnostics"])
        .output()
        .expect("cargo starts");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok())
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .expect("cargo names the binary that it built")
}
