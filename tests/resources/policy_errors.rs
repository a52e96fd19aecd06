//! A mistake in a policy has a line, a column and a suggestion.

use capguard::{Error, Policy, PolicyError};

use crate::support::*;

const HEAD: &str = "version = 1\ntools.deploy.'k8s.deploy' = 'it'\n";
const ROLE: &str = "[roles.agent]\nttl = '1h'\n";

/// `^` marks the place that the error must point at.
fn check(marked: &str, suggestion: &str, read: fn(&str) -> Option<PolicyError>) -> Option<String> {
    let before = marked.split('^').next().unwrap();
    let line = before.split('\n').count();
    let column = before.rsplit('\n').next().unwrap().chars().count() + 1;
    let error = read(&marked.replace('^', ""));
    let is_right = error.as_ref().is_some_and(|error| {
        error.to_string().starts_with(&format!("line {line}, column {column}: "))
            && (error.line(), error.column()) == (Some(line), Some(column))
            && error.suggestion().is_some_and(|text| text.contains(suggestion))
    });
    let last = marked.lines().last().unwrap();
    (!is_right)
        .then(|| format!("{last}: expected {line}:{column} and {suggestion:?}, got {error:?}"))
}

#[track_caller]
fn expect_errors(head: &str, rows: &[(&str, &str)]) {
    let read = |text: &str| Policy::from_toml(text).err();
    let wrong = rows.iter().filter_map(|(text, hint)| check(&format!("{head}{text}"), hint, read));
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn mistakes_in_a_role() {
    let rows = [
        ("^alow.read = ['/w']", "`allow`"),
        ("deny.^raed = ['/w']", "`read`"),
        ("deny.^k8s.deploy = ['a']", "\"k8s.deploy\""),
        ("deny.'k8s.deplyo' = [^'a']", "`k8s.deploy`"),
        ("allow = ^['/w']", "allow.read"),
        ("otherwise = ^'allow'", "`ask`"),
        ("flow = ^'stirct'", "`strict`"),
        ("budget.^call = 5", "`calls`"),
        ("budget.calls = ^-1", ""),
        ("budget.spend = ^500", "500 USD"),
        ("ask.write = ['/caf\u{e9}', ^'@build-file']", "build-files"),
        ("deny.read = [^'.env']", "**/.env"),
        ("allow.read = [\n  '/w',\n  ^'/w/**.rs',\n]", "*.md"),
        ("allow.read = [{ pattern = '/w', ^tool = ['a'] }]", "`tools`"),
        ("allow.net = [^'*example.com']", "*.example.com"),
        ("allow.net = [^'example.com/?a=b']", "docs.rs"),
        ("allow.send = [^'a@example.com, b@example.com']", "ann@example.com"),
        ("allow.spend = [^'100 USD']", "<= 100 USD"),
        ("allow.run = [^'cargo *']", "..."),
    ];
    expect_errors(&format!("{HEAD}{ROLE}"), &rows);
}

#[test]
fn mistakes_in_a_tool() {
    let rows = [
        ("^reed = 'path'", "`read`"),
        ("read = ^'a[0]'", "guests[].email"),
        ("read = { arg = 'a', ^recursve = true }", "`recursive`"),
        ("read = ^{ recursive = true }", "arg"),
        ("spend = ^'amount'", "unit"),
        ("returns = [^'untrustd']", "`untrusted`"),
        ("run = ^{ template = ['grep', '--file={a}'] }", ""),
    ];
    expect_errors(&format!("{HEAD}[tools.a]\n"), &rows);
}

#[test]
fn mistakes_in_the_file() {
    let rows = [
        ("^[roles.a]\nttl = '1h'", "version = 1"),
        ("version = ^2", "version = 1"),
        ("version = 1\n[^role.a]", "`roles`"),
        ("version = 1\npacks = [^'mcp/filesytem']", "mcp/filesystem"),
        ("version = 1\r\n[roles.a]\r\nttl = ^60", "1h"),
        ("version = 1\n[roles.a]\nttl = ^'soon'", "1h"),
        ("version = 1\n^[roles.a]\nallow.tool = ['*']", "ttl"),
        ("version = 1\n[roles.a]\nttl = ^\u{201c}1h\u{201d}", "straight quotes"),
        ("version = 1\n[roles.a]\nttl = '1h'\n^ttl = '2h'", "merge"),
    ];
    expect_errors("", &rows);
}

#[test]
fn what_editors_add_is_no_mistake() {
    let text = format!("\u{feff}# A comment\n{HEAD}{ROLE}").replace('\n', "\r\n");
    assert_eq!(Policy::from_toml(&text).unwrap().role_names().collect::<Vec<_>>(), ["agent"]);
}

#[test]
fn an_unknown_variable_or_role_is_found_at_the_start() {
    let start = |text: &str| {
        let guard = builder(Policy::from_toml(text).unwrap()).build().unwrap();
        match guard.start("agent").var("workspace", "/w").at(now()) {
            Err(Error::Policy(error)) => Some(error),
            _ => None,
        }
    };
    let misspelt = format!("{HEAD}{ROLE}deny.read = [^'$worksapce/keys']");
    assert_eq!(check(&misspelt, "`workspace`", start), None);
    let error = start("version = 1\nroles.agents.ttl = '1h'").unwrap();
    assert_eq!(error.to_string(), "unknown role `agent`; did you mean `agents`?");
}

#[test]
fn a_deny_rule_that_an_editor_has_spoiled_is_refused() {
    for (rule, words) in [
        ("deny.run = ['cargo test …']", "typographic"),
        ("deny.run = ['cargo test —release ...']", "typographic"),
        ("deny.run = ['rm “a b”']", "typographic"),
        ("deny.run = ['git push \u{2011}\u{2011}force ...']", "typographic"),
        ("deny.run = ['git push -\u{2212}force ...']", "typographic"),
        ("deny.run = ['git commit --no\u{2011}verify ...']", "typographic"),
        ("deny.run = ['apt\u{2010}get ...']", "typographic"),
        ("deny.run = ['git push \u{ff0d}f ...']", "typographic"),
        ("deny.run = ['git push ...\u{200b}']", "invisible"),
        ("deny.run = ['git \u{feff}push ...']", "invisible"),
        ("deny.read = [{ pattern = '/w', tools = ['rd\u{200b}'] }]", "invisible"),
        ("deny.read = [{ pattern = '/w', tools = ['rd, wr'] }]", "several names"),
        ("deny.read = [{ pattern = '/w', after = 'rd\u{200b}' }]", "invisible"),
        ("deny.run = ['git {push,reset} ...']", "braces list no alternatives"),
        ("deny.read = ['/w/{secrets,${workspace}}']", "braces list no alternatives"),
        ("deny.read = ['/w/{${workspace},secrets}']", "braces list no alternatives"),
        ("deny.read = [\"/ann's/{a,b}\"]", "braces list no alternatives"),
        ("deny.read = [{ pattern = '/w', tools = ['{rd,cat}'] }]", "braces list no alternatives"),
        ("deny.read = [{ pattern = '/w', tools = ['rd '] }]", "white space"),
        ("deny.read = [{ pattern = '/w', when = { 'after:a' = 'true' } }]", "cannot name a fact"),
        ("deny.read = [{ pattern = '/w', when = { 'ever:a' = 'yes' } }]", "cannot name a fact"),
        ("deny.run = ['cargo test...']", "no space before"),
        ("deny.read = ['**/*.{pem,key}']", "braces list no alternatives"),
        ("ask.write = ['/w/{a,b}']", "braces list no alternatives"),
        ("deny.tool = ['rd, wr']", "several names"),
        ("ask.tool = ['rd,wr']", "several names"),
        ("deny.tool = ['r\u{2011}d']", "typographic"),
        ("deny.tool = ['{send,web}']", "braces list no alternatives"),
        ("private.read = ['**/*.{pem,key}']", "braces list no alternatives"),
        ("[sets]\nkeys = ['**/*.{pem,key}']", "braces list no alternatives"),
        ("[autorun]\nbot = ['**/*.{a,b}']", "braces list no alternatives"),
        ("[zones.hr]\npaths = ['/{hr,pay}']", "braces list no alternatives"),
    ] {
        let text = format!("version = 1\n[roles.agent]\nttl = '1h'\n{rule}");
        let error = Policy::from_toml(&text).unwrap_err();
        assert!(
            error.message().contains(words) && error.line() == Some(text.lines().count()),
            "{error}"
        );
    }
    for tools in [
        "[zones.hr]\ntools = ['{hr,pay}']",
        "monitor.sequence = { steps = ['{hr,pay}', 'post'] }",
        "phases = ['a', 'b']\ntransitions = [{ from = 'a', to = 'b', on = '{hr,pay}' }]",
    ] {
        let error = Policy::from_toml(&format!("version = 1\n[roles.agent]\nttl = '1h'\n{tools}"));
        assert!(error.unwrap_err().message().contains("braces list no alternatives"), "{tools}");
    }
    let sound = "deny.run = ['go test ./...', \"awk '{a,b}' {} a,b {}\", \"git diff 'main...'\", \"echo '…'\"]";
    let session = crate::support::session(&format!("{sound}\nallow.run = ['...']"));
    crate::support::expect(&session, "shell", &[("echo …", crate::support::DENIED)]);
}

#[test]
fn a_rule_or_a_declaration_that_could_never_hold_is_refused() {
    for (line, words) in [
        ("deny.tool = [{ pattern = '*', after = 'deplyo' }]", "unknown tool `deplyo`"),
        ("phases = ['a']\ndeny.tool = [{ pattern = '*', phase = 'b' }]", "unknown phase `b`"),
        ("deny.read = ['/w/*/../a']", "`..` after a wildcard"),
        ("deny.net = ['a*.example.com']", "whole first label"),
        ("deny.spend = ['> 5 USD,']", "not a word"),
        ("deny.run = [\"git 'abc' {push,reset}\"]", "braces list no alternatives"),
        ("monitor.burst = { count = 0, within = '1s' }", "monitor"),
        ("[tools.t]\nrun = { template = ['{program}', 'a'] }", "starts with a program"),
        ("[tools.t]\nread = { template = ['cat', '{file}'] }", "is for `run`"),
        ("[tools.t]\nnet = { arg = 'url', recursive = true }", "only a path"),
    ] {
        let policy = Policy::from_toml(&format!("{HEAD}{ROLE}{line}"));
        let error = match policy {
            Ok(policy) => builder(policy).build().map(drop).expect_err(line).to_string(),
            Err(error) => error.to_string(),
        };
        assert!(error.contains(words), "{line}: {error}");
    }
    let quoted = format!("{HEAD}{ROLE}deny.run = [\"awk '{{a,b}}' ...\"]");
    assert!(Policy::from_toml(&quoted).is_ok());
}
