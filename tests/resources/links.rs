//! The host resolves links, for roots and requests alike, before `..` is applied.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use capguard::{Platform, Prepared, Session};
use serde_json::json;

use crate::support::*;

const RULES: &str = "allow.read = ['$workspace']\nallow.write = ['$workspace']
    allow.delete = ['$workspace']\ndeny.read = ['**/.env']";

fn resolver(links: &'static [(&str, &str)]) -> impl Fn(&str) -> io::Result<PathBuf> {
    move |path| match links.iter().find(|(link, _)| *link == path) {
        Some((_, target)) => Ok(target.into()),
        None if path == "/w/locked" => Err(ErrorKind::PermissionDenied.into()),
        None => Err(ErrorKind::InvalidInput.into()),
    }
}

fn linked(rules: &str, workspace: &str, links: &'static [(&str, &str)]) -> Session {
    start_in(builder(policy("", rules)).links(resolver(links)), workspace)
}

#[test]
fn a_link_is_judged_by_where_it_leads() {
    let links = &[("/w/docs", "site/docs"), ("/w/out", "/etc"), ("/w/hop", "out"), ("/in", "/w/a")];
    let session = linked(RULES, "/w", links);
    let rows = [
        ("docs/a.md", ALLOW),
        ("/in/b", ALLOW),
        ("out/../w/a", ALLOW),
        ("out/passwd", NO_RULE),
        ("hop/passwd", NO_RULE),
        ("out/../a", NO_RULE),
        ("missing/../out/passwd", NO_RULE),
    ];
    expect(&session, "read", &rows);
    assert_eq!(canonical(&session, "read", "docs/../a.md"), "/w/site/a.md");
}

#[test]
fn a_deny_rule_matches_both_the_name_and_the_target() {
    let session = linked(RULES, "/w", &[("/w/notes", ".env"), ("/w/a/.env", "../plain")]);
    expect(&session, "read", &[("plain", ALLOW), ("notes", DENIED), ("a/.env", DENIED)]);
}

#[test]
fn a_workspace_behind_a_link_works_by_either_name() {
    let session = linked(RULES, "/tmp/w", &[("/tmp", "private/tmp")]);
    let rows = [("/tmp/w/a", ALLOW), ("/private/tmp/w/a", ALLOW), ("/private/tmp/x", NO_RULE)];
    expect(&session, "read", &rows);
}

#[test]
fn a_link_in_the_workspace_cannot_carry_a_grant_outside() {
    let rules = "allow.write = ['$workspace/out', '$workspace/src']";
    let session = linked(rules, "/w", &[("/w/out", "/etc")]);
    expect(&session, "write", &[("src/a", ALLOW), ("out/a", NO_RULE), ("/etc/a", NO_RULE)]);
}

#[test]
fn a_path_that_cannot_be_resolved_is_denied() {
    let session = linked(RULES, "/w", &[("/w/a", "b"), ("/w/b", "a")]);
    expect(&session, "read", &[("c", ALLOW), ("a", MALFORMED), ("locked/a", MALFORMED)]);
}

#[test]
fn deleting_a_link_deletes_the_link() {
    let session = linked(RULES, "/w", &[("/w/latest", "v2"), ("/outside", "/w/v2")]);
    assert_eq!(canonical(&session, "delete", "latest"), "/w/latest");
    expect(&session, "delete", &[("/outside", NO_RULE)]);
}

#[test]
fn a_link_does_not_hide_an_autorun_file() {
    let session = linked(RULES, "/w", &[("/w/hooks", ".git/hooks"), ("/w/.vscode", "editor")]);
    let rows = [("src/a", ALLOW), ("hooks/pre-commit", NO_RULE), (".vscode/tasks.json", NO_RULE)];
    expect(&session, "write", &rows);
}

#[cfg(unix)]
#[test]
fn real_links_resolve_as_the_kernel_does() {
    use std::os::unix::fs::symlink;

    let scratch = tempfile::tempdir().unwrap();
    let real = scratch.path().canonicalize().unwrap();
    let workspace = real.join("w");
    std::fs::create_dir_all(workspace.join("a/b")).unwrap();
    symlink("a/b", workspace.join("deep")).unwrap();
    symlink(real.join("unmade"), workspace.join("dangling")).unwrap();
    let builder = builder(policy("", RULES)).links(|path| std::fs::read_link(path));
    let session = start_in(builder, workspace.to_str().unwrap());

    let by_kernel = workspace.join("deep/..").canonicalize().unwrap();
    assert_eq!(canonical(&session, "read", "deep/.."), by_kernel.to_str().unwrap());
    expect(&session, "write", &[("new/folder/file", ALLOW), ("dangling", NO_RULE)]);
}

#[test]
fn a_script_is_judged_by_every_file_that_a_link_could_make_it_mean() {
    let rules = format!("{RULES}\nallow.run = ['...']");
    let session = linked(&rules, "/w", &[("/outside", "/w/a"), ("/w/deep", "b/c")]);
    let rows = [
        ("cat /outside", ALLOW),
        ("rm /outside", NO_RULE),
        ("cat deep/../a", ALLOW),
        ("cat deep/../../a", NO_RULE),
    ];
    expect(&session, "shell", &rows);
}

#[test]
fn a_link_to_a_name_with_nul_is_no_wildcard() {
    expect(&linked(RULES, "/w", &[("/w/a", "b\0")]), "read", &[("a", MALFORMED)]);
}

#[test]
fn on_windows_links_are_followed_but_no_other_server_is_asked() {
    let read_link = |path: &str| {
        assert!(!path.contains("elsewhere"), "asked about {path}");
        match path.rsplit('\\').next() {
            Some("out") => Ok(r"C:\Windows".into()),
            _ => Err(ErrorKind::InvalidInput.into()),
        }
    };
    for workspace in [r"C:\w", r"\\server\share\w"] {
        let builder = builder(policy("", RULES)).platform(Platform::Windows).links(read_link);
        let rows = [("a", ALLOW), (r"out\a", NO_RULE), (r"\\elsewhere\share\a", NO_RULE)];
        expect(&start_in(builder, workspace), "read", &rows);
    }
}

#[test]
fn a_call_whose_effects_change_while_a_store_charges_it_is_denied() {
    static IS_LINK: AtomicBool = AtomicBool::new(false);
    let read_link = |path: &str| match path {
        "/w/a" if IS_LINK.load(Ordering::Relaxed) => Ok("b".into()),
        _ => Err(ErrorKind::InvalidInput.into()),
    };
    let policy = policy("", &format!("{RULES}\nallow.run = ['rm ...']\nbudget.delete = 5"));
    let session = start_in(builder(policy).shared_ledger("fleet").links(read_link), "/w");
    let Prepared::Pending(pending) = session.call("shell", json!({"it": "rm a"})).prepare(now())
    else {
        panic!("the store is owed a charge");
    };
    IS_LINK.store(true, Ordering::Relaxed);
    assert_eq!(outcome(&pending.charged(now())), "deny: ledger_unavailable");
}

#[test]
fn a_link_on_another_drive_is_followed() {
    let read_link = resolver(&[(r"D:\data\out", r"C:\Windows")]);
    let builder = builder(policy("", r"allow.read = ['D:\data']")).platform(Platform::Windows);
    let session = start_in(builder.links(read_link), r"C:\w");
    expect(&session, "read", &[(r"D:\data\a", ALLOW), (r"D:\data\out\a", NO_RULE)]);
}

#[test]
fn a_tool_that_reads_and_deletes_a_link_is_handed_the_link() {
    let read_link = resolver(&[("/w/latest", "v2")]);
    let policy = policy("take = { read = 'it', delete = 'it' }", RULES);
    let session = start_in(builder(policy).links(read_link), "/w");
    assert_eq!(canonical(&session, "take", "latest"), "/w/latest");
}
