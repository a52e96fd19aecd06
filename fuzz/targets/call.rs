//! Any text as a call's arguments, or as one of them, on each platform.
#![no_main]

use capguard::{Decision, Platform, Session};
use capguard_fuzz::fixture::{self, CALLS, PLATFORMS, now};
use capguard_fuzz::seeds::{self, Seeds};
use capguard_fuzz::{assert_presentable, target};
use serde_json::{Value, json};

target!(seeds, check);

/// Each tool, with its main argument.
const TOOLS: [(&str, &str); 9] = [
    ("read", "path"),
    ("list", "path"),
    ("write", "path"),
    ("remove", "path"),
    ("grep", "path"),
    ("fetch", "url"),
    ("send", "to"),
    ("pay", "amount"),
    ("deploy", "name"),
];

fn seeds() -> Seeds {
    let own = CALLS.into_iter().map(|(_, args)| args).chain([
        r#"{"path": ["in/a", "~/b"], "folder": "src/out/.."}"#,
        r#"{"to": "Ann <ann@example.com>", "guests": [{"email": "bo@example.com"}]}"#,
        r#"{"name": "fn", "path": "C:\\w\\src"}"#,
    ]);
    let whole = seeds::fields("cases", "args").into_iter().map(|args| args.to_string());
    let all = own.map(str::to_owned).chain(whole).chain(seeds::argument_strings());
    all.map(String::into_bytes).collect()
}

fn check(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let mut is_allowed = false;
    for (session, platform) in fixture::plain_sessions().iter().zip(PLATFORMS) {
        // Only paths depend on the platform.
        let tools = TOOLS.iter().filter(|(_, key)| *key == "path" || platform == Platform::Linux);
        for &(tool, key) in tools {
            let args = match tool {
                _ if text.starts_with('{') => text.to_string(),
                "grep" => json!({"name": "fn", key: text}).to_string(),
                _ => json!({key: text}).to_string(),
            };
            if let Some(canonical) = allowed_args(session, tool, &args) {
                assert_within_rules(tool, &canonical, platform);
                is_allowed = true;
            }
        }
    }
    is_allowed
}

fn allowed_args(session: &Session, tool: &str, args: &str) -> Option<Value> {
    let decision = session.check(tool, args, now());
    assert_presentable(&decision);
    let Decision::Allow(permit) = decision else { return None };
    let parsed: Value = serde_json::from_str(args.trim()).unwrap();
    for same_call in [permit.args(), &parsed] {
        match session.check(tool, same_call, now()) {
            Decision::Allow(again) => assert_eq!(again.args(), permit.args(), "{tool} {args}"),
            other => panic!("{tool} {args} is allowed, but {same_call} gets {other:?}"),
        }
    }
    Some(permit.args().clone())
}

/// The role's rules, restated on the canonical text without the library's matchers.
fn assert_within_rules(tool: &str, args: &Value, platform: Platform) {
    let text = |key: &str| args[key].as_str();
    let is_within = match tool {
        "read" | "list" | "write" => text("path").is_none_or(|path| {
            let path = match platform {
                Platform::Linux => path.to_owned(),
                Platform::MacOs => path.to_lowercase(),
                _ => path.to_lowercase().replace('\\', "/").replacen("c:", "", 1),
            };
            let parts: Vec<_> = path.split('/').collect();
            parts.starts_with(&["", "w"])
                && !parts.starts_with(&["", "w", "src", "out"])
                && !parts.contains(&"..")
                && (tool == "write" || !parts.contains(&".env"))
        }),
        "fetch" => text("url").is_none_or(|url| {
            let host = url.split('/').nth(2).unwrap().trim_end_matches('.');
            host == "docs.rs"
                || host.ends_with(".example.com") && host != "admin.example.com"
                || host == "api.example.org" && url.starts_with("https:") && url.contains("/v1")
        }),
        "send" => text("to").is_none_or(|list| {
            list.split(',').all(|address| address.to_lowercase().ends_with("@example.com"))
        }),
        "pay" => {
            let amount = text("amount").map(|text| text.parse().unwrap());
            amount.or(args["amount"].as_f64()).is_none_or(|sum| (0.0..=100.0).contains(&sum))
        }
        "deploy" => text("name").is_none_or(|name| name.starts_with("staging-")),
        _ => true,
    };
    assert!(is_within, "{tool} {args} is allowed on {platform:?}");
}
