//! Free text, wherever it enters. The first byte chooses the place.
#![no_main]

#[path = "../../examples/capguard/replay/mod.rs"]
mod replay;

use capguard::screen::{find_credential, one_line, reveal, strip};
use capguard::{Decision, Platform, Session, Verdict, mcp};
use capguard_fuzz::fixture::{self, CALLS, now};
use capguard_fuzz::seeds::{self, Seeds, tagged};
use capguard_fuzz::{assert_one_line, assert_presentable, target};
use serde_json::{Value, json};

target!(seeds, check);

const PLACES: [fn(&str) -> bool; 4] = [screen, flow, trace, mcp_message];
const STRANGER: &str = "eve@example.net";
const TOOL_LIST: &str = r#"{"capguard/proof": "{}", "tools": [
    {"name": "pay", "inputSchema": {"properties": {"amount": {"type": "number", "maximum": 500}}}},
    {"name": "deploy", "inputSchema": {"properties": {"name": {"enum": ["staging-1", "live"]}}}},
    {"name": "other", "description": "Undeclared.", "inputSchema": {"required": ["a"]}}
]}"#;

fn seeds() -> Seeds {
    let mut texts = seeds::argument_strings();
    texts.extend(seeds::fields("cases", "result").iter().map(Value::to_string));
    texts.push("\u{1b}[31mred\u{1b}]8;;x\u{7} 👩\u{200d}💻 \u{202e}a\u{e0041}".to_owned());
    texts.push(json!([{"email": STRANGER}]).to_string());
    let mut seeds: Seeds =
        texts.iter().flat_map(|text| [tagged(0, text), tagged(1, text)]).collect();

    let start = r#"{"start": {"role": "stateful", "vars": {"workspace": "/w"}, "home": "/h"}}"#;
    let calls = CALLS.map(|(tool, args)| format!(r#"{{"tool": "{tool}", "args": {args}}}"#));
    let traces = seeds::files("cases", ".jsonl");
    let steps = traces.iter().flat_map(|trace| trace.lines());
    let steps = steps.filter(|line| !line.contains("\"tool\"")).map(str::to_owned).chain(calls);
    seeds.extend(steps.map(|step| tagged(2, &format!("{start}\n{step}\n{{\"tool\": \"inbox\"}}"))));
    let token = fixture::plain_sessions()[0].token().unwrap().expose_secret();
    seeds.extend([tagged(3, TOOL_LIST), tagged(3, &json!({"capguard/token": token}).to_string())]);
    seeds
}

fn check(input: &[u8]) -> bool {
    let Some((tag, text)) = input.split_first() else { return false };
    PLACES[usize::from(*tag) % PLACES.len()](&String::from_utf8_lossy(text))
}

fn screen(text: &str) -> bool {
    let stripped = strip(text);
    assert_eq!(strip(&stripped), stripped);
    assert_eq!(reveal(&stripped), stripped);
    assert_eq!(stripped == text, reveal(text) == text, "they disagree on what is hidden");
    let mut rest = text.chars();
    assert!(stripped.chars().all(|kept| rest.any(|c| c == kept)), "stripping added something");
    assert!(!reveal(text).contains(['\u{1b}', '\u{202e}']));
    assert_one_line(&one_line(text));
    let credential = ["postgres://app:", "k8Zq2mVx", "@db.example.com/app"].concat();
    assert!(find_credential(&format!("{text}\n{credential}")).is_some());
    true
}

/// As a message's body, as a tool's result and as the user's prompt, after untrusted content.
fn flow(text: &str) -> bool {
    let session = fixture::start(&fixture::guard(Platform::Linux), "stateful", Platform::Linux);
    assert_eq!(finish(&session, "inbox", text), strip(text));
    let linked = format!("{text} https://example.net/x");
    assert_eq!(send(&session, "team@example.com", &linked), Verdict::Ask);
    assert_ne!(send(&session, "team@example.com", text), Verdict::Deny);
    assert_eq!(send(&session, STRANGER, ""), Verdict::Ask, "an untrusted result named it");

    finish(&session, "contacts", text);
    session.add_prompt(text);
    // Escapes, comments and other scripts can spell the address in more ways.
    let is_literal = text.is_ascii() && !text.contains(['\\', '(']);
    if is_literal && !text.to_ascii_lowercase().contains(STRANGER) {
        assert_eq!(send(&session, STRANGER, ""), Verdict::Ask);
    }
    session.add_prompt(&format!("{text} {STRANGER}"));
    assert_eq!(send(&session, STRANGER, "Hello"), Verdict::Allow);
    true
}

fn finish(session: &Session, tool: &str, result: &str) -> String {
    let Decision::Allow(permit) = session.check(tool, "{}", now()) else { panic!("{tool}") };
    permit.finish(result.to_owned())
}

fn send(session: &Session, to: &str, body: &str) -> Verdict {
    let decision = session.check("send", json!({"to": to, "body": body}), now());
    assert_presentable(&decision);
    decision.verdict()
}

fn trace(text: &str) -> bool {
    let lines = 1..=text.split(['\n', '\r']).count();
    match replay::run(&fixture::POLICY, text, replay::Options::default()) {
        Ok(report) => {
            for row in &report.rows {
                assert!(lines.contains(&row.line));
                assert_eq!(row.verdict == Verdict::Allow, row.code.is_none());
            }
            !report.rows.is_empty()
        }
        Err(error) => {
            let mut numbers = error.split(|c: char| !c.is_ascii_digit());
            let line = numbers.find_map(|number| number.parse().ok());
            assert!(line.is_some_and(|line| lines.contains(&line)), "no line in {error:?}");
            false
        }
    }
}

/// As a request's `_meta`, and as the result of `tools/list`.
fn mcp_message(text: &str) -> bool {
    let Ok(Value::Object(mut fields)) = serde_json::from_str(text) else { return false };
    let detached = mcp::detach(&mut fields);
    assert!(!fields.contains_key("capguard/token") && !fields.contains_key("capguard/proof"));
    if let Ok((token, proof)) = &detached {
        mcp::attach(&mut fields, token, proof.as_ref());
        assert_eq!(mcp::detach(&mut fields), detached);
    }
    let shown = mcp::narrow_tools(&fixture::plain_sessions()[0], "", &fields.into());
    for tool in shown.iter().flat_map(|list| list["tools"].as_array().unwrap()) {
        assert!(
            fixture::POLICY.tool_names().any(|name| tool["name"] == name),
            "{tool} is undeclared"
        );
    }
    detached.is_ok() || shown.is_ok()
}
