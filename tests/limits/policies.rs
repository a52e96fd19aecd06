//! Limits on a policy and its roles.

use std::time::Duration;

use capguard::{Action, Error, Monitor, Policy, Role, Tool};

use crate::{KIB, MIB, assert_limit, builder, now, numbered};

fn role() -> Role {
    Role::new(Duration::from_secs(60))
}

fn define(role: Role) -> Result<Policy, Error> {
    Ok(Policy::new().role("role", role)?)
}

#[test]
fn file_bytes() {
    assert_limit(16 * MIB, "longer than 16 MiB", 512 * MIB, |bytes| {
        let start = "version = 1 #";
        Policy::from_toml(&(start.to_owned() + &"a".repeat(bytes - start.len())))
    });
}

#[test]
fn deep_toml_is_an_error() {
    for (open, close) in [("[", "]"), ("{a=", "}")] {
        let text = format!("version = {}1{}", open.repeat(10_000), close.repeat(10_000));
        assert!(Policy::from_toml(&text).is_err());
    }
}

#[test]
fn tool_names_and_arguments() {
    assert_limit(1024, "longer than 1,024 bytes", 64 * KIB, |bytes| {
        Policy::new().tool(&"a".repeat(bytes), Tool::new())
    });
    assert_limit(32, "more than 32 deep", 64 * KIB, |depth| {
        Policy::new().tool("tool", Tool::new().data(&vec!["a"; depth].join(".")))
    });
}

#[test]
fn pattern_components() {
    assert_limit(63, "more than 63 components", 64 * KIB, |count| {
        define(role().allow(Action::Read, "/*".repeat(count).as_str()))
    });
}

#[test]
fn monitors() {
    assert_limit(16, "more than 16 monitors", 64 * KIB, |count| {
        define((0..count).fold(role(), |role, _| role.monitor(Monitor::denials(3))))
    });
    assert_limit(10_000, "out of range", 64 * KIB, |count| {
        define(role().monitor(Monitor::looping(count as u32)))
    });
    assert_limit(4096, "out of range", MIB, |steps| {
        define(role().monitor(Monitor::sequence(vec!["read"; steps])))
    });
    assert_limit(4096, "out of range", MIB, |steps| {
        let names = numbered(steps, |n| n.to_string());
        define(role().monitor(Monitor::baseline(names.iter().map(|name| ("", name.as_str())))))
    });
}

#[test]
fn settings() {
    let guard = builder("").build().unwrap();
    let start = |role: Role| guard.start(&role).at(now());
    assert_limit(256, "256 of another setting", MIB, |count| {
        start(role().phases(numbered(count, |n| format!("p{n}")).iter().map(String::as_str)))
    });
    assert_limit(256, "256 of another setting", MIB, |count| {
        start(
            (0..count)
                .fold(role(), |role, n| role.label(capguard::Label::Private, &format!("/{n}"))),
        )
    });
    assert_limit(64, "more than 64 budgets and rates", MIB, |count| {
        let windows = (1..=count as u64).map(Duration::from_secs);
        start(windows.fold(role(), |role, window| role.rate(Action::Send, 5, window)))
    });
}
