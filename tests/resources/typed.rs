//! A policy built in Rust is the same as its file.

use std::time::Duration;

use capguard::{
    Action, Flow, Label, Monitor, Policy, PolicyError, Reach, Role, Rule, Source, Tool, Verdict,
    Zone,
};
use serde_json::json;

use crate::support::*;

const FILE: &str = r#"
version = 1
autorun.bot = ["**/bot.d"]
sets.keys = ["**/*.pem"]
zones.hr = { paths = ["/hr"] }
zones.mail = { tools = ["mail_*"] }

[tools]
list = { read = { arg = "it", recursive = true, default = "." } }
edit = { write = { arg = "it", cwd = "repo?", unless = { dry = true } }, data = ["dry"] }
grep = { run = { template = ["grep", "a", "{it}"] } }
inbox = { operands = ["it"], returns = ["untrusted"], vouches = { send = "from" } }
send = { send = ["it", "cc?"] }
pay = { spend = { arg = "it", unit = "USD" } }
deploy = { "k8s.deploy" = "it" }

[roles.agent]
ttl = "90m"
max_depth = 2
flow = "strict"
allow.tool = ["*"]
allow.read = ["$workspace"]
allow.write = [{ pattern = "$workspace", tools = ["ed*"] }]
allow.run = ["grep ..."]
allow.send = ["*@example.com"]
allow.spend = ["<= 10 USD"]
allow."k8s.deploy" = [{ pattern = "web", after = "grep" }]
ask.write = ["@build-files"]
deny.read = ["@keys"]
private.read = ["$workspace/hr"]
budget = { send = 2, spend = "15 USD" }
rate = { spend = "50 USD/h" }
screen.credentials = "deny"
reach.hr = { ask = ["mail"] }
phases = ["edit", "ship"]
transitions = [{ from = "edit", to = "ship", on = "grep" }]
monitor.loop = { count = 9, then = "freeze" }
monitor.burst = { count = 99, within = "1s", then = "ask" }
"#;

fn typed() -> Result<Policy, PolicyError> {
    let deploy: Action = "k8s.deploy".parse()?;
    let does = |action, source: Source| Tool::new().effect(action, source);
    let it = || Source::arg("it");
    let agent = Role::new(Duration::from_secs(90 * 60))
        .max_depth(2)
        .flow(Flow::Strict)
        .allow(Action::Tool, "*")
        .allow(Action::Read, "$workspace")
        .allow(Action::Write, Rule::new("$workspace").tool("ed*"))
        .allow(Action::Run, "grep ...")
        .allow(Action::Send, "*@example.com")
        .allow(Action::Spend, "<= 10 USD")
        .allow(deploy.clone(), Rule::new("web").after("grep"))
        .ask(Action::Write, "@build-files")
        .deny(Action::Read, "@keys")
        .label(Label::Private, "$workspace/hr")
        .budget(Action::Send, 2)
        .spend_budget("15 USD")
        .spend_rate("50 USD", Duration::from_secs(3600))
        .screen_credentials(Verdict::Deny)
        .reach(Reach::ask("hr", ["mail"]))
        .phases(["edit", "ship"])
        .transition("edit", "ship", "grep")
        .monitor(Monitor::looping(9).freezes())
        .monitor(Monitor::burst(99, Duration::from_secs(1)).asks());
    let inbox = Tool::new().operand("it").returns([Label::Untrusted]).vouches(Action::Send, "from");
    Policy::new()
        .autorun("bot", "**/bot.d")?
        .add_to_set("keys", "**/*.pem")?
        .zone("hr", Zone::new().path("/hr"))?
        .zone("mail", Zone::new().tool("mail_*"))?
        .tool("list", does(Action::Read, it().recursive().default(".")))?
        .tool("edit", does(Action::Write, it().cwd("repo?").unless("dry", true)).data("dry"))?
        .tool("grep", does(Action::Run, Source::template(["grep", "a", "{it}"])))?
        .tool("inbox", inbox)?
        .tool("send", does(Action::Send, it()).effect(Action::Send, "cc?"))?
        .tool("pay", does(Action::Spend, it().unit("USD")))?
        .tool("deploy", does(deploy, it()))?
        .role("agent", agent)
}

fn both() -> [capguard::Session; 2] {
    [Policy::from_toml(FILE), typed()].map(|policy| start_in(builder(policy.unwrap()), "/w"))
}

#[test]
fn one_seed_mints_the_same_token_from_either() {
    let [from_file, from_rust] = both();
    // An id derives from the signature over the whole block.
    assert_eq!(from_file.id(), from_rust.id());
    let other = Policy::from_toml(&FILE.replace("<= 10 USD", "<= 11 USD")).unwrap();
    assert_ne!(start_in(builder(other), "/w").id(), from_rust.id());
}

#[test]
fn either_gives_the_same_verdicts() {
    for session in both() {
        assert_eq!(*permit(&session, "list", json!({})).args(), json!({"it": "/w"}));
        let rows = [
            (json!({"it": "a", "repo": "lib"}), ALLOW),
            (json!({"it": "/etc/a", "dry": true}), ALLOW),
            (json!({"it": "Makefile"}), ASK),
            (json!({"it": "bot.d/a"}), NO_RULE),
        ];
        expect_args(&session, "edit", &rows);
        expect(&session, "grep", &[("a.pem", DENIED), ("-r", MALFORMED)]);
        expect(&session, "deploy", &[("web", NO_RULE)]);
        permit(&session, "grep", json!({"it": "a"})).finish(String::new());
        expect(&session, "deploy", &[("web", ALLOW)]);
        expect(&session, "pay", &[(11, NO_RULE), (10, ALLOW), (10, "deny: budget_spent")]);
        expect(&session, "send", &[("ann@example.com", ALLOW)]);
        expect(&session, "inbox", &[("-a", MALFORMED), ("a", ALLOW)]);
        expect(&session, "send", &[("ann@example.com", "ask: untrusted_content")]);
    }
}

#[test]
fn a_mistake_in_rust_is_the_same_error_without_a_place() {
    let role = Role::new(Duration::from_secs(60)).allow(Action::Write, "@build-file");
    let in_rust = Policy::new().role("agent", role).unwrap_err();
    let file = "version = 1\n[roles.agent]\nttl = '1m'\nallow.write = ['@build-file']";
    let in_file = Policy::from_toml(file).unwrap_err();
    assert_eq!(
        (in_rust.message(), in_rust.suggestion()),
        (in_file.message(), in_file.suggestion())
    );
    assert_eq!((in_rust.line(), in_file.line()), (None, Some(4)));
}
