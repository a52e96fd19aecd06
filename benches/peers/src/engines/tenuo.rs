//! tenuo's constraint check alone, on the last warrant of a chain that was verified before.
//! It leaves out the expiry and holder-proof checks that tenuo's own `authorize` adds.

use std::time::Duration;

use serde_json::Value;
use tenuo::wire::{self, WarrantStack};
use tenuo::{
    Authorizer, ConstraintSet, ConstraintValue, Pattern, Range, SigningKey, Subpath, Warrant,
};

use super::Engine;
use crate::scenario::{DOMAIN, PATH_TOOLS, PAY, ceiling, root};

pub struct Tenuo {
    authorizer: Authorizer,
    leaf: Warrant,
    bytes: Vec<u8>,
}

fn tools(block: usize) -> impl Iterator<Item = (&'static str, ConstraintSet)> {
    let (mut paths, mut payments) = (ConstraintSet::new(), ConstraintSet::new());
    paths.insert("path", Subpath::new(root(block)).unwrap());
    payments.insert("to", Pattern::new(&format!("*{DOMAIN}")).unwrap());
    payments.insert("amount", Range::new(Some(0.0), Some(ceiling(block) as f64)).unwrap());
    PATH_TOOLS.into_iter().map(move |name| (name, paths.clone())).chain([(PAY, payments)])
}

impl Tenuo {
    pub fn new(blocks: usize) -> Self {
        let keys: Vec<_> = (0..=blocks).map(|_| SigningKey::generate()).collect();
        let first =
            tools(0).fold(Warrant::builder(), |builder, (name, set)| builder.capability(name, set));
        let first = first
            .ttl(Duration::from_secs(3600))
            .holder(keys[1].public_key())
            .build(&keys[0])
            .unwrap();
        let mut chain = vec![first];
        for block in 1..blocks {
            let child = tools(block).fold(chain[block - 1].attenuate(), |builder, (name, set)| {
                builder.capability(name, set)
            });
            let child = child.holder(keys[block + 1].public_key()).build(&keys[block]).unwrap();
            chain.push(child);
        }
        Self {
            authorizer: Authorizer::new().with_trusted_root(keys[0].public_key()),
            leaf: chain[blocks - 1].clone(),
            bytes: wire::encode_stack(&WarrantStack(chain)).unwrap(),
        }
    }

    pub fn opens(&self) -> bool {
        wire::decode_stack(&self.bytes)
            .is_ok_and(|stack| self.authorizer.verify_chain(&stack.0).is_ok())
    }
}

impl Engine for Tenuo {
    fn allows(&self, tool: &str, args: &Value) -> bool {
        let Some(fields) = args.as_object() else { return false };
        let args = fields.iter().map(|(name, value)| {
            let value = match value {
                Value::String(text) => ConstraintValue::String(text.clone()),
                other => other.as_i64().map_or(ConstraintValue::Null, ConstraintValue::Integer),
            };
            (name.clone(), value)
        });
        self.leaf.check_constraints(tool, &args.collect()).is_ok()
    }
}
