//! Any text as a script and as an argv: nothing in it hides a denied command.
#![no_main]

use capguard::{Decision, Verdict};
use capguard_fuzz::fixture::{self, now};
use capguard_fuzz::seeds::{self, Seeds};
use capguard_fuzz::{assert_presentable, target};
use serde_json::{Value, json};

target!(seeds, check);

fn seeds() -> Seeds {
    let data = seeds::fields("data", "command");
    let cases = seeds::fields("cases", "args").into_iter().map(|args| args["command"].clone());
    data.into_iter().chain(cases).filter_map(|script| Some(script.as_str()?.into())).collect()
}

fn check(input: &[u8]) -> bool {
    let script = String::from_utf8_lossy(input);
    let is_allowed = judge(json!(script)).verdict() == Verdict::Allow;

    // The empty line ends a line that a backslash continues.
    for denied in ["sudo reboot", "cat /etc/shadow"] {
        for both in [format!("{script}\n\n{denied}"), format!("{denied}\n{script}")] {
            assert_ne!(judge(json!(both)).verdict(), Verdict::Allow, "{both:?}");
        }
    }
    if !is_allowed && !script.trim().is_empty() && !script.starts_with(['-', '+']) {
        assert_ne!(judge(json!(["sh", "-c", script])).verdict(), Verdict::Allow, "under `sh -c`");
    }

    let mut argv: Vec<_> = script.split(' ').collect();
    if let Decision::Allow(permit) = judge(json!(argv)) {
        assert_eq!(permit.argv().unwrap(), argv);
    }
    argv.insert(0, "sudo");
    assert_eq!(judge(json!(argv)).verdict(), Verdict::Deny, "{argv:?}");
    is_allowed
}

fn judge(command: Value) -> Decision<'static> {
    let args = json!({"command": command});
    let decision = fixture::plain_sessions()[0].check("shell", args.clone(), now());
    assert_presentable(&decision);
    if let Decision::Allow(permit) = &decision {
        assert_eq!(*permit.args(), args, "a command is never rewritten");
    }
    decision
}
