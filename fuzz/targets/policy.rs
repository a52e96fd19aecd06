//! Any text as a policy file or an MCP catalogue.
#![no_main]

use capguard::{Code, Error, Platform, Policy, TokenError, Verdict};
use capguard_fuzz::fixture::{self, CALLS, PLATFORMS, now};
use capguard_fuzz::seeds::{self, Seeds};
use capguard_fuzz::{assert_presentable, refused, target};
use serde_json::Value;

target!(seeds, check);

const CATALOGUE: &str = r#"{"tools": [
    {"name": "read", "description": "Reads.", "inputSchema": {"properties": {"path": {"default": "a"}}}},
    {"name": "pay", "inputSchema": {"properties": {"amount": {"anyOf": [{"type": "number"}]}}}},
    {"name": "other", "annotations": {"readOnlyHint": true}}
]}"#;

fn seeds() -> Seeds {
    let own = [fixture::POLICY_TEXT, CATALOGUE].map(str::to_owned);
    let found = [seeds::files("", ".toml"), seeds::files("data", ".json")];
    found.into_iter().flatten().chain(own).map(String::into_bytes).collect()
}

fn check(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    match serde_json::from_str(&text) {
        Ok(catalogue) => check_catalogue(&catalogue),
        Err(_) => check_policy(&text, PLATFORMS[input.len() % PLATFORMS.len()]),
    }
}

fn check_policy(text: &str, platform: Platform) -> bool {
    let policy = match Policy::from_toml(text) {
        Ok(policy) => policy,
        Err(error) => {
            assert!(error.line().is_none_or(|line| (1..=text.split('\n').count()).contains(&line)));
            return refused(error);
        }
    };
    let guard = match fixture::builder(&policy, platform).build() {
        Ok(guard) => guard,
        Err(error) => return refused(error),
    };
    let folder = fixture::workspace(platform);
    let names = text.split('$').skip(1).filter_map(|rest| {
        rest.trim_start_matches('{').split(|c: char| !c.is_alphanumeric() && c != '_').next()
    });
    for role in policy.role_names().take(8) {
        let start = names.clone().fold(guard.start(role), |start, name| start.var(name, folder));
        let session = match start.cwd(folder).at(now()) {
            Ok(session) => session,
            Err(error) => {
                let is_unreadable = matches!(error, Error::Token(TokenError::Unsupported { .. }));
                assert!(!is_unreadable, "a valid role does not fit in a token: {error}");
                refused(error);
                continue;
            }
        };
        assert_eq!(guard.open(&session.token().unwrap()).at(now()).unwrap().id(), session.id());
        assert_eq!(session.check("\0", "{}", now()).code(), Some(Code::UnknownTool));
        for (tool, (_, args)) in policy.tool_names().zip(CALLS) {
            assert_presentable(&session.check(tool, args, now()));
        }
    }
    true
}

/// A server's word never makes a tool callable, nor lifts a rule.
fn check_catalogue(catalogue: &Value) -> bool {
    let policy = match fixture::POLICY.clone().import_mcp("", catalogue) {
        Ok(policy) => policy,
        Err(error) => return refused(error),
    };
    let guard = fixture::builder(&policy, Platform::Linux).build().unwrap();
    let session = fixture::start(&guard, "plain", Platform::Linux);
    let listed = catalogue["tools"].as_array().into_iter().flatten();
    for name in listed.filter_map(|tool| tool["name"].as_str()) {
        let decision = session.check(name, "{}", now());
        assert_presentable(&decision);
        assert!(
            policy.tool_names().any(|tool| tool == name) || decision.verdict() == Verdict::Deny
        );
    }
    for (tool, args) in CALLS {
        let before = fixture::plain_sessions()[0].check(tool, args, now()).verdict();
        assert!(session.check(tool, args, now()).verdict() >= before, "{tool} {args}");
    }
    true
}
