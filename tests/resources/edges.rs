//! Empty grants nothing, and past a limit the guard denies rather than asks.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn an_empty_list_grants_nothing() {
    expect(&session("allow.read = []"), "read", &[("a", NO_RULE)]);
    let guard = builder(policy("", "allow.read = ['/w']")).build().unwrap();
    let with_tools = |tools: &[&str]| guard.start("agent").tools(tools.to_vec()).at(now()).unwrap();
    expect(&with_tools(&["read"]), "read", &[("/w/a", ALLOW)]);
    expect(&with_tools(&[]), "read", &[("/w/a", NO_RULE)]);
    expect(&with_tools(&["*"]), "read", &[("/w/a", NO_RULE)]);
}

#[test]
fn a_missing_or_empty_variable_is_not_the_root() {
    let guard = builder(policy("", "allow.read = ['$workspace/etc']")).build().unwrap();
    let error = |start: capguard::Start<'_>| start.at(now()).unwrap_err().to_string();
    assert!(error(guard.start("agent")).contains("unknown variable `workspace`"));
    assert!(error(guard.start("agent").var("workspace", "")).contains("is empty"));
    assert!(error(guard.start("agent").var("workspace", "app")).contains("not an absolute path"));
}

#[test]
fn no_action_implies_another() {
    let session = session("allow.write = ['/w']");
    expect(&session, "write", &[("a", ALLOW)]);
    expect(&session, "read", &[("a", NO_RULE)]);
    expect(&session, "delete", &[("a", NO_RULE)]);
}

#[test]
fn what_cannot_be_judged_never_asks() {
    let session = session_with("note = { data = ['it'] }", "otherwise = 'ask'");
    expect(&session, "read", &[(json!("a"), "ask: no_rule"), (json!(null), MALFORMED)]);
    for tool in ["Read", "read ", "", "*"] {
        expect(&session, tool, &[("a", "deny: unknown_tool")]);
    }
    let nested = |depth| (0..depth).fold(Value::Null, |inner, _| json!([inner]));
    let rows = [
        (json!("a".repeat(1_000_000)), ALLOW),
        (json!("a".repeat(1 << 20)), TOO_LARGE),
        (nested(63), ALLOW),
        (nested(64), TOO_LARGE),
    ];
    expect(&session, "note", &rows);
    expect(&session, "read", &[(vec!["a"; 5000], TOO_LARGE)]);
}

#[test]
fn deep_text_is_too_large_as_a_deep_value_is() {
    let session = session_with("note = { data = ['it'] }", "");
    let nested = |depth| format!(r#"{{"it": {}{}}}"#, "[".repeat(depth), "]".repeat(depth));
    let texts = [63, 64, 100_000].map(nested);
    let rows = [(&texts[0], ALLOW), (&texts[1], TOO_LARGE), (&texts[2], TOO_LARGE)];
    expect_args(&session, "note", &rows);
}

#[test]
fn the_limits_can_be_changed() {
    let session = start_in(
        builder(policy("note = { data = ['it'] }", "")).max_call_bytes(100).max_call_depth(2),
        "/w",
    );
    let rows =
        [(json!(["a"]), ALLOW), (json!([["a"]]), TOO_LARGE), (json!("a".repeat(100)), TOO_LARGE)];
    expect(&session, "note", &rows);
}

#[test]
fn a_tool_is_judged_afresh_unless_its_name_alone_allows_it() {
    let asking = session("allow.read = ['/w']\nask.tool = ['read']");
    expect(&asking, "read", &[("a", ASK), ("a", ASK)]);

    let phased = session(
        "allow.read = ['/w']\nphases = ['open', 'shut']\ndeny.tool = [{ pattern = 'read', phase = 'shut' }]",
    );
    expect(&phased, "read", &[("a", ALLOW)]);
    phased.set_phase("shut", now()).unwrap();
    expect(&phased, "read", &[("a", DENIED)]);
}

#[test]
fn a_denied_command_matches_however_its_options_are_spelled() {
    let session =
        session("allow.run = ['...', 'ship-it ...']\ndeny.run = ['ship-it --env prod ...']");
    let rows = [("ship-it --env=prod", DENIED), ("ship-it --env=test", ALLOW)];
    expect(&session, "shell", &rows);
}

#[test]
fn a_denied_subcommand_is_no_later_word_but_a_denied_file_is() {
    let session =
        session("allow.run = ['ship-it ...']\ndeny.run = ['ship-it drop ...', 'ship-it a.db ...']");
    let rows =
        [("ship-it drop", DENIED), ("ship-it note drop", ALLOW), ("ship-it note a.db", DENIED)];
    expect(&session, "shell", &rows);
}

#[test]
fn nul_in_a_variable_is_no_wildcard() {
    let guard = builder(policy("", "allow.send = ['$to']")).build().unwrap();
    for value in ["\0", ""] {
        let error = guard.start("agent").var("to", value).at(now()).unwrap_err();
        assert!(error.to_string().contains("is empty or holds NUL"), "{error}");
    }
}

#[test]
fn a_flag_that_is_spelled_out_keeps_its_meaning() {
    let tools = "save = { write = { arg = 'it', autorun = true, recursive = false } }";
    let session = session_with(tools, "allow.write = ['/w']\ndeny.write = ['/w/a/b']");
    expect(&session, "save", &[("a", ALLOW), (".git/hooks/pre-commit", NO_RULE)]);
}

#[test]
fn a_number_is_a_recipient_too() {
    let session = session("allow.send = ['*']\ndeny.send = ['911']");
    expect(&session, "send", &[(411, ALLOW), (911, DENIED)]);
}
