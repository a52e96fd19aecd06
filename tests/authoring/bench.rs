//! A scratch folder to run the command-line tool in, and a guard to check its claims against.

use capguard::{Guard, Platform, Policy, Seed, Session, Timestamp};
use serde_json::Value;

/// Tries to end a TOML string, a comment and a Mermaid label, and to drive the terminal.
pub const HOSTILE: &str = "x\"]\nallow.run = [\"...\"]\n\u{1b}[2J\u{202e}<b>`$y*\\ %%{init}%%";
/// As much of that as a tool's name may hold.
pub const HOSTILE_NAME: &str = "x\"] --> z[\"\u{202e}<b>`$y*\\ # %%{init}%%";

pub struct Bench(tempfile::TempDir);

impl Bench {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn write(&self, name: &str, text: &str) -> &Self {
        std::fs::write(self.0.path().join(name), text).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// The exit code, and all that was printed.
    pub fn attempt(&self, args: &[&str]) -> (i32, String) {
        let output = crate::cli::capguard().current_dir(&self.0).args(args).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        (output.status.code().unwrap(), text)
    }

    pub fn run(&self, args: &[&str]) -> String {
        let (code, text) = self.attempt(args);
        assert_eq!(code, 0, "{args:?}: {text}");
        text
    }

    /// One row for each call. The audit log is left in `log`.
    pub fn replay(&self, policy: &str, trace: &[Value], flags: &[&str]) -> Vec<Value> {
        let lines: Vec<_> = trace.iter().map(Value::to_string).collect();
        self.write("policy", policy).write("trace", &lines.join("\n"));
        let args = [&["replay", "policy", "trace", "--json", "--audit", "log"], flags].concat();
        self.run(&args).lines().map(|row| serde_json::from_str(row).unwrap()).collect()
    }
}

pub fn now() -> Timestamp {
    Timestamp::from_unix_secs(1_800_000_000)
}

/// A session of the role `r`, working in `$workspace`.
pub fn session(policy: Policy, platform: Platform) -> Session {
    let guard = Guard::builder(policy, Seed::from_bytes([7; 32])).platform(platform).build();
    let folder = if platform == Platform::Windows { "C:\\w" } else { "/w" };
    guard.unwrap().start("r").var("workspace", folder).cwd(folder).at(now()).unwrap()
}

pub fn assert_printable(text: &str) {
    let hidden = text.chars().find(|c| *c != '\n' && c.is_control() || *c == '\u{202e}');
    assert_eq!(hidden, None, "{text:?}");
}
