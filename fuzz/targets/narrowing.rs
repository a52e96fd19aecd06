//! Generated roles: a child's verdict is the stricter of its parent's and its own role's.
#![no_main]

use std::time::Duration;

use arbitrary::{Result, Unstructured};
use capguard::{Action, Error, Flow, Role, Rule, Session, Verdict};
use capguard_fuzz::fixture::{self, PLATFORMS, now};
use capguard_fuzz::{refused, seeds, target};
use serde_json::json;

target!(seeds::noise, check);

/// An action, with few enough words that rules and calls often meet.
struct Subject {
    action: &'static str,
    tool: &'static str,
    argument: &'static str,
    patterns: Words,
    values: Words,
}

/// A text is one of the first list, and up to two of the second.
type Words = (&'static [&'static str], &'static [&'static str]);

const PATH_PATTERNS: Words =
    (&["$workspace", "$workspace/src", "**/a", "~"], &["/a", "/A", "/*", "/**", "/*.md", "/é"]);
const PATHS: Words =
    (&[".", "src", "in", "~", "src/out"], &["/a", "/A", "/..", "/b.md", "/e\u{301}", "/.git"]);

const SUBJECTS: [Subject; 9] = [
    path_subject("read", "read"),
    path_subject("read", "list"),
    path_subject("write", "write"),
    path_subject("delete", "remove"),
    Subject {
        action: "net",
        tool: "fetch",
        argument: "url",
        patterns: (&["*", "a.com", "*.a.com", "https://a.com/v", "http://localhost:81"], &[]),
        values: (&["a.com", "http://b.a.com", "a.com:81", "http://localhost:81"], &["/v", "/%2f"]),
    },
    Subject {
        action: "send",
        tool: "send",
        argument: "to",
        patterns: (&["*", "*@a.com", "ann@a.com", "#room"], &[]),
        values: (&["ann@a.com", "Bo@A.com", "#room"], &[", cy@b.com", ".au"]),
    },
    Subject {
        action: "spend",
        tool: "pay",
        argument: "amount",
        patterns: (
            &["<= 10 USD", "< 10 USD", "> 10 USD", ">= 1 USD", "<= 100 USD", "< 9 EUR"],
            &[],
        ),
        values: (&["1", "9", "10"], &["0", ".5"]),
    },
    Subject {
        action: "k8s.deploy",
        tool: "deploy",
        argument: "name",
        patterns: (&["*", "a", "b"], &["a", "-*"]),
        values: (&["a", "b", "A"], &["a", "-"]),
    },
    Subject {
        action: "run",
        tool: "shell",
        argument: "command",
        patterns: (
            &["...", "git ...", "git push ...", "git push -f ...", "git push", "cat ..."],
            &[],
        ),
        values: (&["git push", "/bin/git status", "cat a"], &[" -f", " > a", "; cat src", " $x"]),
    },
];

const fn path_subject(action: &'static str, tool: &'static str) -> Subject {
    Subject { action, tool, argument: "path", patterns: PATH_PATTERNS, values: PATHS }
}

fn check(input: &[u8]) -> bool {
    compare(&mut Unstructured::new(input)).unwrap_or(false)
}

/// Returns whether a child was allowed anything.
fn compare(u: &mut Unstructured<'_>) -> Result<bool> {
    let platform = *u.choose(&PLATFORMS)?;
    let (guard, folder) = (fixture::guard(platform), fixture::workspace(platform));
    let subjects = [u.choose(&SUBJECTS)?, u.choose(&SUBJECTS)?];
    let mut calls = Vec::new();
    for subject in subjects.repeat(6) {
        calls.push((subject.tool, json!({subject.argument: text(u, subject.values)?})));
    }
    let verdicts = |session: &Session| -> Vec<_> {
        calls.iter().map(|(tool, args)| session.check(tool, args, now()).verdict()).collect()
    };
    let start = |role: &Role| guard.start(role).var("workspace", folder).cwd(folder).at(now());

    let mut session = match start(&role(u, &subjects)?) {
        Ok(session) => session,
        Err(error @ Error::Policy(_)) => return Ok(refused(error)),
        Err(error) => panic!("{error}"),
    };
    let mut before = verdicts(&session);
    for _ in 0..u.int_in_range(1..=3)? {
        let (mut role, is_partial) = (role(u, &subjects)?, u.int_in_range(0..=3)? == 3);
        if is_partial {
            role = role.restricts([u.choose(&subjects)?.action.parse().unwrap()]);
        }
        session = match session.narrow(&role).at(now()) {
            Ok(child) => child,
            Err(error @ Error::Policy(_)) => return Ok(refused(error)),
            Err(error) => panic!("{error}"),
        };
        let after = verdicts(&session);
        let alone = if is_partial { after.clone() } else { verdicts(&start(&role).unwrap()) };
        for (at, call) in calls.iter().enumerate() {
            assert_eq!(after[at], before[at].max(alone[at]), "{call:?} under {role:?}");
        }
        before = after;
    }
    let opened = guard.open(&session.token().unwrap()).cwd(folder).at(now()).unwrap();
    assert_eq!(verdicts(&opened), before, "the token does not say what the session does");
    Ok(before.contains(&Verdict::Allow))
}

fn role(u: &mut Unstructured<'_>, subjects: &[&Subject]) -> Result<Role> {
    let tools = *u.choose(&["*", "*", "*", "*e*"])?;
    let mut role = Role::new(Duration::from_secs(60)).flow(Flow::Off).allow(Action::Tool, tools);
    // Long lists are indexed, and short ones are not.
    for _ in 0..*u.choose(&[2, 3, 4, 6, 8, 32])? {
        let subject = u.choose(subjects)?;
        let mut rule = Rule::new(&text(u, subject.patterns)?);
        if u.int_in_range(0..=7)? == 7 {
            rule = rule.tool(u.choose(subjects)?.tool);
        }
        let add = u.choose(&[Role::allow, Role::allow, Role::allow, Role::ask, Role::deny])?;
        role = add(role, subject.action.parse().unwrap(), rule);
    }
    Ok(if u.int_in_range(0..=3)? == 3 { role.otherwise_ask() } else { role })
}

fn text(u: &mut Unstructured<'_>, (starts, more): Words) -> Result<String> {
    let mut text = (*u.choose(starts)?).to_owned();
    for _ in 0..u.int_in_range(0..=more.len().min(2))? {
        text += u.choose(more)?;
    }
    Ok(text)
}
