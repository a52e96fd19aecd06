//! Law 2: narrowing only narrows.

use capguard::Seed;
use proptest::prelude::*;

use crate::case::{Block, Case};
use crate::support::{Tally, check, guard, rolled};

/// This also shows that the guard skips only the blocks that could not have objected.
#[test]
fn a_child_is_exactly_as_strict_as_the_stricter_of_its_parent_and_its_own_block() {
    let (guard, seed, tally) = (guard(), Seed::from_bytes([3; 32]), Tally::default());
    check(90, rolled(Case::roll), |case| {
        let sessions: Vec<_> = case.tokens(&seed).iter().map(|t| case.open(&guard, t)).collect();
        for (pair, block) in sessions.windows(2).zip(&case.blocks[1..]) {
            // A first block has no parent to leave actions to.
            let whole = Block { restricts: None, ..block.clone() };
            let alone = Case { blocks: vec![whole], ..case.clone() }.session(&guard, &seed);
            for call in &case.calls {
                let (parent, child) = (call.verdict(&pair[0]), call.verdict(&pair[1]));
                let own = call.verdict(&alone);
                let strictest = parent.max(own);
                prop_assert!(parent <= child && child <= strictest, "{:?}", call);
                if block.restricts.as_ref().is_none_or(|only| only.contains(&call.topic.name)) {
                    prop_assert_eq!(child, strictest, "{:?}", call);
                }
                tally.add(format!("{parent} to {child}"));
                if own < parent {
                    tally.add("wider than its parent");
                }
            }
        }
        Ok(())
    });
    let kinds = ["allow to allow", "allow to ask", "allow to deny", "ask to deny"];
    tally.assert_at_least(40, kinds.into_iter().chain(["wider than its parent"]));
}
