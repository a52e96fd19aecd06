//! A stock Biscuit library in another language verifies, judges and narrows our tokens.
//!
//! `CAPGUARD_PYTHON` names a Python that has the packages in `requirements.txt`.

use std::io::Write;
use std::process::{Command, Stdio};

use capguard::{Guard, Platform, Policy, PublicKey, SecretKey, Seed, Timestamp, Token};
use serde_json::{Value, json};

const NOW: u64 = 1_800_000_000;
const POLICY: &str = r#"
version = 1
tools.read_file.read = "path"
tools.write_file.write = "path"
tools.patch_file.write = "path"

[roles.coder]
ttl = "1h"
flow = "off"
allow.tool = ["read_*", "write_file"]
allow.read = ["/srv/app"]
allow.write = ["/srv/app"]
ask.write = ["/srv/app/docs/legal"]
deny.write = ["**/.env"]

[roles.counted]
ttl = "1h"
flow = "off"
restricts = []
budget.calls = 100
"#;
/// A tool, its action and path, and the verdicts before and after Python narrows the token.
const CALLS: [[&str; 5]; 8] = [
    ["write_file", "write", "/srv/app/docs/a.md", "allow", "allow"],
    ["write_file", "write", "/srv/app/docs/Legal/terms.md", "ask", "ask"],
    ["write_file", "write", "/srv/app/docs/.ENV", "deny", "deny"],
    ["write_file", "write", "/srv/apple", "deny", "deny"],
    ["patch_file", "write", "/srv/app/docs/a.md", "deny", "deny"],
    ["write_file", "write", "/srv/app/src/main.rs", "allow", "deny"],
    ["write_file", "write", "/srv/app/docs/drafts/a.md", "allow", "deny"],
    ["read_file", "read", "/srv/app/src/main.rs", "allow", "allow"],
];

#[test]
#[ignore = "needs CAPGUARD_PYTHON"]
fn python_agrees_with_us_and_we_enforce_its_block() {
    let guard = guard();
    let token = guard.start("coder").at(at(NOW)).unwrap().token().unwrap();
    let reply = python(&token, guard.issuer().unwrap(), NOW).unwrap();
    let narrowed: Token = reply["narrowed"].as_str().unwrap().parse().unwrap();

    for (token, key, column) in [(&token, "before", 3), (&narrowed, "after", 4)] {
        let session = guard.open(token).at(at(NOW)).unwrap();
        let ours = CALLS.map(|[tool, _, path, ..]| {
            session.check(tool, json!({"path": path}), at(NOW)).verdict().to_string()
        });
        assert_eq!(ours, CALLS.map(|call| call[column]));
        assert_eq!(reply[key], json!(ours));
    }
    assert_eq!(guard.open(&narrowed).at(at(NOW)).unwrap().expires(), at(NOW + 600));
}

#[test]
#[ignore = "needs CAPGUARD_PYTHON"]
fn python_refuses_a_token_that_is_forged_expired_or_stateful() {
    let guard = guard();
    let (root, session) = (guard.issuer().unwrap(), guard.start("coder").at(at(NOW)).unwrap());
    let token = session.token().unwrap();
    let counted = session.narrow("counted").at(at(NOW)).unwrap().token().unwrap();
    let all_denied = json!(CALLS.map(|_| "deny"));
    assert_eq!(python(&token, root, NOW + 3599).unwrap()["before"][0], "allow");
    assert_eq!(python(&token, root, NOW + 3600).unwrap()["before"], all_denied);
    assert_eq!(python(&counted, root, NOW).unwrap()["before"], all_denied);

    let stranger = SecretKey::generate(&Seed::from_bytes([2; 32])).public();
    let error = python(&token, stranger, NOW).unwrap_err();
    assert!(error.contains("BiscuitValidationError"), "{error}");
}

fn at(seconds: u64) -> Timestamp {
    Timestamp::from_unix_secs(seconds)
}

fn guard() -> Guard {
    let builder = Guard::builder(Policy::from_toml(POLICY).unwrap(), Seed::from_bytes([1; 32]));
    builder.platform(Platform::Linux).build().unwrap()
}

/// The script's reply, or what it wrote as it failed.
fn python(token: &Token, root: PublicKey, now: u64) -> Result<Value, String> {
    let request = json!({
        "token": token.expose_secret(),
        "root": root,
        "now": now,
        "calls": CALLS.map(|[tool, action, path, ..]| [tool, action, path]),
        "folder": "/srv/app/docs",
        "hidden": "/srv/app/docs/Drafts",
    });
    let mut child =
        Command::new(std::env::var_os("CAPGUARD_PYTHON").expect("CAPGUARD_PYTHON is set"))
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/stock.py"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
    let sent = child.stdin.take().unwrap().write_all(request.to_string().as_bytes());
    let output = child.wait_with_output().unwrap();
    if sent.is_err() || !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into_owned());
    }
    Ok(serde_json::from_slice(&output.stdout).unwrap())
}
