//! Wildcards and recursion, against matchers that try every possibility.

use capguard::{Action, Decision, Duty, Verdict};
use proptest::prelude::*;
use serde_json::json;

use crate::support::{Dice, Tally, any_tool, check, guard, now, rolled, start};

const NAMES: [&str; 5] = ["a", "b", "ab", "ba", ".a"];
/// Each matches one of `NAMES`, so a search among those finds a match if there is any.
const PARTS: [&str; 10] = ["a", "b", "ab", ".a", "*", "a*", "*a", "*a*", "a*b", "**"];

#[test]
fn a_name_pattern_matches_as_backtracking_does() {
    let (guard, tally) = (guard(), Tally::default());
    let names = prop::collection::vec("[ab\u{e9}]{1,5}", 30);
    check(120, ("[ab\u{e9}*]{0,4}[a*]", names), |(pattern, names)| {
        let session = start(&guard, &any_tool().allow(Action::Env, pattern.as_str()));
        for name in names {
            let verdict = session.rule_verdict("set_env", Action::Env, &name);
            prop_assert_eq!(verdict == Verdict::Allow, name_matches(&pattern, &name), "{}", name);
            tally.add(verdict);
        }
        Ok(())
    });
    tally.assert_at_least(300, ["allow", "deny"]);
}

#[test]
fn a_list_of_path_patterns_covers_what_any_of_them_matches_and_all_beneath() {
    let (guard, tally) = (guard(), Tally::default());
    let cases = rolled(|dice| {
        // Long patterns keep a long list from matching everything.
        let (count, least) = dice.pick(&[(1, 1), (2, 2), (14, 4)]);
        let patterns = dice.several(count, count, |dice| pattern(least, dice));
        (patterns, dice.several(40, 40, |dice| path(5, dice)))
    });
    check(80, cases, |(patterns, paths)| {
        let (mut allowing, mut denying) = (any_tool(), any_tool().allow(Action::Read, "/"));
        for pattern in &patterns {
            allowing = allowing.allow(Action::Read, join(pattern).as_str());
            denying = denying.deny(Action::Read, join(pattern).to_uppercase().as_str());
        }
        let sessions = [start(&guard, &allowing), start(&guard, &denying)];
        for path in paths {
            let is_covered = patterns.iter().any(|pattern| covers(pattern, &path));
            let allowed = sessions.each_ref().map(|session| {
                session.rule_verdict("read_file", Action::Read, &join(&path)) == Verdict::Allow
            });
            prop_assert_eq!(allowed, [is_covered, !is_covered], "{:?}", path);
            tally.add(is_covered);
        }
        Ok(())
    });
    tally.assert_at_least(500, [true, false]);
}

#[test]
fn a_recursive_read_that_could_reach_a_denied_path_is_denied_or_carries_an_obligation() {
    let (guard, tally) = (guard(), Tally::default());
    let cases = rolled(|dice| (pattern(1, dice), dice.several(12, 12, |dice| path(3, dice))));
    check(150, cases, |(pattern, folders)| {
        let role = any_tool().allow(Action::Read, "/").deny(Action::Read, join(&pattern).as_str());
        let session = start(&guard, &role);
        for folder in folders {
            let expected = match () {
                () if covers(&pattern, &folder) || leads_into(&pattern, &folder) => "deny",
                () if could_hold(&pattern, &folder, pattern.len()) => "obligation",
                () => "allow",
            };
            let args = json!({"it": join(&folder)});
            let checks_entries = |duty: &capguard::Obligation| duty.duty() == Duty::CheckEntries;
            let outcome = match session.check("read_tree", &args, now()) {
                Decision::Allow(permit) if permit.obligations().iter().any(checks_entries) => {
                    "obligation".to_owned()
                }
                decision => decision.verdict().to_string(),
            };
            prop_assert_eq!(outcome, expected, "{:?}", folder);
            tally.add(expected);
        }
        Ok(())
    });
    tally.assert_at_least(100, ["allow", "obligation", "deny"]);
}

#[test]
fn a_shell_glob_is_denied_exactly_if_it_could_expand_to_a_denied_name() {
    let (guard, tally) = (guard(), Tally::default());
    let mut names = vec![String::new()];
    for _ in 0..6 {
        let longer = names.iter().flat_map(|name| ["a", "b", "."].map(|c| format!("{name}{c}")));
        names = longer.chain([String::new()]).collect();
    }
    let globs = prop::collection::vec("(a|b|\\.a|)\\*(a\\*|a|b|\\.|)", 8);
    check(60, ("(a|b|\\.a|\\*b)(\\*|)(a|b|)", globs), |(rule, globs)| {
        let role = any_tool().allow(Action::Run, "cat ...").allow(Action::Read, "/w");
        let session = start(&guard, &role.deny(Action::Read, format!("/w/{rule}").as_str()));
        for glob in globs {
            // Only a written dot matches a name's leading one.
            let expands_to = |name: &str| {
                (glob.starts_with('.') || !name.starts_with('.')) && name_matches(&glob, name)
            };
            let could = names.iter().any(|name| expands_to(name) && name_matches(&rule, name));
            let args = json!({"it": format!("cat /w/{glob}")});
            let verdict = session.check("exec", &args, now()).verdict();
            prop_assert_eq!(verdict == Verdict::Deny, could, "{}", glob);
            tally.add(verdict);
        }
        Ok(())
    });
    tally.assert_at_least(80, ["allow", "deny"]);
}

fn name_matches(pattern: &str, name: &str) -> bool {
    fn bytes(pattern: &[u8], name: &[u8]) -> bool {
        match pattern {
            [] => name.is_empty(),
            [b'*', rest @ ..] => (0..=name.len()).any(|at| bytes(rest, &name[at..])),
            [byte, rest @ ..] => name.first() == Some(byte) && bytes(rest, &name[1..]),
        }
    }
    bytes(pattern.as_bytes(), name.as_bytes())
}

fn path_matches(pattern: &[&str], path: &[&str]) -> bool {
    match (pattern, path) {
        ([], _) => path.is_empty(),
        (["**", rest @ ..], _) => (0..=path.len()).any(|at| path_matches(rest, &path[at..])),
        ([part, rest @ ..], [name, below @ ..]) => {
            name_matches(part, name) && path_matches(rest, below)
        }
        _ => false,
    }
}

fn covers(pattern: &[&str], path: &[&str]) -> bool {
    (0..=path.len()).any(|depth| path_matches(pattern, &path[..depth]))
}

/// Whether the pattern's leading components end at `folder`, other than just before it floats.
fn leads_into(pattern: &[&str], folder: &[&str]) -> bool {
    let floats_from = pattern.iter().position(|part| *part == "**");
    (0..pattern.len()).filter(|count| Some(*count) != floats_from).any(|count| {
        pattern[..count].last() != Some(&"**") && path_matches(&pattern[..count], folder)
    })
}

fn could_hold(pattern: &[&str], folder: &[&str], depth: usize) -> bool {
    covers(pattern, folder)
        || depth > 0
            && NAMES.iter().any(|name| could_hold(pattern, &[folder, &[name]].concat(), depth - 1))
}

fn pattern(least: usize, dice: &mut Dice) -> Vec<&'static str> {
    let mut parts = dice.several(least, least.max(3), |dice| dice.pick(&PARTS));
    if dice.percent(30) {
        parts.insert(dice.between(0, parts.len() - 1), "**");
    }
    parts
}

fn path(most: usize, dice: &mut Dice) -> Vec<&'static str> {
    dice.several(0, most, |dice| dice.pick(&NAMES))
}

fn join(parts: &[&str]) -> String {
    format!("/{}", parts.join("/"))
}
