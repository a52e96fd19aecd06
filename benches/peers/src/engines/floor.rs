//! The least that any engine must do, written by hand for this one grant.

use serde_json::Value;

use super::Engine;
use crate::scenario::{DOMAIN, PATH_TOOLS, PAY, ceiling, root};

pub struct Floor {
    root: String,
    ceiling: i64,
}

impl Floor {
    pub fn new(blocks: usize) -> Self {
        Self { root: root(blocks - 1) + "/", ceiling: ceiling(blocks - 1) }
    }
}

impl Engine for Floor {
    fn allows(&self, tool: &str, args: &Value) -> bool {
        if tool == PAY {
            return args["to"].as_str().is_some_and(|to| to.ends_with(DOMAIN))
                && args["amount"]
                    .as_i64()
                    .is_some_and(|amount| (0..=self.ceiling).contains(&amount));
        }
        PATH_TOOLS.contains(&tool)
            && args["path"]
                .as_str()
                .is_some_and(|path| path.starts_with(&self.root) && !path.contains("/../"))
    }
}
