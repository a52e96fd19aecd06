//! `capguard audit`.

use capguard::audit::Event;

use crate::audit::{rehashed, signed_log};
use crate::cli::capguard;
use crate::host::*;

fn lines(events: &[Event]) -> Vec<String> {
    events.iter().map(|event| event.to_json().to_owned()).collect()
}

/// Runs the command on `log`, and returns what it printed.
#[track_caller]
fn expect(log: &[String], options: &[&str], exit: i32, words: &str) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, log.join("\n")).unwrap();
    let output = capguard().arg("audit").arg(file.path()).args(options).output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(exit), "{printed}");
    assert!(printed.contains(words), "no {words:?} in:\n{printed}");
    printed
}

#[test]
fn it_prints_a_timeline_and_what_is_covered() {
    let (log, key) = (lines(&signed_log("audit", "/w/a")), key("audit").public().to_string());
    let printed = expect(&log, &["--signer", &key, "--strict"], 0, "Signed: up to event 5");
    let second = printed.lines().nth(1).unwrap();
    assert!(second.starts_with("    1 2027-01-15T08:00:00Z"), "{second}");
    assert!(second.ends_with("allow #1 read_file (read `/w/a`)"), "{second}");
    assert!(printed.contains("a tail cut off after event 5"), "{printed}");
    expect(&log, &[], 0, "Not covered: the whole log, as no --signer was given");
    expect(&log[..5], &["--signer", &key], 1, "no signed checkpoint");
}

#[test]
fn it_counts_lost_and_unsigned_events() {
    let (guard, lead) = start(builder().audit(2), "lead");
    assert!((0..8).all(|_| read(&lead, 0) == ALLOWED));
    let mut log = lines(&guard.drain_audit_signed(&key("audit")));
    let key = key("audit").public().to_string();
    expect(&log, &["--signer", &key], 0, "Lost before they were written: 7 events");
    expect(&log, &["--signer", &key, "--strict"], 1, "FAILED");
    assert!((0..2).all(|_| read(&lead, 0) == ALLOWED));
    log.extend(lines(&guard.drain_audit()));
    expect(&log, &["--signer", &key], 0, "Not covered: the last 2 events");
}

#[test]
fn it_names_the_line_and_the_kind_of_tampering() {
    let (log, key) = (lines(&signed_log("audit", "/w/a")), key("audit").public().to_string());
    let finds = |words: &str, tamper: fn(&mut Vec<String>)| {
        let mut log = log.clone();
        tamper(&mut log);
        expect(&log, &["--signer", &key], 1, words);
    };
    finds("line 3: edited", |log| log[2] = edited(&log[2], "/w/a", "/w/b"));
    finds("line 4: replaced", |log| log[2] = rehashed(&edited(&log[2], "/w/a", "/w/b")));
    finds("line 2: dropped: 2 events missing", |log| drop(log.drain(1..3)));
    finds("line 1: dropped: 1 event missing", |log| drop(log.remove(0)));
    finds("line 2: reordered: event 1 is due here, but is on line 4", |log| log.swap(1, 3));
    finds("line 4: repeated", |log| log.insert(3, log[1].clone()));
    finds("line 6: cut off", |log| log[5].truncate(100));
    finds("line 6: cut off", |log| log[5].replace_range(100.., "\0\0\0"));
    finds("line 6: forged", |log| *log = lines(&signed_log("forger", "/w/a")));
}

#[test]
fn it_takes_blank_lines_a_bom_crlf_and_a_rotated_part() {
    let (log, key) = (lines(&signed_log("audit", "/w/a")), key("audit").public().to_string());
    let mut spaced: Vec<_> = log.iter().map(|line| format!("{line}\r\n \r")).collect();
    spaced[0].insert_str(0, "\u{feff}\r\n");
    expect(&spaced, &["--signer", &key], 0, "unbroken over 6 events");
    spaced.remove(2);
    expect(&spaced, &[], 1, "line 6: dropped");
    expect(&log[2..], &["--signer", &key, "--partial"], 0, "Not checked: all before event 2");
}

#[test]
fn an_empty_log_or_a_bad_key_is_bad_input() {
    expect(&[], &[], 2, "holds no events");
    let (log, private) = (lines(&signed_log("audit", "/w/a")), key("audit").expose_secret());
    assert!(!expect(&log, &["--signer", &private], 2, "holds a private key").contains(&private));
    expect(&log, &["--signer", "ed25519/00"], 2, "public key");
}
