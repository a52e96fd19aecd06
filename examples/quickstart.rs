//! An allow, an ask, a denial and a narrowed sub-agent.

use std::time::SystemTime;

use capguard::{Answer, Decision, Guard, Platform, Policy, Seed, Session};
use serde_json::{Value, json};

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

[roles.reviewer]
ttl = "10m"
allow.tool = ["read_file"]
allow.read = ["$workspace/src"]
"#;

fn main() -> Result<(), capguard::Error> {
    let policy = Policy::from_toml(POLICY)?;
    let guard = Guard::builder(policy, Seed::from_os()?).platform(Platform::Linux).build()?;
    let now = SystemTime::now();
    let coder = guard.start("coder").var("workspace", "/srv/app").cwd("/srv/app").at(now)?;

    call(&coder, "read_file", &json!({"path": "src/main.rs"}));
    call(&coder, "write_file", &json!({"path": "migrations/1.sql", "content": "drop table t"}));
    call(&coder, "read_file", &json!({"path": "src/../.env"}));

    let reviewer = coder.narrow("reviewer").at(now)?;
    call(&reviewer, "read_file", &json!({"path": "README.md"}));
    Ok(())
}

fn call(session: &Session, tool: &str, args: &Value) {
    match session.check(tool, args, SystemTime::now()) {
        // Run the tool with the permit's arguments, and pass its result to `permit.finish`.
        Decision::Allow(permit) => println!("allow: {tool} {}", permit.args()),
        Decision::Ask(request) => {
            let answered = session.answer(&request, Answer::Once, SystemTime::now());
            println!("ask: {request}\n  After a yes: {}", answered.verdict());
        }
        Decision::Deny(denial) => println!("deny: {}", denial.for_model()),
    }
}
