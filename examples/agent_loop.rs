//! A hand-written agent loop with a scripted model. The guard's part is in `run_agent` and `settle`.

use std::time::SystemTime;

use capguard::{Answer, Decision, Guard, Request, Seed, Session};
use serde_json::Value;

const POLICY: &str = r#"
version = 1
tools.read_file = { read = "path" }
tools.write_file = { write = "path", data = ["content"] }

[roles.coder]
ttl = "1h"
allow.tool = ["*"]
allow.read = ["$workspace"]
allow.write = ["$workspace"]
ask.write = ["$workspace/migrations"]
deny.read = ["**/.env"]
"#;

const WORKSPACE: &str = if cfg!(windows) { r"C:\srv\app" } else { "/srv/app" };

fn main() -> Result<(), capguard::Error> {
    run_agent(&mut Model::default())
}

fn run_agent(model: &mut Model) -> Result<(), capguard::Error> {
    let guard = Guard::from_toml(POLICY, Seed::from_os()?)?;
    let session = guard.start("coder").var("workspace", WORKSPACE).cwd(WORKSPACE).at(now())?;
    while let Some((tool, args)) = model.next_call() {
        model.observe(settle(&session, session.check(tool, args, now())));
    }
    Ok(())
}

fn settle(session: &Session, decision: Decision<'_>) -> String {
    match decision {
        Decision::Allow(permit) => {
            let output = run_tool(permit.tool(), permit.args());
            permit.finish(output)
        }
        Decision::Ask(asked) => settle(session, session.answer(&asked, ask(&asked), now())),
        Decision::Deny(denial) => denial.for_model(),
    }
}

fn now() -> SystemTime {
    SystemTime::now()
}

/// Stands in for the tools. A real one reports a failure with `permit.fail`.
fn run_tool(tool: &str, args: &Value) -> String {
    format!("{tool} ran on {}", args["path"].as_str().unwrap_or_default())
}

/// Stands in for a person, who agrees to anything but a `drop`.
fn ask(request: &Request) -> Answer {
    println!("{request}");
    if request.args_json().contains("drop") { Answer::No } else { Answer::Once }
}

/// Stands in for a model: it makes the next of its calls once it has the last one's result.
#[derive(Default)]
struct Model {
    results: Vec<String>,
}

impl Model {
    const CALLS: [(&str, &str); 4] = [
        ("read_file", r#"{"path": "docs/../README.md"}"#),
        ("read_file", r#"{"path": ".env"}"#),
        ("write_file", r#"{"path": "migrations/1.sql", "content": "create table t ()"}"#),
        ("write_file", r#"{"path": "migrations/2.sql", "content": "drop table t"}"#),
    ];

    fn next_call(&self) -> Option<(&'static str, &'static str)> {
        Self::CALLS.get(self.results.len()).copied()
    }

    fn observe(&mut self, result: String) {
        println!("-> {result}");
        self.results.push(result);
    }
}

#[cfg(unix)]
#[test]
fn the_model_sees_results_and_refusals() {
    let mut model = Model::default();
    run_agent(&mut model).unwrap();
    let [read, denied, approved, refused] = model.results.as_slice() else { panic!() };
    assert_eq!(read, "read_file ran on /srv/app/README.md");
    assert!(denied.contains("the policy forbids it"), "{denied}");
    assert_eq!(approved, "write_file ran on /srv/app/migrations/1.sql");
    assert!(refused.contains("a person refused it"), "{refused}");
}
