//! The stock authorizer on capguard's own token, verified once. It takes one run for each effect.

use std::time::Duration;

use biscuit_auth::builder::{Fact, Term, fact, int, string};
use biscuit_auth::{AuthorizerBuilder, AuthorizerLimits, Biscuit, PublicKey};
use serde_json::Value;

use super::Engine;
use super::ours::{Ours, now};
use crate::scenario::PAY;

pub struct Stock {
    pub root: PublicKey,
    token: Biscuit,
    base: AuthorizerBuilder,
}

impl Stock {
    pub fn new(ours: &Ours) -> Self {
        let root: PublicKey = ours.guard.issuer().unwrap().to_string().parse().unwrap();
        let token = Biscuit::from(ours.session.token().unwrap().expose_bytes(), root).unwrap();
        let fixed = r#"capguard(1); platform("linux"); approved(false); enforces("budget"); enforces("flow"); allow if true;"#;
        let base = AuthorizerBuilder::new()
            .code(fixed)
            .and_then(|base| base.fact(fact("time", &[Term::Date(now().unix_millis() / 1000)])))
            .unwrap()
            .set_limits(AuthorizerLimits {
                max_time: Duration::from_secs(60),
                ..Default::default()
            });
        Self { root, token, base }
    }

    fn passes<const N: usize>(&self, action: &str, facts: [Fact; N]) -> bool {
        let mut facts = facts.into_iter().chain([fact("action", &[string(action)])]);
        let builder = facts.try_fold(self.base.clone(), AuthorizerBuilder::fact).unwrap();
        builder.build(&self.token).unwrap().authorize().is_ok()
    }
}

impl Engine for Stock {
    fn allows(&self, tool: &str, args: &Value) -> bool {
        let text = |name, value: &str| fact(name, &[string(value)]);
        let resources =
            || match (args["path"].as_str(), args["to"].as_str(), args["amount"].as_i64()) {
                (_, Some(to), Some(amount @ 0..)) if tool == PAY => {
                    self.passes("send", [text("recipient", to)])
                        && self.passes(
                            "spend",
                            [fact("amount", &[int(amount * 100_000_000)]), text("unit", "USD")],
                        )
                }
                (Some(path), ..) => {
                    !path.contains("/../")
                        && self.passes("read", [text("path", &format!("{path}/"))])
                }
                _ => false,
            };
        self.passes("tool", [text("name", tool)]) && resources()
    }
}
