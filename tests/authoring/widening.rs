//! What a review reports as widened by a change of policy.

use capguard::review::Review;
use capguard::{Platform, Policy};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::bench::{now, session};

fn policy(tool: &str, role: &str) -> Policy {
    let ttl = if role.contains("ttl") { "" } else { "ttl = '1h'" };
    let text =
        format!("version = 1\n[roles.r]\n{ttl}\nallow.tool = '*'\n{role}\n[tools.t]\n{tool}");
    Policy::from_toml(&text).unwrap()
}

fn widenings(old: &Policy, new: &Policy) -> Vec<String> {
    let review = Review::of_role(new.terms("r").platform(Platform::Linux), Some(old)).unwrap();
    let report: Value = serde_json::from_str(&review.to_json()).unwrap();
    serde_json::from_value(report["widenings"].clone()).unwrap()
}

#[test]
fn a_wider_role_is_reported_and_the_way_back_is_not() {
    for (old, new, said) in [
        ("allow.read = '$w/src'", "allow.read = '$w'", "now allows read `$w`"),
        ("allow.net = '*.a.com'", "allow.net = '*'", "now allows net `*`"),
        ("allow.run = 'git log'", "allow.run = 'git ...'", "now allows run `git ...`"),
        ("allow.spend = '< 5 USD'", "allow.spend = '<= 5 USD'", "now allows spend `<= 5 USD`"),
        ("allow.env = [{ pattern = 'A', tools = 't' }]", "allow.env = 'A'", "now allows env `A`"),
        ("allow.send = '*'", "allow.send = ['*', 'a@b.com']", "flow now trusts send `a@b.com`"),
        ("", "ask.read = '/w'", "now allows, with approval, read `/w`"),
        ("deny.read = '**/.env*'", "deny.read = '**/.env'", "no longer denies read `**/.env*`"),
        (
            "deny.write = '@build-files'",
            "ask.write = '@build-files'",
            "no longer denies write `@build-files`",
        ),
        ("ask.write = '**/a'", "", "no longer asks about write `**/a`"),
        ("", "otherwise = 'ask'", "`otherwise` goes from deny to ask"),
        ("", "restricts = ['tool']", "`restricts` leaves more to the parent"),
        ("", "ttl = '90m'", "ttl rises from 1h to 90m"),
        ("max_depth = 1", "", "`max_depth` rises or is gone"),
        ("max_depth = 1", "max_depth = 2", "`max_depth` rises or is gone"),
        (
            "restricts = ['tool', 'net']",
            "restricts = ['tool']",
            "`restricts` leaves more to the parent",
        ),
        ("screen.results = 'strip'", "screen.results = 'off'", "`screen.results` weakens"),
        ("", "flow = 'off'", "flow weakens from provenance to off"),
        ("budget.calls = 5", "budget.calls = 6", "the limit of 5 calls rises or is gone"),
        ("budget.send = 5", "rate.send = '5/h'", "the limit of 5 send effects rises or is gone"),
        ("unchecked = 'ask'", "", "`unchecked` weakens"),
        ("screen.credentials = 'deny'", "", "`screen.credentials` weakens"),
        ("private.read = '/w'", "private.read = '/w/a'", "`/w` is no longer private"),
        ("monitor.loop.count = 3", "", "a monitor changes or is gone"),
    ] {
        let (old, new) = (policy("", old), policy("", new));
        assert_eq!(widenings(&old, &new), [said]);
        // Dropping an ask rule is always reported, though here it also closes the path.
        let back = widenings(&new, &old);
        assert!(back.is_empty() || said.contains("with approval"), "{said}: {back:?}");
    }
}

#[test]
fn a_parent_that_starts_waiting_is_reported_if_a_success_opens_a_rule() {
    let said = "now waits for `t`, so one child's success can open another's rule";
    for (verdict, expected) in [("allow", &[said][..]), ("ask", &[said]), ("deny", &[])] {
        let child =
            format!("[roles.c]\nttl = '1h'\n{verdict}.env = [{{ pattern = 'A', after = 't' }}]");
        let parent = |rule: &str| policy("", &format!("ttl = '1h'\n{rule}\n{child}"));
        let waiting = parent("deny.read = [{ pattern = '/w', after = 't' }]");
        assert_eq!(widenings(&parent(""), &waiting), expected, "{verdict}");
    }
}

#[test]
fn a_change_of_zones_phases_or_units_is_reported() {
    let zoned = |zone: &str| format!("reach.a.never = ['b']\n[zones]\nb.paths = ['/b']\na.{zone}");
    let spend = |caps: &str| format!("allow.spend = '*'\nbudget.spend = [{caps}]");
    for (old, new, said) in [
        (zoned("paths = ['/a']"), zoned("paths = ['/a/b']"), "a zone's paths change"),
        (zoned("tools = ['t']"), zoned("tools = ['u']"), "the tool `t` is in other zones"),
        ("phases = ['a', 'b']".into(), "phases = ['b', 'a']".into(), "the phases change"),
        (spend("'5 USD'"), spend("'5 USD', '5 EUR'"), "a new unit can be spent, up to 5 EUR"),
    ] {
        let (old, new) = (policy("", &old), policy("", &new));
        let found = widenings(&old, &new);
        assert!(found.iter().any(|line| line == said), "{said}: {found:?}");
        assert_eq!(widenings(&new, &new), [""; 0]);
    }
}

#[test]
fn a_parent_that_stops_waiting_for_a_tool_is_reported() {
    let waiting = policy("", "allow.read = [{ pattern = '/w', after = 't' }]");
    let said = "no longer waits for `t`, so its children stop sharing outcomes";
    assert_eq!(widenings(&waiting, &policy("", "")), [said]);
}

#[test]
fn a_rule_that_stops_fewer_whole_folders_is_reported() {
    let policy = |rule: &str| {
        policy("read = { arg = 'v', recursive = true }", &format!("allow.read = '/'\n{rule}"))
    };
    let verdict = |rule: &str, folder: &str| {
        session(policy(rule), Platform::Linux).check("t", json!({"v": folder}), now()).verdict()
    };
    for (kind, verb) in [("deny", "denies"), ("ask", "asks about")] {
        let rule = |pattern| format!("{kind}.read = '{pattern}'");
        for (old, new, folder) in [
            ("/w/a/sec", "**/sec", "/w/a"),
            ("/w/a/sec", "/w/a/**/sec", "/w/a"),
            ("/w/*/sec", "/w/**/sec", "/w/a"),
            ("**/a/sec", "**/sec", "/w/a"),
            ("/w/**/.env", "**/.env*", "/"),
        ] {
            let said = format!("for a folder above it, no longer {verb} read `{old}`");
            let (old, new) = (rule(old), rule(new));
            assert!(verdict(&new, folder) < verdict(&old, folder), "{old} to {new}");
            assert_eq!(widenings(&policy(&old), &policy(&new)), [said]);
            let strict = format!("{new}\nunchecked = '{kind}'");
            assert_eq!(verdict(&strict, folder), verdict(&old, folder), "{strict}");
            assert_eq!(widenings(&policy(&old), &policy(&strict)), [""; 0]);
        }
        for (old, new) in [("/w/a/sec", "/w/*"), ("**/a/sec", "**/a"), ("/w/**/a", "/w/**/a*")] {
            assert_eq!(widenings(&policy(&rule(old)), &policy(&rule(new))), [""; 0], "{new}");
        }
    }
}

#[test]
fn a_variable_could_be_wider_than_any_value() {
    for (old, new) in [
        ("allow.spend = '<= 99999 USD'", "allow.spend = '<= $most USD'"),
        ("allow.net = '*'", "allow.net = '$site.com'"),
        ("allow.read = '$a'", "allow.read = '$b'"),
    ] {
        assert_eq!(widenings(&policy("", old), &policy("", new)).len(), 1, "{new}");
    }
}

#[test]
fn a_laxer_declaration_is_reported() {
    let pin = |digit: &str| format!("digest = '{}'", digit.repeat(32));
    for (old, new, said) in [
        ("read = 'p'\nwrite = 'p'", "read = 'p'", "loses or changes its `write` effect on `p`"),
        ("read = { arg = 'p', recursive = true }", "read = 'p'", "its `read` effect on `p`"),
        ("operands = 'p'", "data = 'p'", "lets `p` start with `-`"),
        ("", "data = 'p'", "takes the new argument `p`"),
        ("net = 'u'", "net = 'u'\nreturns = []", "no longer returns untrusted content"),
        ("returns = 'private'", "", "no longer returns private data"),
        ("", "vouches.send = 'to'", "vouches for `to`"),
        ("unconfirmed = true", "", "newly declared tools can be called: `t`"),
        (&pin("1"), &pin("2"), "accepts another definition"),
        ("[autorun]\nx = ['**/x']", "", "`**/x` is no longer an autorun file"),
        ("", "[programs.x]\nflags = '-a'", "`programs` changes"),
    ] {
        let role = "allow.read = '/'\nallow.write = '/'\nallow.net = '*'";
        let (old, new) = (policy(old, role), policy(new, role));
        let found = widenings(&old, &new);
        assert!(found.len() == 1 && found[0].contains(said), "{said}: {found:?}");
        assert_eq!(widenings(&new, &new), [""; 0]);
    }
}

/// Each action, with patterns and with resources that tell them apart.
const UNIVERSE: [(&str, &[&str], &[&str]); 4] = [
    (
        "read",
        &["/", "/w", "/w/a", "/w/A", "/w/*", "/w/*/b", "/w/**/b", "**/b", "**/a/b", "/w/a*"],
        &["/w", "/w/a", "/w/A", "/w/ab", "/w/b", "/w/a/b", "/w/c/a/b", "/x/b", "/x"],
    ),
    (
        "net",
        &["*", "a.com", "*.a.com", "https://a.com", "a.com/x", "a.com:81", "localhost", "*:81"],
        &["http://a.com", "a.com/x", "a.com/X", "b.a.com", "a.com:81", "localhost", "b.com"],
    ),
    (
        "run",
        &["...", "x", "x ...", "x a", "x a ...", "x a -f ...", "x -f", "y ..."],
        &["x", "x a", "x a b", "x a -f", "x -f", "x -f a", "y", "z"],
    ),
    (
        "send",
        &["*", "a*", "a@b.com", "*@b.com", "ab", "#ab"],
        &["ab", "AB", "#ab", "a@b.com", "c@b.com"],
    ),
];

fn rules(action: &'static str, patterns: &'static [&'static str]) -> impl Strategy<Value = String> {
    let some = |most| subsequence(patterns, 0..=most);
    (some(2), some(1), some(1)).prop_map(move |(allow, ask, deny)| {
        format!("allow.{action} = {allow:?}\nask.{action} = {ask:?}\ndeny.{action} = {deny:?}")
    })
}

fn change() -> impl Strategy<Value = (&'static str, &'static [&'static str], String, String)> {
    select(&UNIVERSE[..]).prop_flat_map(|(action, patterns, resources)| {
        // One line changes, so that a report on another cannot hide a miss.
        (rules(action, patterns), rules(action, patterns), 0..3usize).prop_map(
            move |(old, other, at)| {
                let lines = old.lines().zip(other.lines()).enumerate();
                let new: Vec<_> =
                    lines.map(|(n, (old, other))| if n == at { other } else { old }).collect();
                let new = new.join("\n");
                (action, resources, old, new)
            },
        )
    })
}

proptest! {
    #![proptest_config(Config { cases: 120, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_milder_verdict_goes_unreported((action, resources, old, new) in change()) {
        let [old, new] = [old, new].map(|role| policy(&format!("{action} = 'v'"), &role));
        if widenings(&old, &new).is_empty() {
            let [old, new] = [old, new].map(|policy| session(policy, Platform::Linux));
            for resource in resources {
                let args = json!({"v": resource});
                let [was, is] = [&old, &new].map(|session| session.check("t", &args, now()).verdict());
                prop_assert!(is >= was, "{resource}: {was} became {is}");
            }
        }
    }
}
