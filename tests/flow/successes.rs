//! Rules that wait for a tool to succeed.

use capguard::{Decision, Guard, Policy, Seed, Timestamp, Verdict};

#[test]
fn a_failure_ends_an_allow_but_no_ask_or_deny_in_whichever_block() {
    let policy = "version = 1\ntools = { export = {}, ship = {}, mail = {}, post = {} }
        [roles.parent]\nttl = '1h'
        allow.tool = ['export', 'mail', 'post', { pattern = 'ship', after = 'export' }]
        [roles.child]\nttl = '1h'\nallow.tool = ['*']
        deny.tool = [{ pattern = 'mail', after = 'export' }]
        ask.tool = [{ pattern = 'post', after = 'export' }]";
    let guard = Guard::builder(Policy::from_toml(policy).unwrap(), Seed::from_bytes([1; 32]));
    let (guard, now) = (guard.build().unwrap(), Timestamp::from_unix_secs(1_800_000_000));
    let child = guard.start("parent").at(now).unwrap().narrow("child").at(now).unwrap();
    let verdicts = || ["ship", "mail", "post"].map(|tool| child.check(tool, "{}", now).verdict());
    let export = || match child.check("export", "{}", now) {
        Decision::Allow(permit) => permit,
        other => panic!("{other:?}"),
    };

    export().fail(String::new());
    assert_eq!(verdicts(), [Verdict::Deny, Verdict::Allow, Verdict::Allow]);
    export().finish(String::new());
    assert_eq!(verdicts(), [Verdict::Allow, Verdict::Deny, Verdict::Ask]);
    export().fail(String::new());
    assert_eq!(verdicts(), [Verdict::Deny, Verdict::Deny, Verdict::Ask]);
}
