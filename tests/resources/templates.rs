//! A value never becomes syntax or an option.

use capguard::Session;
use serde_json::json;

use crate::support::*;

fn session() -> Session {
    let tools = "grep = { run = { template = ['grep', '-n', '{pattern}', '{file}'] } }
        log = { run = { template = ['git', 'log', '{it?}'] } }
        show = { operands = ['it'] }";
    let rules =
        "allow.read = ['/w']\nallow.run = ['grep ...', 'git log ...']\ndeny.read = ['**/.env']";
    session_with(tools, rules)
}

#[test]
fn each_value_fills_one_word() {
    let session = session();
    for pattern in ["fn main", "a; rm -rf /", "$(id) `id` > x", "'\"", "a\nb", "{file}", "a-b"] {
        let permit = permit(&session, "grep", json!({"pattern": pattern, "file": "my notes"}));
        assert_eq!(permit.argv().unwrap(), ["grep", "-n", pattern, "my notes"]);
    }
}

#[test]
fn a_value_is_not_an_option_and_its_effects_are_judged() {
    let call = |pattern, file| json!({"pattern": pattern, "file": file});
    let rows = [
        (call(json!(404), "./-notes"), ALLOW),
        (call(json!("a"), ".e*"), ALLOW),
        (call(json!("a"), "/etc/passwd"), NO_RULE),
        (call(json!("a"), ".env"), DENIED),
        (call(json!("-r"), "a"), MALFORMED),
        (call(json!("a"), "--file=/etc/passwd"), MALFORMED),
        (call(json!(["a", "/etc/passwd"]), "a"), MALFORMED),
        (call(json!("a\0b"), "a"), MALFORMED),
        (call(json!(null), "a"), MALFORMED),
    ];
    expect_args(&session(), "grep", &rows);
}

#[test]
fn an_optional_value_leaves_no_word() {
    let session = session();
    assert_eq!(permit(&session, "log", json!({})).argv().unwrap(), ["git", "log"]);
    assert_eq!(permit(&session, "log", json!({"it": "v1"})).argv().unwrap(), ["git", "log", "v1"]);
}

#[test]
fn an_operand_may_not_start_with_a_hyphen() {
    let rows = [
        (json!("HEAD~1"), ALLOW),
        (json!(["fix-1", "main"]), ALLOW),
        (json!("--output=/etc/a"), MALFORMED),
        (json!(" -p"), MALFORMED),
        (json!(["main", "-p"]), MALFORMED),
        (json!(-1), MALFORMED),
    ];
    expect(&session(), "show", &rows);
}

#[test]
fn an_argv_is_not_a_script() {
    let session = session();
    let argv = json!({"it": ["grep", "a > b", "c"]});
    assert_eq!(permit(&session, "shell", argv).argv().unwrap(), ["grep", "a > b", "c"]);
    expect(&session, "shell", &[("grep a > b c", NO_RULE)]);
}
