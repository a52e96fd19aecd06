//! Cedar, with policies and ids parsed once, no schema and no entities.
//!
//! The first block permits; each later one, written by another party, forbids what it leaves out.
//! Each tool is asked only against the policies for its kind.

use std::collections::HashMap;

use cedar_policy::{
    Authorizer, Context, Decision, Entities, EntityUid, PolicySet, Request, RestrictedExpression,
};
use serde_json::Value;

use super::Engine;
use crate::scenario::{DOMAIN, PATH_TOOLS, PAY, ceiling, root};

pub struct Cedar {
    authorizer: Authorizer,
    entities: Entities,
    agent: EntityUid,
    tools: HashMap<&'static str, (EntityUid, PolicySet)>,
}

impl Cedar {
    pub fn new(blocks: usize) -> Self {
        let policies = |first: &str, condition: &dyn Fn(usize) -> String| {
            let permit = format!(
                "permit(principal, action, resource) when {{ {first} && {} }};",
                condition(0)
            );
            let forbids = (1..blocks).map(|i| {
                format!("forbid(principal, action, resource) unless {{ {} }};", condition(i))
            });
            (permit + &forbids.collect::<String>()).parse::<PolicySet>().unwrap()
        };
        let paths = policies(r#"!(context.path like "*/../*")"#, &|i| {
            format!(r#"context.path like "{}/*""#, root(i))
        });
        let payments = policies("context.amount >= 0", &|i| {
            format!(r#"context.to like "*{DOMAIN}" && context.amount <= {}"#, ceiling(i))
        });
        let tools = PATH_TOOLS.iter().map(|name| (*name, paths.clone())).chain([(PAY, payments)]);
        Self {
            authorizer: Authorizer::new(),
            entities: Entities::empty(),
            agent: r#"Agent::"a""#.parse().unwrap(),
            tools: tools
                .map(|(name, set)| (name, (format!(r#"Action::"{name}""#).parse().unwrap(), set)))
                .collect(),
        }
    }
}

impl Engine for Cedar {
    fn allows(&self, tool: &str, args: &Value) -> bool {
        let (Some((action, policies)), Some(fields)) = (self.tools.get(tool), args.as_object())
        else {
            return false;
        };
        let pairs = fields.iter().map(|(name, value)| {
            let value = match value {
                Value::String(text) => RestrictedExpression::new_string(text.clone()),
                other => RestrictedExpression::new_long(other.as_i64().unwrap()),
            };
            (name.clone(), value)
        });
        let context = Context::from_pairs(pairs).unwrap();
        let request =
            Request::new(self.agent.clone(), action.clone(), self.agent.clone(), context, None)
                .unwrap();
        self.authorizer.is_authorized(&request, policies, &self.entities).decision()
            == Decision::Allow
    }
}
