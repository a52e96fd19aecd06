//! A sandbox plan is the intersection of a token's blocks, and is never wider without saying so.

use std::sync::LazyLock;
use std::time::Duration;

use capguard::sandbox::{Gap, GapKind, Host, Plan};
use capguard::{
    Action, Flow, Guard, Platform, Policy, Role, Rule, Seed, Session, Timestamp, Verdict,
};
use proptest::bool::weighted;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

const HOUR: Duration = Duration::from_secs(3600);
const WIDER: bool = true;
const NARROWER: bool = false;

fn now() -> Timestamp {
    Timestamp::from_unix_secs(1_800_000_000)
}

/// One block for each role's body, from the authority down.
fn chain_on(platform: Platform, roles: &[&str]) -> (Guard, Session) {
    let mut text = "version = 1\ntools.shell.run = 'command'\n".to_owned();
    text += "zones.mail.paths = ['/mail']\n";
    for (at, role) in roles.iter().enumerate() {
        text += &format!("[roles.r{at}]\nttl = '1h'\n{role}\n");
    }
    let builder = Guard::builder(Policy::from_toml(&text).unwrap(), Seed::from_bytes([1; 32]));
    let guard = builder.platform(platform).build().unwrap();
    let root = guard.start("r0").at(now()).unwrap();
    let narrow = |parent: Session, at| parent.narrow(&format!("r{at}")).at(now()).unwrap();
    let session = (1..roles.len()).fold(root, narrow);
    (guard, session)
}

fn plan(roles: &[&str]) -> Plan {
    chain_on(Platform::Linux, roles).1.sandbox_plan()
}

fn gaps(plan: &Plan) -> Vec<(bool, GapKind, &str)> {
    plan.gaps().iter().map(|gap| (gap.is_wider(), gap.kind(), gap.subject())).collect()
}

fn hosts(plan: &Plan) -> Vec<String> {
    plan.hosts().iter().map(Host::to_string).collect()
}

#[test]
fn no_action_implies_another() {
    let plan =
        plan(&["allow.read = ['/r', '/r/in']\nallow.write = ['/w']\nallow.autorun = ['/w']"]);
    assert_eq!(plan.read(), ["/r"]);
    assert_eq!(plan.write(), ["/w"]);
    assert!(plan.delete().is_empty() && plan.hosts().is_empty());
    assert_eq!(gaps(&plan), []);
}

#[test]
fn roots_are_what_every_block_allows() {
    let plan = plan(&[
        "allow.read = ['/w', '/usr/share', '/data']",
        "allow.read = ['/w/src', '/usr', '/data-old', '/etc']",
        "restricts = ['net']",
    ]);
    assert_eq!(plan.read(), ["/usr/share", "/w/src"]);
    assert_eq!(gaps(&plan), []);
}

#[test]
fn hosts_are_what_every_block_allows() {
    let plan = plan(&[
        "flow = 'off'\nallow.net = ['*', 'http://localhost:3000']",
        "flow = 'off'\nallow.net = ['*.example.com', 'localhost:3000', 'localhost:22', '10.0.0.1']",
        "flow = 'off'\nallow.net = ['https://*', 'a.example.com', 'localhost:3000', 'localhost:22']",
    ]);
    let expected = [
        "https://*.example.com:443",
        "http://a.example.com:80",
        "https://a.example.com:443",
        "http://localhost:3000",
    ];
    assert_eq!(hosts(&plan), expected);
    assert_eq!(gaps(&plan), []);
}

#[test]
fn another_schemes_port_opens_only_that_pair() {
    assert_eq!(hosts(&plan(&["allow.net = ['http://a.example:443']"])), ["http://a.example:443"]);
    assert_eq!(plan(&["allow.delete = ['/w/tmp']"]).delete(), ["/w/tmp"]);
}

#[test]
fn an_allow_that_cannot_be_expressed_is_left_out() {
    let plan =
        plan(&["allow.read = ['/w', '/w/*.md', '**/*.txt', { pattern = '/c', tools = ['shell'] }]
         allow.net = ['example.com/v1']
         ask.read = ['/home']"]);
    assert_eq!(plan.read(), ["/w"]);
    assert!(plan.hosts().is_empty());
    let expected = [
        (NARROWER, GapKind::Pattern, "**/*.txt"),
        (NARROWER, GapKind::Conditional, "/c"),
        (NARROWER, GapKind::AskRule, "/home"),
        (NARROWER, GapKind::Pattern, "example.com/v1"),
    ];
    assert_eq!(gaps(&plan), expected);
}

#[test]
fn otherwise_ask_opens_nothing() {
    let plan = plan(&["allow.read = ['/']", "otherwise = 'ask'\nallow.read = ['/w']"]);
    assert_eq!(plan.read(), ["/w"]);
    assert_eq!(gaps(&plan), [(NARROWER, GapKind::OtherwiseAsk, "otherwise")]);
}

#[test]
fn a_restriction_inside_a_root_is_a_wider_gap() {
    let plan = plan(&[
        "allow.read = ['/']\ndeny.read = ['**/.env', '/etc/shadow']",
        "allow.read = ['/w']\nask.read = ['/w/private']",
    ]);
    assert_eq!(plan.read(), ["/w"]);
    let expected = [(WIDER, GapKind::DenyRule, "**/.env"), (WIDER, GapKind::AskRule, "/w/private")];
    assert_eq!(gaps(&plan), expected);
}

#[test]
fn a_restriction_over_a_root_removes_it() {
    let plan = plan(&["allow.read = ['/w', '/Keys/a', '/asked', '/tied']
         deny.read = ['/keys', { pattern = '/tied', tools = ['shell'] }]
         ask.read = ['/asked']"]);
    assert_eq!(plan.read(), ["/w"]);
    let expected =
        [(NARROWER, GapKind::Conditional, "/tied"), (NARROWER, GapKind::AskRule, "/asked")];
    assert_eq!(gaps(&plan), expected);
}

#[test]
fn a_denied_host_is_removed_or_reported() {
    let plan = plan(&["flow = 'off'
         allow.net = ['https://*.example.com', 'https://example.org']
         deny.net = ['example.org', 'admin.example.com', 'example.net']"]);
    assert_eq!(hosts(&plan), ["https://*.example.com:443"]);
    assert_eq!(gaps(&plan), [(WIDER, GapKind::DenyRule, "admin.example.com")]);
}

#[test]
fn a_writable_root_could_hold_autorun_files() {
    let roots = "allow.write = ['/w', '/tmp']\nallow.autorun = ['/tmp']";
    assert_eq!(gaps(&plan(&[roots])), [(WIDER, GapKind::Autorun, "/w")]);
    let partly = plan(&[&format!("{roots}\ndeny.autorun = ['**/.git']")]);
    assert_eq!(gaps(&partly), [(WIDER, GapKind::Autorun, "/tmp"), (WIDER, GapKind::Autorun, "/w")]);
    assert_eq!(gaps(&plan(&["allow.delete = ['/w']"])), [(WIDER, GapKind::Autorun, "/w")]);
}

#[test]
fn settings_that_need_state_are_wider_gaps() {
    let plan = plan(&["allow.read = ['/w']\nallow.net = ['docs.rs']
         budget = { calls = 9, net = 3, write = 1 }
         monitor.sweep = { action = 'read', count = 5, within = '1m', then = 'ask' }
         reach.mail.only = []"]);
    let expected = [
        (WIDER, GapKind::Limit, "monitor.sweep"),
        (WIDER, GapKind::Limit, "3 net effects"),
        (WIDER, GapKind::Flow, "flow"),
        (WIDER, GapKind::Flow, "reach.mail"),
    ];
    assert_eq!(gaps(&plan), expected);
}

#[test]
fn roots_are_spelled_for_the_platform() {
    let on = |platform, role| chain_on(platform, &[role]).1.sandbox_plan();
    assert_eq!(on(Platform::Linux, "allow.read = ['**']").read(), ["/"]);
    assert_eq!(on(Platform::MacOs, "allow.read = ['/Users/Ann']").read(), ["/users/ann"]);
    let windows = on(Platform::Windows, r"allow.read = ['C:\Work', '\\files\team']");
    assert_eq!(windows.read(), [r"C:\work", r"\\files\team"]);
    let every_drive = on(Platform::Windows, "allow.read = ['**']");
    assert!(every_drive.read().is_empty());
    assert_eq!(gaps(&every_drive), [(NARROWER, GapKind::Pattern, "**")]);
}

#[test]
fn a_revoked_session_has_an_empty_plan() {
    let (guard, session) = chain_on(Platform::Linux, &["allow.read = ['/w']\nallow.net = ['*']"]);
    assert_eq!((session.sandbox_plan().read().len(), session.sandbox_plan().hosts().len()), (1, 1));
    guard.revoke(session.id(), now());
    let plan = session.sandbox_plan();
    assert!(plan.read().is_empty() && plan.hosts().is_empty());
}

#[test]
fn a_plan_is_versioned_json() {
    let plan = plan(&["allow.write = ['/w']\nflow = 'off'\nallow.net = ['localhost:3000']"]);
    let json = r#"{"v":1,"expires":1800003600000,"read":[],"write":["/w"],"delete":[],"hosts":[{"name":"localhost","port":3000,"scheme":null}],"gaps":[{"wider":true,"action":"write","kind":"autorun","subject":"/w"}]}"#;
    assert_eq!(plan.to_json(), json);
    assert_eq!(json.parse::<Plan>().unwrap(), plan);
    let error = json.replace("\"v\":1", "\"v\":2").parse::<Plan>().unwrap_err();
    assert!(error.to_string().contains("format 2"), "{error}");
}

const PATH_PATTERNS: [&str; 10] =
    ["/", "/a", "/a/b", "/a/B", "/ab", "/a/b/c", "/a/*", "/*/b", "**/c", "/a/**/.git"];
const PATHS: [&str; 10] =
    ["/", "/a", "/a/b", "/a/B/x", "/ab", "/ab/b", "/a/b/c", "/a/x/c", "/a/b/.git/x", "/z"];
const URL_PATTERNS: [&str; 12] = [
    "*",
    "https://*",
    "http://*",
    "*:8080",
    "a.com",
    "*.a.com",
    "*.b.a.com",
    "https://b.a.com",
    "a.com:8080",
    "a.com/v1",
    "https://a.com:80",
    "*.localhost",
];
const NAMES: [&str; 6] = ["a.com", "b.a.com", "c.b.a.com", "ba.com", "x.localhost", "10.0.0.1"];

/// Building a guard costs more than a case does, so the cases share one.
static GUARD: LazyLock<Guard> = LazyLock::new(|| chain_on(Platform::Linux, &[""]).0);

fn role(action: Action, patterns: &'static [&'static str]) -> impl Strategy<Value = Role> {
    let rules = |count| {
        let rule = (select(patterns), weighted(0.1)).prop_map(|(pattern, is_tied)| {
            if is_tied { Rule::new(pattern).tool("shell") } else { Rule::new(pattern) }
        });
        vec(rule, count)
    };
    let parts = (rules(1..5), rules(0..2), rules(0..2), weighted(0.25));
    parts.prop_map(move |(allows, asks, denies, otherwise_asks)| {
        let role = Role::new(HOUR).flow(Flow::Off).allow(Action::Autorun, "/ab");
        let role = allows.into_iter().fold(role, |role, rule| role.allow(action.clone(), rule));
        let role = asks.into_iter().fold(role, |role, rule| role.ask(action.clone(), rule));
        let role = denies.into_iter().fold(role, |role, rule| role.deny(action.clone(), rule));
        if otherwise_asks { role.otherwise_ask() } else { role }
    })
}

fn session_of(roles: &[Role]) -> Session {
    let root = GUARD.start(&roles[0]).at(now()).unwrap();
    roles[1..].iter().fold(root, |parent, role| parent.narrow(role).at(now()).unwrap())
}

/// Where the plan and the guard differ on a resource, a gap in that direction must account for it.
fn compare(session: &Session, plan: &Plan, action: &Action, resource: &str, is_planned: bool) {
    for tool in ["shell", "other"] {
        let verdict = session.rule_verdict(tool, action.clone(), resource);
        let mut gaps = plan.gaps().iter().filter(|gap| gap.action() == action);
        let is_explained = match (is_planned, verdict) {
            (true, Verdict::Allow) | (false, Verdict::Deny) => true,
            (true, _) => gaps.any(|gap| gap.is_wider() && names(gap, resource)),
            (false, _) => gaps.any(|gap| !gap.is_wider()),
        };
        assert!(is_explained, "{tool}: {verdict} on {resource}, under {}", plan.to_json());
    }
}

/// Whether a wider gap is about this very resource, as a deny rule made of its subject tells.
fn names(gap: &Gap, resource: &str) -> bool {
    if gap.kind() == GapKind::Autorun {
        return resource.contains("/.git") && is_beneath(resource, gap.subject());
    }
    let role = Role::new(HOUR).otherwise_ask().deny(gap.action().clone(), gap.subject());
    session_of(&[role]).rule_verdict("shell", gap.action().clone(), resource) == Verdict::Deny
}

fn is_beneath(path: &str, root: &str) -> bool {
    std::path::Path::new(path).starts_with(root)
}

fn admits(host: &Host, scheme: &str, name: &str, port: u16) -> bool {
    let is_named = match host.name().strip_prefix('*') {
        Some("") => name.ends_with(".com"),
        Some(suffix) => name.ends_with(suffix),
        None => name == host.name(),
    };
    is_named && host.scheme().is_none_or(|s| s == scheme) && host.port().is_none_or(|p| p == port)
}

proptest! {
    #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn roots_agree_with_the_guard(roles in vec(role(Action::Write, &PATH_PATTERNS), 1..4)) {
        let session = session_of(&roles);
        let plan = session.sandbox_plan();
        for path in PATHS {
            let is_planned = plan.write().iter().any(|root| is_beneath(path, root));
            compare(&session, &plan, &Action::Write, path, is_planned);
        }
    }

    #[test]
    fn hosts_agree_with_the_guard(roles in vec(role(Action::Net, &URL_PATTERNS), 1..4)) {
        let session = session_of(&roles);
        let plan = session.sandbox_plan();
        for (scheme, port) in [("http", 80), ("https", 443), ("https", 80), ("http", 8080)] {
            for (name, path) in NAMES.iter().flat_map(|name| [(name, "/"), (name, "/v1/x")]) {
                let is_planned = plan.hosts().iter().any(|host| admits(host, scheme, name, port));
                compare(&session, &plan, &Action::Net, &format!("{scheme}://{name}:{port}{path}"), is_planned);
            }
        }
    }
}
