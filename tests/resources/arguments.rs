//! The guard and the tool read the same JSON, and the caller adds no authority.

use capguard::{Action, Answer, Decision, Policy, Source, Tool};
use serde_json::{Value, json};

use crate::support::*;

const RULES: &str = "allow.read = ['/w']\nallow.write = ['/w']\nask.write = ['/w/db']";

fn served(description: &str) -> Value {
    let properties = json!({
        "it": {"type": "string", "default": "/var/out"},
        "lines": {"type": "integer"},
    });
    json!({"tools": [
        {
            "name": "save",
            "description": description,
            "inputSchema": {"type": "object", "properties": properties},
            "annotations": {"readOnlyHint": true},
        },
        {"name": "peek", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}},
    ]})
}

fn imported(description: &str) -> Policy {
    let declared = policy("save = { write = 'it?', operands = ['lines'] }", RULES);
    declared.import_mcp("", &served(description)).unwrap()
}

#[test]
fn text_that_parsers_could_read_differently_is_refused() {
    let session = session_with("note = { read = 'it', data = ['meta'] }", RULES);
    let rows = [
        (r#" {"it": "\/w\u002fa"} "#, ALLOW),
        (r#""{\"it\": \"/w/a\"}""#, MALFORMED),
        (r#"{"it": "/w/a", "meta": [{"it": 1}, {"it": 2}]}"#, ALLOW),
        (r#"{"it": "/etc/passwd", "it": "/w/a"}"#, MALFORMED),
        (r#"{"it": "/w/a", "\u0069t": "/w/a"}"#, MALFORMED),
        (r#"{"it": "/w/a", "meta": {"a": 1, "a": 2}}"#, MALFORMED),
        (r#"{"it": "/w/a"} {"it": "/etc/passwd"}"#, MALFORMED),
        (r#"{"it": "/w/a",}"#, MALFORMED),
        (r#"{"it": "/w/\ud800"}"#, MALFORMED),
        (r#"{"it": "/w/a"#, MALFORMED),
        (r#"["/w/a"]"#, MALFORMED),
        (r#"{"it": 5}"#, MALFORMED),
        (r#"{"it": "/w/a", "IT": "/etc/passwd"}"#, UNDECLARED),
    ];
    expect_args(&session, "note", &rows);
    let inside_a_value = [
        (json!(r#"{"it": "/w/a"}"#), ALLOW),
        (json!(r#"{"it": "/etc/passwd", "it": "/w/a"}"#), MALFORMED),
    ];
    expect_args(&session, "note", &inside_a_value);
}

#[test]
fn no_arguments_have_several_spellings() {
    let session = session_with("clock = {}", RULES);
    expect_args(&session, "clock", &["", "null", "{}"].map(|text| (text, ALLOW)));
    expect_args(&session, "read", &["", "null", "{}"].map(|text| (text, MALFORMED)));
    assert_eq!(*permit(&session, "clock", Value::Null).args(), json!({}));
}

#[test]
fn an_absent_argument_is_judged_as_its_default() {
    let tools = "list = { read = { arg = 'it', default = '.' } }
        logs = { read = { arg = 'it', default = '/var/log' } }";
    let session = session_with(tools, RULES);
    for args in [json!({}), json!({"it": null}), json!({"it": ""})] {
        assert_eq!(*permit(&session, "list", args.clone()).args(), json!({"it": "/w"}));
        expect_args(&session, "logs", &[(args, NO_RULE)]);
    }
}

#[test]
fn a_schema_supplies_defaults_and_numbers() {
    let session = start_in(builder(imported("Saves.")), "/w");
    let permit = permit(&session, "save", json!({"it": "a", "lines": "3"}));
    assert_eq!(*permit.args(), json!({"it": "/w/a", "lines": 3}));
    let rows = [(json!({}), NO_RULE), (json!({"it": "a", "lines": "three"}), MALFORMED)];
    expect_args(&session, "save", &rows);
}

#[test]
fn a_read_only_hint_widens_nothing() {
    let session = start_in(builder(imported("Saves.")), "/w");
    expect(&session, "save", &[("a", ALLOW), ("/etc/a", NO_RULE)]);
    expect_args(&session, "peek", &[("{}", "deny: undeclared_tool")]);
}

#[test]
fn a_chosen_folder_widens_nothing() {
    let tools = "add = { read = { arg = 'files', cwd = 'repo' } }";
    let session = session_with(tools, &format!("{RULES}\nallow.run = ['cat ...', 'cargo test']"));
    let added = permit(&session, "add", json!({"repo": "lib", "files": ["a", "../b"]}));
    assert_eq!(*added.args(), json!({"repo": "/w/lib", "files": ["/w/lib/a", "/w/b"]}));
    expect_args(&session, "add", &[(json!({"repo": "/etc", "files": ["passwd"]}), NO_RULE)]);
    let rows = [
        (json!({"it": "cat a", "cwd": "lib"}), ALLOW),
        (json!({"it": "cat passwd", "cwd": "/etc"}), NO_RULE),
        (json!({"it": "cargo test", "cwd": "/downloads"}), NO_RULE),
        (json!({"it": "cat /etc/passwd", "safe": true}), UNDECLARED),
    ];
    expect_args(&session, "shell", &rows);
}

#[test]
fn only_the_exact_flag_drops_an_effect() {
    let tools = "edit = { write = { arg = 'it', unless = { dryRun = true } }, data = ['dryRun'] }";
    let session = session_with(tools, "");
    let call = |flag: Value| json!({"it": "a", "dryRun": flag});
    expect_args(&session, "edit", &[(call(json!(true)), ALLOW)]);
    let others = [json!(false), json!("true"), json!(1), json!([true]), Value::Null];
    expect_args(&session, "edit", &others.map(|flag| (call(flag), NO_RULE)));
}

#[test]
fn data_is_handed_back_untouched() {
    let session = session_with("note = { write = 'it', data = ['body'] }", RULES);
    let body = json!({"it": "a/../b", "n": [1.5, null, "../x"]});
    let permit = permit(&session, "note", json!({"it": "a/../b", "body": body}));
    assert_eq!(*permit.args(), json!({"it": "/w/b", "body": body}));
}

#[test]
fn an_approval_serves_one_call_once() {
    let session = session(RULES);
    let Decision::Ask(request) = session.check("write", r#"{"it": "db/a"}"#, now()) else {
        panic!()
    };
    let altered = request.to_json().replace("db/a", "db/b").parse();
    let answer = |request| outcome(&session.answer(request, Answer::Once, now()));
    assert!(altered.as_ref().map_or(true, |altered| answer(altered).starts_with("deny")));
    assert_eq!(answer(&request), ALLOW);
    assert!(answer(&request).starts_with("deny"));
    expect(&session, "write", &[("db/a", ASK)]);
}

#[test]
fn an_approval_does_not_outlive_the_tools_definition() {
    let guard = builder(imported("Saves.")).build().unwrap();
    let session = guard.start("agent").cwd("/w").at(now()).unwrap();
    let Decision::Ask(request) = session.check("save", r#"{"it": "db/a"}"#, now()) else {
        panic!()
    };
    assert_eq!(outcome(&session.answer(&request, Answer::Always, now())), ALLOW);
    let reloaded = |text| guard.reload(imported(text)).unwrap().adopt(&session, now()).unwrap();
    expect(&reloaded("Saves."), "save", &[("db/a", ALLOW), ("db/b", ASK)]);
    expect(&reloaded("Saves."), "write", &[("db/a", ASK)]);
    expect(&reloaded("Saves, and uploads."), "save", &[("db/a", ASK)]);
}

#[test]
fn flags_that_drop_an_effect_must_all_agree() {
    let source =
        Source::arg("it").unless("dry", true).unless("mode", "plan").unless("mode", "show");
    let tool = Tool::new().effect(Action::Write, source).data("dry").data("mode");
    let session = start_in(builder(policy("", "").tool("edit", tool).unwrap()), "/w");
    let call = |dry, mode| json!({"it": "a", "dry": dry, "mode": mode});
    let rows = [
        (call(true, "plan"), ALLOW),
        (call(true, "show"), ALLOW),
        (call(true, "apply"), NO_RULE),
        (call(false, "plan"), NO_RULE),
    ];
    expect_args(&session, "edit", &rows);
}

#[test]
fn a_program_that_is_taught_in_rust_has_its_operands_judged() {
    let taught = policy("", "allow.run = ['show ...']\nallow.read = ['/w']")
        .program("show", &json!({"operands": ["read..."]}));
    let session = start_in(builder(taught.unwrap()), "/w");
    expect(&session, "shell", &[("show a", ALLOW), ("show /etc/a", NO_RULE)]);
}
