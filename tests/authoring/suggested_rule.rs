//! `Denial::suggested_rule` allows the denied effect, and none of its neighbours.

use capguard::{Code, Decision, Platform, Policy};
use serde_json::{Value, json};

use crate::bench::{assert_printable, now, session};

const PLATFORMS: [Platform; 3] = [Platform::Linux, Platform::MacOs, Platform::Windows];
const ODD: [&str; 18] = [
    "plain",
    "*",
    "a*b",
    "**",
    "$",
    "$workspace",
    "${x}",
    "$$",
    "$*",
    "it's",
    "a\"b",
    "a\\b",
    "a b",
    "a\nb",
    "\u{1b}[2J",
    "\u{202e}É",
    "...",
    "a<b",
];

/// `Ok` if the call passes, else the suggested rule.
fn judge(
    action: &str,
    rules: &str,
    value: &Value,
    platform: Platform,
) -> Result<(), Option<String>> {
    let source = if action == "spend" { "{ arg = 'v', unit = 'USD' }" } else { "'v'" };
    let files = if action == "run" { "allow.read = ['/']" } else { "" };
    let policy = format!(
        "version = 1\ntools.t.'{action}' = {source}\n[roles.r]\nttl = '1h'\nallow.tool = ['t']\n{files}\n{rules}"
    );
    let policy =
        Policy::from_toml(&policy).unwrap_or_else(|error| panic!("{value}: {rules}: {error}"));
    match session(policy, platform).check("t", json!({"v": value}), now()) {
        Decision::Deny(denial) => {
            assert!(denial.code() == Code::NoRule || denial.suggested_rule().is_none());
            Err(denial.suggested_rule())
        }
        _ => Ok(()),
    }
}

/// Whether a rule was suggested. If so, it must allow `value` and none of `others`.
fn check(action: &str, value: &Value, others: &[Value], platform: Platform) -> bool {
    let Some(rule) = judge(action, "", value, platform).unwrap_err() else { return false };
    assert_printable(&rule);
    assert_eq!(judge(action, &rule, value, platform), Ok(()), "{platform}: {value}: {rule}");
    for other in others {
        assert!(judge(action, &rule, other, platform).is_err(), "{rule} allows {other}");
    }
    true
}

fn check_odd(action: &str, platforms: &[Platform], least: usize, form: impl Fn(&str) -> Value) {
    let others = [form("aXb"), form("w")];
    for platform in platforms {
        let suggested = ODD.iter().filter(|odd| check(action, &form(odd), &others, *platform));
        assert!(suggested.count() >= least, "{action} on {platform}");
    }
}

#[test]
fn paths() {
    check_odd("read", &PLATFORMS[..2], 18, |odd| json!(format!("/w/{odd}/f")));
    check_odd("write", &PLATFORMS[2..], 9, |odd| json!(format!("C:\\w\\{odd}\\f")));
    assert!(check(
        "delete",
        &json!("\\\\host\\c$\\a"),
        &[json!("\\\\host\\c$\\b")],
        Platform::Windows
    ));
}

#[test]
fn urls() {
    check_odd("net", &PLATFORMS[..1], 16, |odd| json!(format!("https://example.com/{odd}/f?q=1")));
    for url in [
        "http://localhost:3000",
        "http://[::1]/a/",
        "http://example.com:443/a",
        "https://example.com/a%2Fb",
        "https://example.com/a//b",
    ] {
        assert!(check("net", &json!(url), &[json!("https://example.org/a")], Platform::Linux));
    }
}

#[test]
fn recipients_and_names() {
    check_odd("send", &PLATFORMS[..1], 15, |odd| json!(odd));
    check_odd("send", &PLATFORMS[..1], 8, |odd| json!(format!("{odd}@example.com")));
    check_odd("env", &PLATFORMS[..1], 16, |odd| json!(odd));
    check_odd("k8s.deploy", &PLATFORMS[2..], 16, |odd| json!(odd));
}

#[test]
fn amounts() {
    for (amount, more) in [("0", "0.00000001"), ("12.50", "12.51"), ("100", "101")] {
        assert!(check("spend", &json!(amount), &[json!(more)], Platform::Linux));
    }
}

#[test]
fn commands() {
    // One command holds every odd word, as each guard takes long to read its table of programs.
    let argv = |words: &[&str]| json!([&["echo"], words].concat());
    let mut other = ODD;
    other[2] = "aXb";
    for platform in PLATFORMS {
        assert!(check("run", &argv(&ODD), &[argv(&other), argv(&ODD[..17])], platform));
    }
    for script in ["ls *.rs", "ls -l 'a b'*"] {
        assert!(check("run", &json!(script), &[json!("cat a.rs")], Platform::Linux));
    }
}
