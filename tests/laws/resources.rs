//! Canonical resources of each kind, and patterns that match or nearly match them.

use capguard::Action;
use serde_json::{Value, json};

use crate::support::Dice;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Path,
    Url,
    Recipient,
    Amount,
    Command,
    Name,
}

/// An action, and the tools that have it as their one declared effect.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Topic {
    pub name: &'static str,
    pub kind: Kind,
    pub tools: &'static [&'static str],
}

pub const TOPICS: [Topic; 9] = [
    Topic { name: "read", kind: Kind::Path, tools: &["read_file", "peek_file"] },
    Topic { name: "write", kind: Kind::Path, tools: &["write_file"] },
    Topic { name: "delete", kind: Kind::Path, tools: &["remove"] },
    Topic { name: "net", kind: Kind::Url, tools: &["fetch"] },
    Topic { name: "send", kind: Kind::Recipient, tools: &["mail"] },
    Topic { name: "spend", kind: Kind::Amount, tools: &["pay", "pay", "pay_eur"] },
    Topic { name: "run", kind: Kind::Command, tools: &["exec"] },
    Topic { name: "env", kind: Kind::Name, tools: &["set_env"] },
    Topic { name: "k8s.deploy", kind: Kind::Name, tools: &["deploy"] },
];

const FILES: [&str; 16] = [
    "src",
    "Src",
    "lib",
    "libs",
    "docs",
    ".env",
    "a.md",
    "aXmd",
    "b.md",
    "a+b (1)",
    "[x]|^y",
    "caf\u{e9}",
    "cafe\u{301}",
    "x*y",
    "say \"hi\"",
    "a\\d",
];
const HOSTS: [&str; 8] = [
    "docs.rs",
    "example.com",
    "api.example.com",
    "a.b.example.com",
    "notexample.com",
    "localhost",
    "wiki.internal",
    "10.0.0.7",
];
const SEGMENTS: [&str; 9] =
    ["v1", "V1", "v10", "users", "admin", "%61dmin", "a%2Fb", "..;x", "admin;x"];
const MAILBOXES: [&str; 6] = ["ann", "ann+list", "anna", "bob", "team-a", "team-b"];
const DOMAINS: [&str; 8] = [
    "example.com",
    "mail.example.com",
    "example.net",
    "mail.example.net",
    "example.org",
    "example-com.test",
    "a.test",
    "b.test",
];
const ACCOUNTS: [&str; 6] = ["#general", "general", "General", "team-a", "#team-b", "DE89"];
const AMOUNTS: [&str; 8] = ["0", "0.01", "5", "99.99999999", "100", "100.00000001", "250", "9000"];
// None is in the table of programs, so each command has just the one effect.
const PROGRAMS: [&str; 4] = ["frob", "frobctl", "/opt/bin/frob", "Frob.exe"];
const WORDS: [&str; 11] =
    ["push", "pull", "main", "-f", "-fr", "-r", "--mode=fast", "--mode", "fast", "+x", "a.txt"];
const NAME_PARTS: [&str; 8] =
    ["prod", "Prod", "stage", "eu", "a.b", "aXb", "Stra\u{df}e", "STRASSE"];

impl Topic {
    pub fn action(&self) -> Action {
        self.name.parse().unwrap()
    }
}

impl Kind {
    pub fn resource(self, dice: &mut Dice) -> String {
        match self {
            Self::Path => {
                let names = dice.several(1, 3, |dice| dice.pick(&FILES));
                format!("{}/{}", dice.pick(&["/w", "/w", "/w", "/work"]), names.join("/"))
            }
            Self::Url => format!(
                "{}://{}{}/{}",
                dice.pick(&["https", "https", "http"]),
                dice.pick(&HOSTS),
                dice.pick(&["", "", "", ":8080"]),
                dice.several(0, 3, |dice| dice.pick(&SEGMENTS)).join("/"),
            ),
            Self::Recipient if dice.percent(15) => dice.pick(&ACCOUNTS).to_owned(),
            Self::Recipient => {
                format!("{}@{}", dice.pick(&MAILBOXES), dice.pick(&DOMAINS))
            }
            Self::Amount => dice.pick(&AMOUNTS).to_owned(),
            Self::Command => {
                let words = dice.several(0, 3, |dice| dice.pick(&WORDS));
                [vec![dice.pick(&PROGRAMS)], words].concat().join(" ")
            }
            Self::Name => dice.several(1, 3, |dice| dice.pick(&NAME_PARTS)).join("-"),
        }
    }

    /// A resource that a pattern for `resource` may or may not match.
    pub fn neighbour(self, resource: &str, dice: &mut Dice) -> String {
        match (self, dice.between(0, 2)) {
            (Self::Path | Self::Name, 0) => resource.replace('s', "S").replace('d', "D"),
            (Self::Path, _) => format!("{resource}/{}", dice.pick(&FILES)),
            (Self::Url, _) => format!("{resource}/{}", dice.pick(&SEGMENTS)),
            (Self::Recipient, _) => resource.replace('@', "+x@"),
            (Self::Command, 0) => resource.replacen(' ', &format!(" {} ", dice.pick(&WORDS)), 1),
            (Self::Command, _) => format!("{resource} {}", dice.pick(&WORDS)),
            (Self::Name, _) => format!("{resource}{}", dice.pick(&[" ", "s"])),
            (Self::Amount, _) => self.resource(dice),
        }
    }

    /// A pattern made from `resource`. A `wide` one leaves more of it out.
    pub fn pattern(self, resource: &str, wide: bool, dice: &mut Dice) -> String {
        let loosen = if wide { 60 } else { 25 };
        match self {
            Self::Path => path_pattern(resource, wide, dice),
            Self::Url => url_pattern(resource, wide, dice),
            Self::Recipient => match resource.split_once('@') {
                Some((mailbox, domain)) if dice.percent(loosen - 10) => dice.pick(&[
                    format!("*@{domain}"),
                    format!("{mailbox}@*"),
                    format!("{}*@{domain}", &mailbox[..2]),
                    format!("{}*", &mailbox[..2]),
                    "*@*.example.com".to_owned(),
                ]),
                Some(_) => resource.to_owned(),
                None => starred(resource, loosen, dice),
            },
            Self::Amount => {
                let signs = if wide {
                    ["<=", "<=", "<=", "<", ">="]
                } else {
                    ["==", "==", "==", "==", ">"]
                };
                format!("{} {resource} {}", dice.pick(&signs), dice.pick(&["USD", "USD", "EUR"]))
            }
            Self::Command if dice.percent(loosen) => {
                let words: Vec<_> = resource.split(' ').collect();
                let least = if wide { 0 } else { words.len().min(2) };
                format!("{} ...", words[..dice.between(least, words.len())].join(" "))
            }
            Self::Command => resource.to_owned(),
            Self::Name => starred(resource, loosen, dice),
        }
    }

    pub fn everything(self) -> &'static str {
        match self {
            Self::Path => "/",
            Self::Command => "...",
            _ => "*",
        }
    }

    /// The argument that makes a tool act on all of `resources`.
    pub fn argument(self, resources: &[String]) -> Value {
        match (self, resources) {
            (Self::Command, [command]) => json!(command.split(' ').collect::<Vec<_>>()),
            (_, [resource]) => json!(resource),
            _ => json!(resources),
        }
    }
}

fn path_pattern(path: &str, wide: bool, dice: &mut Dice) -> String {
    let names: Vec<_> = path.split('/').skip(1).collect();
    let kept = if wide { dice.between(1, names.len()) } else { names.len() };
    let mut parts: Vec<_> = names[..kept].iter().map(|name| starred(name, 20, dice)).collect();
    if kept > 1 && dice.percent(25) {
        let from = dice.between(0, kept - 1);
        parts.splice(from..dice.between(from, kept - 1), ["**".to_owned()]);
    }
    format!("{}{}", if parts[0] == "**" { "" } else { "/" }, parts.join("/"))
}

fn url_pattern(url: &str, wide: bool, dice: &mut Dice) -> String {
    let (scheme, rest) = url.split_once("://").unwrap();
    let (authority, path) = rest.split_once('/').unwrap();
    let authority = match authority.split_once('.') {
        _ if wide && dice.percent(15) => "*".to_owned(),
        Some((_, parent)) if parent.contains("example") && dice.percent(40) => {
            format!("*.{parent}")
        }
        _ => authority.to_owned(),
    };
    let plain = path.split('/').take_while(|part| !part.contains(['%', ';']) && !part.is_empty());
    let plain: Vec<_> = plain.take(if wide { dice.between(0, 2) } else { 3 }).collect();
    let path: String = plain.iter().map(|part| format!("/{}", starred(part, 20, dice))).collect();
    let scheme = if dice.percent(30) { format!("{scheme}://") } else { String::new() };
    format!("{scheme}{authority}{path}")
}

/// `name` as a pattern, by `chance` with a wildcard in place of a run of its characters.
fn starred(name: &str, chance: usize, dice: &mut Dice) -> String {
    let escape = |c: char| if c == '*' { "$*".to_owned() } else { c.to_string() };
    let mut parts: Vec<_> = name.chars().map(escape).collect();
    if dice.percent(chance) {
        let (start, end) = (dice.between(0, parts.len()), dice.between(0, parts.len()));
        let hidden = [0..end, start..parts.len(), start.min(end)..start.max(end)];
        parts.splice(dice.pick(&hidden), ["*".to_owned()]);
    }
    parts.concat()
}
