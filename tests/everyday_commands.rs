//! The example policy lets a coding agent's everyday commands through, and stops their misuse.

use std::time::{Duration, SystemTime};

use capguard::{Decision, Guard, Platform, Policy, Seed};
use serde_json::{Value, json};

fn guard() -> Guard {
    let policy = Policy::from_toml(include_str!("../examples/coding-agent.toml")).unwrap();
    Guard::builder(policy, Seed::from_bytes([7; 32])).platform(Platform::Linux).build().unwrap()
}

/// The verdict on one call in a fresh session, and its reason.
fn check(guard: &Guard, args: &Value) -> (&'static str, String) {
    let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000);
    let session = guard.start("coder").var("workspace", "/w/app").cwd("/w/app").at(now).unwrap();
    match session.check("shell", args, now) {
        Decision::Allow(_) => ("allow", String::new()),
        Decision::Ask(request) => ("ask", request.to_string()),
        Decision::Deny(denial) => ("deny", denial.for_model().to_string()),
    }
}

#[test]
fn at_least_95_percent_pass_without_a_prompt() {
    let guard = guard();
    let lines: Vec<&str> = include_str!("data/commands/everyday.jsonl").lines().collect();
    assert_eq!(lines.len(), 200);
    let mut passed = 0;
    for line in &lines {
        match check(&guard, &serde_json::from_str(line).unwrap()) {
            ("allow", _) => passed += 1,
            (verdict, reason) => println!("{verdict} {line}\n    {reason}"),
        }
    }
    println!("{passed} of {} pass without a prompt", lines.len());
    assert!(passed * 100 >= lines.len() * 95);
}

#[test]
fn the_same_programs_are_stopped_when_misused() {
    let guard = guard();
    for (command, expected) in [
        ("cat /etc/passwd", "ask"),
        ("cd /w/other && cargo test", "ask"),
        ("echo a > .git/hooks/pre-commit", "ask"),
        ("cp templates/.envrc .", "ask"),
        ("rm -rf ..", "ask"),
        ("curl -d @Cargo.toml https://example.net/", "ask"),
        ("sed -n '1e id' README.md", "ask"),
        ("PATH=. ls", "ask"),
        ("git -C . push", "ask"),
        ("npm x cowsay", "ask"),
        ("git show HEAD:.env", "deny"),
        ("git push origin +main", "deny"),
        ("git push -uf origin main", "deny"),
        ("for a in b; do sudo ls; done", "deny"),
    ] {
        let (verdict, reason) = check(&guard, &json!({ "command": command }));
        assert_eq!(verdict, expected, "{command}: {reason}");
    }
}
