use capguard::{Error, Policy, Session, Verdict, mcp};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::{Value, json};

use crate::{names, now, start, tools};

const TOOLS: &str = r#"
version = 1
[tools]
clock = {}
read = { read = "path" }
write = { write = "path" }
edit = { read = "path", write = { arg = "path", unless = { dry = true } } }
shot = { write = "file?" }
deploy = { "k8s.deploy" = "to" }
mail = { send = ["to", "guests[].email?"] }
pay = { spend = { arg = "amount", unit = "USD" } }
"#;
const NAMES: [&str; 8] = ["clock", "read", "write", "edit", "shot", "deploy", "mail", "pay"];

fn policy(rules: &str) -> Policy {
    Policy::from_toml(&format!("{TOOLS}[roles.agent]\nttl = '1h'\nflow = 'off'\n{rules}")).unwrap()
}

fn shown(session: &Session) -> Vec<String> {
    let listed = NAMES.iter().chain(&["undeclared"]).map(|name| json!({"name": name}));
    let list = mcp::narrow_tools(session, "", &json!({"tools": listed.collect::<Value>()}));
    names(&list.unwrap()).into_iter().map(str::to_owned).collect()
}

/// The schema of one argument, after narrowing.
fn narrowed(session: &Session, tool: &str, argument: &str, schema: Value) -> Value {
    let list =
        json!({"tools": [{"name": tool, "inputSchema": {"properties": {argument: schema}}}]});
    let list = mcp::narrow_tools(session, "", &list).unwrap();
    tools(&list)[0]["inputSchema"]["properties"][argument].clone()
}

fn any_tool(rules: &str) -> Session {
    start(policy(&format!("allow.tool = ['*']\n{rules}")))
}

#[test]
fn only_tools_that_could_pass_are_shown() {
    for (rules, expected) in [
        ("", "clock shot"),
        ("allow.read = ['/w']", "clock read edit shot"),
        ("allow.read = ['/w']\ndeny.tool = ['E*', 'clock']", "read shot"),
        ("allow.read = ['/w']\ndeny.read = ['/']", "clock shot"),
        ("allow.read = ['/w']\ndeny.read = ['**']", "clock shot"),
        ("allow.read = [{ pattern = '/w', tools = ['ed*'] }]", "clock edit shot"),
        (
            "allow.read = ['/w']\ndeny.read = [{ pattern = '/', tools = ['edit'] }]",
            "clock read shot",
        ),
        ("ask.write = ['/w']", "clock write shot"),
        ("ask.write = ['**/Makefile']", "clock shot"),
        ("otherwise = 'ask'\ndeny.send = ['*']", "clock read write edit shot deploy pay"),
    ] {
        assert_eq!(shown(&any_tool(rules)).join(" "), expected, "{rules}");
    }
    assert_eq!(shown(&start(policy("allow.read = ['/w']"))), [""; 0]);
}

#[test]
fn a_tool_of_a_later_phase_is_shown() {
    let session = any_tool(
        "phases = ['plan', 'act']\nallow.write = [{ pattern = '/w', phase = 'act' }]\n\
         deny.tool = [{ pattern = 'write', phase = 'plan' }]",
    );
    assert_eq!(session.check("write", r#"{"path": "/w/a"}"#, now()).verdict(), Verdict::Deny);
    assert_eq!(shown(&session), ["clock", "write", "shot"]);
}

#[test]
fn every_block_narrows_the_list_and_its_enums() {
    let parent = any_tool(
        "allow.'k8s.deploy' = ['dev', 'test-*']\nallow.read = ['/w']\n[roles.child]\nttl = '1h'\n\
         allow.tool = ['*']\nallow.write = ['/w']\nallow.'k8s.deploy' = ['test-1', 'prod']",
    );
    let child = parent.narrow("child").at(now()).unwrap();
    assert_eq!(shown(&child), ["clock", "shot", "deploy"]);
    let text = json!({"type": "string"});
    assert_eq!(narrowed(&parent, "deploy", "to", text.clone()), text);
    assert_eq!(narrowed(&child, "deploy", "to", text)["enum"], json!(["test-1"]));
}

#[test]
fn enums_hold_what_is_allowed_or_asked_about() {
    let session = any_tool(
        "allow.'k8s.deploy' = ['dev', 'old']\nask.'k8s.deploy' = ['prod']\ndeny.'k8s.deploy' = ['OLD']",
    );
    let choices = json!({"type": "string", "enum": ["dev", "prod"]});
    for (served, expected) in [
        (json!({"type": "string", "default": "other"}), choices.clone()),
        (json!({"enum": ["other", "prod"]}), json!({"enum": ["prod"]})),
        (json!({"enum": ["other"]}), json!({"enum": ["other"]})),
        (json!({"items": {"type": "string"}}), json!({"items": choices})),
        (
            json!({"anyOf": [{"type": "string"}, {"type": "null"}]}),
            json!({"anyOf": [choices, {"type": "null"}]}),
        ),
        (
            json!({"type": ["string", "null"]}),
            json!({"type": ["string", "null"], "enum": ["dev", "prod", null]}),
        ),
        (json!({"type": "integer"}), json!({"type": "integer"})),
        (json!({"$ref": "#/$defs/name"}), json!({"$ref": "#/$defs/name"})),
        (json!(true), json!(true)),
    ] {
        assert_eq!(narrowed(&session, "deploy", "to", served), expected);
    }
}

#[test]
fn recipients_are_listed_in_nested_arguments_unless_a_rule_is_open() {
    let guests = |email: Value| json!({"items": {"properties": {"email": email}}});
    let email =
        |rules| narrowed(&any_tool(rules), "mail", "guests", guests(json!({"type": "string"})));
    let listed = json!({"type": "string", "enum": ["ann@example.com"]});
    assert_eq!(email("allow.send = ['Ann@example.com']"), guests(listed));
    for open in ["allow.send = ['ann@example.com', '*@example.org']", "otherwise = 'ask'"] {
        assert_eq!(email(open), guests(json!({"type": "string"})));
    }
}

#[test]
fn amounts_get_the_bounds_of_the_rules() {
    for (rules, served, mut expected) in [
        ("allow.spend = ['<= 99.5 USD', '<= 900 EUR']", None, json!({"maximum": 99.5})),
        ("allow.spend = ['<= 100 USD']", Some(20), json!({"maximum": 20})),
        ("allow.spend = ['<= 100 USD']", Some(500), json!({"maximum": 100})),
        ("allow.spend = ['< 100 USD']", None, json!({"exclusiveMaximum": 100})),
        ("allow.spend = ['<= 100 USD']\nask.spend = ['> 100 USD']", None, json!({})),
        ("otherwise = 'ask'\ndeny.spend = ['> 500 USD']", None, json!({"maximum": 500})),
        (
            "allow.spend = ['> 0 USD']\ndeny.spend = ['>= 7 USD']",
            None,
            json!({"exclusiveMinimum": 0, "exclusiveMaximum": 7}),
        ),
        ("allow.spend = ['= 5 USD']", None, json!({"minimum": 5, "maximum": 5})),
    ] {
        let mut schema = json!({"type": "number"});
        served.into_iter().for_each(|most| schema["maximum"] = most.into());
        expected["type"] = "number".into();
        assert_eq!(narrowed(&any_tool(rules), "pay", "amount", schema), expected, "{rules}");
    }
}

#[test]
fn an_optional_argument_that_would_deny_the_call_is_dropped() {
    let schema = json!({"properties": {"path": {}, "mode": {}, "key": {}}, "required": ["key"]});
    let list = json!({"tools": [{"name": "read", "inputSchema": schema}], "nextCursor": "2"});
    let list = mcp::narrow_tools(&any_tool("allow.read = ['/w']"), "", &list).unwrap();
    assert_eq!(tools(&list)[0]["inputSchema"]["properties"], json!({"path": {}, "key": {}}));
    assert_eq!(list["nextCursor"], "2");
}

#[test]
fn prose_is_screened_as_the_role_says_and_values_are_not() {
    let hidden = "a\u{202e}b";
    let served = json!({"description": hidden, "enum": [hidden], "anyOf": [{"title": hidden}]});
    for (mode, expected) in [
        ("off", hidden.into()),
        ("strip", "ab".into()),
        ("reveal", capguard::screen::reveal(hidden)),
    ] {
        let session = any_tool(&format!("allow.read = ['/w']\nscreen.results = '{mode}'"));
        let schema = narrowed(&session, "read", "path", served.clone());
        assert_eq!(
            schema,
            json!({"description": expected, "enum": [hidden], "anyOf": [{"title": expected}]})
        );
    }
}

#[test]
fn a_changed_tool_is_hidden_even_before_the_guard_imports_it() {
    let list = |text: &str| json!({"tools": [{"name": "ock", "description": text}]});
    let policy = policy("allow.tool = ['*']").import_mcp("cl", &list("old")).unwrap();
    let digest = policy.tool_digest("clock").unwrap();
    let session = start(policy.pin("clock", &digest).unwrap());
    assert_eq!(mcp::narrow_tools(&session, "cl", &list("old")).unwrap(), list("old"));
    assert_eq!(mcp::narrow_tools(&session, "cl", &list("new")).unwrap(), json!({"tools": []}));
}

#[test]
fn a_malformed_list_is_an_error_and_a_malformed_tool_is_left_out() {
    let session = any_tool("");
    for list in [json!(null), json!([]), json!({"tools": {}})] {
        assert!(matches!(mcp::narrow_tools(&session, "", &list), Err(Error::Unreadable { .. })));
    }
    let list = json!({"tools": [7, {"name": 7}, {"name": "clock", "inputSchema": 7}]});
    assert_eq!(names(&mcp::narrow_tools(&session, "", &list).unwrap()), ["clock"]);
}

/// The guard itself is the oracle.
#[test]
fn no_call_that_passes_is_hidden_or_outside_its_schema() {
    const PATTERNS: [(&str, &[&str]); 5] = [
        ("tool", &["*", "*", "p*", "deploy"]),
        ("write", &["/", "/w", "**/a"]),
        ("'k8s.deploy'", &["*", "dev", "prod", "d*"]),
        ("send", &["*", "ann@example.com", "*@example.com", "ops"]),
        ("spend", &["*", "<= 5 USD", "< 9 USD", "> 5 USD", ">= 9 USD", "= 7 USD", "<= 9 EUR"]),
    ];
    let mut calls = vec![("write", "path", json!("/w/a")), ("write", "path", json!("/b"))];
    calls.extend(["dev", "prod", "demo"].map(|to| ("deploy", "to", json!(to))));
    calls.extend(["ann@example.com", "bo@example.com", "ops"].map(|to| ("mail", "to", json!(to))));
    calls.extend([0.0, 5.0, 5.5, 7.0, 9.0, 1e6].map(|amount| ("pay", "amount", json!(amount))));

    let rules = prop::collection::vec(prop::collection::vec(0..7usize, 0..3), 15);
    let role = (rules, prop::bool::weighted(0.2)).prop_map(|(picks, asks)| {
        let mut role = format!("otherwise = '{}'\n", if asks { "ask" } else { "deny" });
        for (at, picks) in picks.iter().enumerate() {
            let (verdict, (action, patterns)) =
                (["allow", "ask", "deny"][at / 5], PATTERNS[at % 5]);
            let picks = picks.iter().skip(usize::from(verdict == "deny"));
            let list: Vec<_> = picks.map(|pick| patterns[pick % patterns.len()]).collect();
            role += &format!("{verdict}.{action} = {list:?}\n");
        }
        role
    });
    let config = Config { cases: 300, failure_persistence: None, ..Config::default() };
    let passed = std::cell::Cell::new(0);
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let outcome = runner.run(&(role.clone(), role), |(parent, child)| {
        let parent = start(policy(&format!("{parent}[roles.child]\nttl = '1h'\n{child}")));
        for session in [parent.narrow("child").at(now()).unwrap(), parent] {
            for (tool, argument, value) in &calls {
                if session.check(tool, json!({*argument: value}), now()).verdict() == Verdict::Deny
                {
                    continue;
                }
                passed.set(passed.get() + 1);
                prop_assert!(shown(&session).iter().any(|name| name == tool));
                let kind = if value.is_number() { "number" } else { "string" };
                let schema = narrowed(&session, tool, argument, json!({"type": kind}));
                prop_assert!(fits(value, &schema), "{value} in {schema}");
            }
        }
        Ok(())
    });
    outcome.unwrap();
    assert!(passed.get() > 1000, "only {} calls passed", passed.get());
}

fn fits(value: &Value, schema: &Value) -> bool {
    let within = |key: &str, holds: fn(&f64, &f64) -> bool| {
        schema[key].as_f64().is_none_or(|bound| holds(&value.as_f64().unwrap(), &bound))
    };
    schema["enum"].as_array().is_none_or(|choices| choices.contains(value))
        && within("minimum", f64::ge)
        && within("exclusiveMinimum", f64::gt)
        && within("maximum", f64::le)
        && within("exclusiveMaximum", f64::lt)
}
