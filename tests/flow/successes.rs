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

#[test]
fn a_sender_whose_state_is_gone_may_have_called_any_tool() {
    let policy = "version = 1\ntools = { export = {}, ship = {}, mail = {} }
        [roles.brief]\nttl = '1m'\nallow.tool = ['export']
        [roles.lasting]\nttl = '9h'\nflow = 'off'
        allow.tool = ['mail', { pattern = 'ship', after = 'export' }]
        deny.tool = [{ pattern = 'mail', after = 'export' }]";
    let guard = Guard::builder(Policy::from_toml(policy).unwrap(), Seed::from_bytes([1; 32]));
    let guard = guard.build().unwrap();
    let [now, later] = [0, 7200].map(|secs| Timestamp::from_unix_secs(1_800_000_000 + secs));
    let [sender, receiver] = ["brief", "lasting"].map(|role| guard.start(role).at(now).unwrap());
    crate::run(&sender, "export");
    // Starting sessions is what drops expired state.
    (0..100).for_each(|_| drop(guard.start("brief").at(later).unwrap()));

    let verdicts = || ["ship", "mail"].map(|tool| receiver.check(tool, "{}", later).verdict());
    assert_eq!(verdicts(), [Verdict::Deny, Verdict::Allow]);
    receiver.receive(&sender);
    assert_eq!(verdicts(), [Verdict::Deny, Verdict::Deny]);
}
