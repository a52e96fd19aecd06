//! Version 1 of the policy file keeps its meaning.

use std::sync::LazyLock;

use capguard::Code::{self, *};
use capguard::{Decision, Guard, GuardBuilder, Label, Platform, Policy, Seed, Session, TokenError};
use serde_json::{Value, json};

use crate::support::{at, open_with, root};

pub static POLICY: LazyLock<Policy> =
    LazyLock::new(|| Policy::from_toml(include_str!("../golden/policy.v1.toml")).unwrap());

/// A tool, its argument, and what the role `operator` says on staging. `None` is an allow.
pub const RULINGS: &[(&str, &str, Option<Code>)] = &[
    ("read_file", "src/a.rs", None),
    ("read_file", "/srv/other", Some(NoRule)),
    ("read_file", "src/.ENV", Some(DenyRule)),
    ("read_file", "src/tls.pem", Some(DenyRule)),
    ("write_file", "a.md", None),
    ("write_file", "migrations/1.sql", Some(AskRule)),
    ("write_file", "Cargo.toml", Some(AskRule)),
    ("write_file", ".vscode/tasks.json", None),
    ("write_file", "crontab", Some(NoRule)),
    ("commit", "crontab", None),
    ("remove", "a/b.md", Some(NoRule)),
    ("remove", "a/b.tmp", None),
    ("remove", "a/c.tmp", Some(RateLimited)),
    ("mount", "data=/srv/app/src", None),
    ("mount", "data=/etc", Some(NoRule)),
    ("browse", "file:///etc/passwd", Some(NoRule)),
    ("browse", "docs.rs/serde", None),
    ("browse", "docs.rs/Admin/x", Some(DenyRule)),
    ("browse", "http://docs.rs", Some(DenyRule)),
    ("browse", "example.org:8443", Some(DenyRule)),
    ("browse", "crates.io", None),
    ("browse", "localhost", Some(NoRule)),
    ("exec", "frob status", None),
    ("exec", "frob status now", Some(NoRule)),
    ("exec", "frob push main", None),
    ("exec", "frob push", Some(DenyRule)),
    ("exec", "frob push main --force", Some(DenyRule)),
    ("exec", "render -q src/a.rs -o a.html", None),
    ("exec", "render src/a.rs -o /etc/a.html", Some(NoRule)),
    ("frob", "a b", None),
    ("frob", "--force", Some(MalformedCall)),
    ("set_env", "RUST_BACKTRACE", None),
    ("set_env", "APP_LOG", None),
    ("set_env", "ABCZ", None),
    ("set_env", "PATH", Some(NoRule)),
    ("mail", "ann@example.com", None),
    ("mail", "team-a", None),
    ("mail", "team-a@example.net", Some(NoRule)),
    ("mail", "CEO+x@example.com", Some(DenyRule)),
    ("pay", "201", Some(AskRule)),
    ("pay", "101", Some(NoRule)),
    ("pay", "150", None),
    ("pay", "100", None),
    ("pay", "1", Some(RateLimited)),
    ("deploy", "test", None),
    ("deploy", "prod", Some(NoRule)),
    ("deploy", "canary", Some(NoRule)),
];

pub fn builder(policy: &Policy) -> GuardBuilder {
    let builder = Guard::builder(policy.clone(), Seed::from_bytes([3; 32]));
    builder.platform(Platform::Linux).ledger("main")
}

fn operator(guard: &Guard) -> Session {
    let start = guard.start("operator").var("workspace", "/srv/app").cwd("/srv/app");
    start.fact("env", "staging").at(at(0)).unwrap()
}

/// Makes the calls in order, and returns the last one's code.
fn last_code(session: &Session, calls: &[(&str, &str)]) -> Option<Code> {
    let code = |(tool, it): &(&str, &str)| {
        let args = if it.is_empty() { json!({}) } else { json!({"it": it}) };
        match session.check(tool, &args, at(0)) {
            Decision::Allow(permit) => {
                permit.finish(json!([{"email": "bob@example.com"}]));
                None
            }
            other => other.code(),
        }
    };
    let codes: Vec<_> = calls.iter().map(code).collect();
    *codes.last().unwrap()
}

#[test]
fn rules_and_limits() {
    let session = operator(&builder(&POLICY).build().unwrap());
    for (tool, it, expected) in RULINGS {
        assert_eq!(last_code(&session, &[(tool, it)]), *expected, "{tool} {it}");
    }
    assert_eq!(last_code(&session, &[("run_tests", ""), ("deploy", "prod")]), None);
    assert_eq!(last_code(&session, &[("deploy", "canary")]), None);
    assert_eq!(last_code(&session, &[("mail", "#general"); 3]), None);
    assert_eq!(last_code(&session, &[("mail", "#general")]), Some(BudgetSpent));
    assert_eq!(session.expires(), at(7200));
    let deepest = (0..3).fold(session, |parent, _| parent.narrow("reader").at(at(0)).unwrap());
    assert_eq!(deepest.narrow("reader").at(at(0)).err(), Some(TokenError::TooDeep(0).into()));
}

#[test]
fn tools_and_packs() {
    let served = json!([{"name": "pinned"}, {"name": "get_current_time"}]);
    let session =
        operator(&builder(&POLICY.clone().import_mcp("", &served).unwrap()).build().unwrap());
    let key = format!("ghp_{}", "a1B2c3".repeat(6));
    let calls: [(&str, Value, Result<Value, Code>); 14] = [
        ("read_file", json!({}), Ok(json!({"it": "/srv/app/README.md"}))),
        ("read_file", json!({"it": "a", "folder": "/etc"}), Err(NoRule)),
        (
            "search",
            json!({"it": "a", "pattern": "x"}),
            Ok(json!({"it": "/srv/app/src/a", "pattern": "x"})),
        ),
        ("search", json!({"it": "a", "pattern": "-x"}), Err(MalformedCall)),
        (
            "write_file",
            json!({"it": "/etc/a", "dry_run": true}),
            Ok(json!({"it": "/etc/a", "dry_run": true})),
        ),
        ("hosts", json!({}), Ok(json!({}))),
        ("hosts", json!({"all": true}), Err(NoRule)),
        ("mail", json!({"it": "ann@example.com", "cc": "eve@example.net"}), Err(NoRule)),
        ("mail", json!({"it": "ann@example.com", "body": key}), Err(Secret)),
        ("draft", json!({}), Err(UndeclaredTool)),
        ("pinned", json!({}), Err(ToolChanged)),
        ("get_current_time", json!({"timezone": "UTC"}), Err(ToolChanged)),
        ("fs_read_text_file", json!({"path": "a"}), Ok(json!({"path": "/srv/app/a"}))),
        ("fs_move_file", json!({"source": "a", "destination": "b"}), Err(DenyRule)),
    ];
    for (tool, args, expected) in calls {
        let outcome = match session.check(tool, &args, at(0)) {
            Decision::Allow(permit) => Ok(permit.args().clone()),
            other => Err(other.code().unwrap()),
        };
        assert_eq!(outcome, expected, "{tool} {args}");
    }
    let Decision::Allow(permit) = session.check("search", r#"{"it": ".", "pattern": "x"}"#, at(0))
    else {
        panic!("a search of the sources is allowed");
    };
    assert!(permit.obligations().iter().any(|o| o.duty() == capguard::Duty::CheckEntries));
    assert_eq!(permit.finish("a\u{202e}b".to_owned()), "ab");
}

#[test]
fn flow_zones_and_monitors() {
    let guard = builder(&POLICY).build().unwrap();
    let (bob, tests, contacts) = (("mail", "bob@example.com"), ("run_tests", ""), ("contacts", ""));
    let (vendor, general) = (("read_file", "vendor/a"), ("mail", "#general"));
    let scenes: [(&str, &[_], _); 19] = [
        ("operator", &[vendor, bob], Some(UnnamedDestination)),
        ("operator", &[("fetch", "docs.rs"), contacts, bob], None),
        ("operator", &[vendor, general], None),
        ("operator", &[vendor, ("read_file", "hr/a"), general], Some(PrivateData)),
        ("operator", &[contacts, ("browse", "docs.rs")], Some(Zone)),
        ("operator", &[("read_file", "customers/a"), ("browse", "docs.rs")], Some(Zone)),
        ("reader", &[("read_file", "a.md")], Some(NoRule)),
        ("reader", &[("write_file", "a.md")], None),
        ("careful", &[("read_file", "a.md")], Some(Unchecked)),
        ("careful", &[("inbox", ""), general], Some(UntrustedContent)),
        ("careful", &[contacts, general], Some(Zone)),
        ("careful", &[general, ("deploy", "test")], Some(Zone)),
        ("watched", &[("set_env", "PATH"), ("set_env", "HOME"), tests], Some(Frozen)),
        ("watched", &[tests; 3], Some(Monitor)),
        ("watched", &[tests, contacts, tests, contacts, tests, contacts], Some(Monitor)),
        ("watched", &[("set_env", "A_LOG"), ("set_env", "B_LOG")], Some(Monitor)),
        ("watched", &[contacts, ("pay", "1")], Some(Monitor)),
        ("routine", &[tests], None),
        ("routine", &[contacts], Some(Monitor)),
    ];
    for (role, calls, expected) in scenes {
        let session = operator(&guard).narrow(role).at(at(0)).unwrap();
        assert_eq!(last_code(&session, calls), expected, "{role} {calls:?}");
    }
    let reader = operator(&guard).narrow("reader").at(at(0)).unwrap();
    assert!(matches!(reader.check("read_file", "{}", at(0)), Decision::Ask(_)));
    last_code(&reader, &[("inbox", "")]);
    assert_eq!(reader.labels(), [Label::Untrusted, Label::Private]);
}

#[test]
fn a_zones_audience() {
    let token =
        operator(&builder(&POLICY).issuer(root()).build().unwrap()).token_for("crm").unwrap();
    let verifier = || builder(&POLICY).trust(root().public());
    assert_eq!(
        open_with(verifier(), &token, at(0)).err(),
        Some(TokenError::Audience("crm".into()))
    );
    let session = open_with(verifier().audience("crm"), &token, at(0)).unwrap();
    assert_eq!(
        ["contacts", "inbox"].map(|tool| last_code(&session, &[(tool, "")])),
        [None, Some(NoRule)]
    );
}
