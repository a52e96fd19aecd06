use capguard::screen::one_line;
use serde_json::{Map, Value, json};

use crate::bench::{Bench, HOSTILE, HOSTILE_NAME, assert_printable};

const POLICY: &str = "version = 1\npacks = ['coding-agent']
    tools.pay.spend = { arg = 'amount', unit = 'USD' }
    tools.payroll.returns = ['private']
    [roles.r]\nttl = '9h'\n";

/// A trace's sessions, each with a whole `start` line and no expectations.
fn sessions(trace: &str) -> Vec<Vec<Value>> {
    let (mut sessions, mut start) = (Vec::<Vec<Value>>::new(), Map::new());
    for text in trace.lines().filter(|line| !line.trim().is_empty()) {
        let mut line: Map<_, _> = serde_json::from_str(text).unwrap();
        line.retain(|key, _| !matches!(key.as_str(), "expect" | "code"));
        if let Some(Value::Object(fields)) = line.get_mut("start") {
            start.append(fields);
            fields.clone_from(&start);
            sessions.push(Vec::new());
        }
        sessions.last_mut().into_iter().for_each(|session| session.push(line.clone().into()));
    }
    sessions
}

/// The role suggested for a trace, and the trace's rows under that role.
fn round_trip(policy: &str, trace: &[Value], flags: &[&str]) -> (String, Vec<Value>) {
    let bench = Bench::new();
    bench.replay(policy, trace, &["--observe"]);
    let role = bench.run(&[&["suggest", "log"], flags].concat());
    let mut trace = trace.to_vec();
    for line in &mut trace {
        for kind in ["start", "narrow"] {
            if let Some(Value::Object(fields)) = line.get_mut(kind) {
                fields.insert("role".to_owned(), json!("suggested"));
                fields.remove("tools");
            }
        }
    }
    let rows = bench.replay(&format!("{policy}\n{role}"), &trace, &[]);
    (role, rows)
}

#[test]
fn the_work_in_each_case_passes_or_is_explained() {
    let cases = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let (mut allowed, mut explained) = (0, 0);
    for name in ["arguments", "autorun", "delegation", "files", "flow", "network", "packs", "shell"]
    {
        let read = |kind| std::fs::read_to_string(cases.join(format!("{name}.{kind}"))).unwrap();
        for trace in sessions(&read("jsonl")) {
            if trace.iter().all(|line| line.get("tool").is_none()) {
                continue;
            }
            let (role, rows) = round_trip(&read("toml"), &trace, &[]);
            for row in rows {
                let tool = format!("`{}`", one_line(row["tool"].as_str().unwrap()));
                let notes = |lead| role.lines().any(|l| l.starts_with(lead) && l.contains(&tool));
                let is_explained = match row["code"].as_str() {
                    None => {
                        allowed += 1;
                        continue;
                    }
                    Some("revoked") => true,
                    Some("private_data" | "unnamed_destination") => notes("# Flow asks"),
                    Some(_) => notes("# No rule allows"),
                };
                assert!(is_explained, "{name}: {row}\n{role}");
                // A missing rule is a fault unless the token had ended when the call was logged.
                assert!(
                    row["code"] != "no_rule"
                        || role.contains("was not read")
                        || role.contains("no pattern"),
                    "{row}\n{role}"
                );
                explained += 1;
            }
        }
    }
    println!("{allowed} calls allowed, {explained} explained");
    assert!(allowed > 2 * explained, "{allowed} allowed, {explained} explained");
}

fn start() -> Value {
    json!({"start": {"role": "r", "cwd": "/w/app", "vars": {"workspace": "/w/app"}}})
}

fn shell(command: &str) -> Value {
    json!({"tool": "Bash", "args": {"command": command}})
}

fn rules(role: &str) -> toml::Table {
    let table: toml::Table = toml::from_str(role).unwrap();
    table["roles"]["suggested"]["allow"].as_table().unwrap().clone()
}

#[test]
fn the_role_holds_no_more_than_the_work_needs() {
    let read = |path| json!({"tool": "Read", "args": {"file_path": path}});
    let trace = [
        start(),
        read("src/a.rs"),
        json!({"tool": "Grep", "args": {"pattern": "x", "path": "src"}}),
        read("/w/apple"),
        json!({"wait": "150m"}),
        json!({"tool": "pay", "args": {"amount": 9.5}}),
        json!({"tool": "pay", "args": {"amount": 12}}),
        shell("echo one two; echo; pwd"),
        shell("rm -r /w/other; eval \"$x\""),
        shell("'my program' x"),
        json!({"tool": "WebFetch", "args": {"url": "https://docs.rs/serde?q=1"}}),
    ];
    let (role, rows) = round_trip(POLICY, &trace, &["--var", "workspace=/w/app/"]);
    let expected = "tool = ['Bash', 'Grep', 'Read', 'WebFetch', 'pay']
        read = ['$workspace/src', '/w/apple']
        run = ['echo ...', 'pwd']
        net = ['https://docs.rs/serde']
        spend = ['<= 12 USD']";
    assert_eq!(rules(&role), toml::from_str(expected).unwrap(), "{role}");
    assert!(role.contains("ttl = \"3h\"") && role.contains("does not name the program"), "{role}");
    assert_eq!(rows.iter().filter(|row| row["verdict"] != "allow").count(), 2);
}

#[test]
fn everyday_commands_pass() {
    let commands = include_str!("../data/commands/everyday.jsonl").lines().map(|line| {
        shell(serde_json::from_str::<Value>(line).unwrap()["command"].as_str().unwrap())
    });
    let mut trace: Vec<_> = [start()].into_iter().chain(commands).collect();
    trace[0]["start"]["home"] = json!("/home/u");
    let (_, rows) = round_trip(POLICY, &trace, &[]);
    let lacking: Vec<_> = rows.iter().filter(|row| row["code"] == "no_rule").collect();
    // Only a call with unread shell earns no rules.
    let observed = Bench::new().replay(&format!("{POLICY}{ANYTHING}"), &trace, &[]);
    for row in lacking {
        let same = observed.iter().find(|other| other["line"] == row["line"]).unwrap();
        assert_eq!(same["code"], "unread_shell", "{row}");
    }
    assert!(rows.iter().filter(|row| row["verdict"] == "allow").count() > rows.len() / 2);
}

const ANYTHING: &str = "flow = 'off'\nallow = { tool = '*', run = '...', env = '*', read = '/', \
    write = '/', delete = '/', autorun = '/', net = ['*', 'http://localhost:3000'] }";

#[test]
fn calls_that_were_stopped_earn_no_rule() {
    let bench = Bench::new();
    let policy = format!("{POLICY}allow.tool = ['*']\nallow.run = ['pwd']");
    bench.replay(&policy, &[start(), shell("pwd"), shell("whoami")], &[]);
    let expected = toml::from_str("tool = ['Bash']\nrun = ['pwd']").unwrap();
    assert_eq!(rules(&bench.run(&["suggest", "log"])), expected);
}

#[test]
fn hostile_text_stays_text() {
    let policy = format!("{POLICY}[tools.{}]\nread = 'path'", json!(HOSTILE_NAME));
    let trace = [
        start(),
        json!({"tool": HOSTILE_NAME, "args": {"path": HOSTILE}}),
        json!({"tool": HOSTILE}),
        json!({"tool": "Read", "args": {HOSTILE: 1}}),
    ];
    let (role, rows) = round_trip(&policy, &trace, &[]);
    assert_printable(&role);
    assert_eq!(rules(&role).keys().collect::<Vec<_>>(), ["read", "tool"]);
    assert_eq!(rows[0]["verdict"], "allow");
}

#[test]
fn a_value_that_the_log_cuts_short_earns_no_rule() {
    let read = json!({"tool": "Read", "args": {"file_path": "/a".repeat(600)}});
    let (role, _) = round_trip(POLICY, &[start(), read], &[]);
    assert!(role.contains("cuts a long `read` value short") && !role.contains("allow.read"));
}
