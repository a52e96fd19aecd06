//! What takes I/O to check goes out on the permit.

use capguard::{Action, Duty, Platform, Session, Verdict};
use serde_json::json;

use crate::support::*;

const RULES: &str = "allow.read = ['$workspace']\nallow.delete = ['$workspace']
    allow.net = ['docs.example', 'localhost:3000']\nallow.send = ['*']\ndeny.read = ['**/.env']";

/// With `?` after one that is unchecked.
fn obligations(session: &Session, tool: &str, it: &str) -> Vec<String> {
    let listed = permit(session, tool, json!({"it": it})).obligations();
    let mark = |is_unchecked| if is_unchecked { "?" } else { "" };
    listed
        .iter()
        .map(|o| format!("{}{} {}", o.duty(), mark(o.is_unchecked()), o.subject()))
        .collect()
}

#[test]
fn a_permit_lists_what_the_host_must_check() {
    let session = session(RULES);
    assert_eq!(obligations(&session, "read", "src/a"), ["open_beneath? /w"]);
    for tool in ["search", "purge"] {
        assert_eq!(
            obligations(&session, tool, "src"),
            ["open_beneath? /w", "check_entries? /w/src"]
        );
    }
    let public = ["check_redirects? docs.example", "refuse_private_address? docs.example"];
    assert_eq!(obligations(&session, "fetch", "docs.example/a"), public);
    assert_eq!(obligations(&session, "fetch", "localhost:3000"), ["check_redirects? localhost"]);
    assert_eq!(obligations(&session, "send", "ann@example.com"), [""; 0]);
}

#[test]
fn the_folder_is_the_narrowest_that_a_rule_names() {
    let child = "[roles.child]\nttl = '1h'\nallow.tool = ['*']\nallow.read = ['/w/src/*.rs']";
    let child = session_with(child, RULES).narrow("child").at(now()).unwrap();
    assert_eq!(obligations(&child, "read", "src/a.rs"), ["open_beneath? /w/src"]);
    let windows = start_in(builder(policy("", RULES)).platform(Platform::Windows), r"C:\work");
    assert_eq!(obligations(&windows, "read", "a"), [r"open_beneath? C:\work"]);
}

#[test]
fn a_role_decides_about_what_the_host_does_not_enforce() {
    for (setting, unchecked) in [("ask", "ask: unchecked"), ("deny", "deny: unchecked")] {
        let policy = policy("", &format!("{RULES}\nunchecked = '{setting}'"));
        let builder = builder(policy).enforces(Duty::OpenBeneath).enforces(Duty::CheckRedirects);
        let session = start_in(builder, "/w");
        assert_eq!(obligations(&session, "read", "a"), ["open_beneath /w"]);
        expect(&session, "search", &[("src", unchecked)]);
        expect(&session, "fetch", &[("localhost:3000", ALLOW), ("docs.example", unchecked)]);
        expect(&session, "send", &[("ann@example.com", ALLOW)]);
    }
}

#[test]
fn a_child_cannot_relax_unchecked() {
    let child =
        "[roles.child]\nttl = '1h'\nallow.tool = ['*']\nallow.read = ['/w']\nunchecked = 'allow'";
    let parent = session_with(child, &format!("{RULES}\nunchecked = 'deny'"));
    expect(&parent.narrow("child").at(now()).unwrap(), "read", &[("a", "deny: unchecked")]);
}

#[test]
fn the_host_can_judge_an_entry_or_a_redirect() {
    let session = session(RULES);
    for (action, resource, verdict) in [
        (Action::Read, "/w/src/a", Verdict::Allow),
        (Action::Read, "/w/src/.env", Verdict::Deny),
        (Action::Delete, "/w/src/a", Verdict::Allow),
        (Action::Delete, "/w/src/.git/config", Verdict::Deny),
        (Action::Net, "https://docs.example/b", Verdict::Allow),
        (Action::Net, "https://other.test/", Verdict::Deny),
        (Action::Net, "ftp://docs.example/", Verdict::Deny),
    ] {
        assert_eq!(
            session.rule_verdict("search", action.clone(), resource),
            verdict,
            "{action} {resource}"
        );
    }
}

#[test]
fn a_request_names_every_obligation_that_a_yes_would_waive() {
    let session = session(&format!("{RULES}\nunchecked = 'ask'"));
    let decision = session.check("search", r#"{"it": "src"}"#, now());
    let capguard::Decision::Ask(request) = decision else { panic!("{decision:?}") };
    assert!(request.to_string().contains("`check_entries` or `open_beneath`"), "{request}");
}

#[test]
fn a_parents_deeper_folder_binds_a_wider_child() {
    let child = "[roles.child]\nttl = '1h'\nallow.tool = ['*']\nallow.read = ['/w']";
    let child = session_with(child, "allow.read = ['/w/src']").narrow("child").at(now()).unwrap();
    assert_eq!(obligations(&child, "read", "src/a.rs"), ["open_beneath? /w/src"]);
}

#[test]
fn a_permit_keeps_each_root_when_it_outlives_its_call() {
    let session = session("allow.read = ['/w', '/data']");
    let permit = permit(&session, "read", json!({"it": ["a", "b", "/data/c"]})).into_owned();
    let roots: Vec<_> = permit.obligations().iter().map(|o| o.subject().to_owned()).collect();
    assert_eq!(roots, ["/data", "/w"]);
}
