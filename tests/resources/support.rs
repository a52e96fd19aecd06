//! A session in one line, and a table of expected outcomes.

use capguard::{
    Args, Decision, Denial, Guard, GuardBuilder, Permit, Platform, Policy, Seed, Session, Timestamp,
};
use serde_json::{Value, json};

pub const ALLOW: &str = "allow";
pub const ASK: &str = "ask: ask_rule";
pub const NO_RULE: &str = "deny: no_rule";
pub const DENIED: &str = "deny: deny_rule";
pub const MALFORMED: &str = "deny: malformed_call";
pub const UNDECLARED: &str = "deny: undeclared_argument";
pub const TOO_LARGE: &str = "deny: too_large";

const TOOLS: &str = r#"
version = 1
[tools]
read = { read = "it" }
write = { write = "it" }
delete = { delete = "it" }
search = { read = { arg = "it", recursive = true } }
purge = { delete = { arg = "it", recursive = true } }
fetch = { net = "it" }
send = { send = "it" }
pay = { spend = { arg = "it", unit = "USD" } }
deploy = { "k8s.deploy" = "it" }
shell = { run = { arg = "it", cwd = "cwd?" } }
"#;

pub fn now() -> Timestamp {
    Timestamp::from_unix_secs(1_800_000_000)
}

/// Tools whose one argument is `it`, then `more`, then a role `agent` that may call any tool.
pub fn policy(more: &str, rules: &str) -> Policy {
    let role = "[roles.agent]\nttl = '1h'\nflow = 'off'\nallow.tool = ['*']";
    Policy::from_toml(&format!("{TOOLS}{more}\n{role}\n{rules}")).unwrap()
}

pub fn builder(policy: Policy) -> GuardBuilder {
    Guard::builder(policy, Seed::from_bytes([1; 32])).platform(Platform::Linux)
}

pub fn start_in(builder: GuardBuilder, workspace: &str) -> Session {
    let guard = builder.build().unwrap();
    guard.start("agent").var("workspace", workspace).cwd(workspace).at(now()).unwrap()
}

/// A session on Linux, in the workspace `/w`.
pub fn session(rules: &str) -> Session {
    session_with("", rules)
}

pub fn session_with(more: &str, rules: &str) -> Session {
    start_in(builder(policy(more, rules)), "/w")
}

pub fn outcome(decision: &Decision<'_>) -> String {
    let code = decision.code().map(|code| format!(": {code}")).unwrap_or_default();
    format!("{}{code}", decision.verdict())
}

/// Calls `tool` with each value as `it`.
#[track_caller]
pub fn expect<V: Clone + Into<Value>>(session: &Session, tool: &str, rows: &[(V, &str)]) {
    let args = |it: &V| json!({"it": it.clone().into()});
    let rows: Vec<_> = rows.iter().map(|(it, expected)| (args(it), *expected)).collect();
    expect_args(session, tool, &rows);
}

/// Calls `tool` with each row's whole arguments, and reports every row that differs.
#[track_caller]
pub fn expect_args<'a, A>(session: &'a Session, tool: &'a str, rows: &'a [(A, &str)])
where
    A: Clone + Into<Args<'a>> + std::fmt::Display,
{
    let wrong = rows.iter().filter_map(|(args, expected)| {
        let decision = session.check(tool, args.clone(), now());
        (outcome(&decision) != *expected).then(|| {
            format!("{tool} {:.200}: expected {expected}, got {decision:?}", args.to_string())
        })
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[track_caller]
pub fn permit<'a>(session: &'a Session, tool: &'a str, args: Value) -> Permit<'a> {
    match session.check(tool, args, now()) {
        Decision::Allow(permit) => permit,
        other => panic!("expected a permit, got {other:?}"),
    }
}

#[track_caller]
pub fn denial(session: &Session, tool: &str, args: Value) -> Denial {
    match session.check(tool, args, now()) {
        Decision::Deny(denial) => denial,
        other => panic!("expected a denial, got {other:?}"),
    }
}

/// What the tool is handed for `it`.
#[track_caller]
pub fn canonical(session: &Session, tool: &str, it: impl Into<Value>) -> Value {
    permit(session, tool, json!({"it": it.into()})).args()["it"].clone()
}
