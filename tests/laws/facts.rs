//! The facts about one resource, derived as `docs/token-format.md` says and with none of the
//! library's code.

use biscuit_auth::builder::{Fact, Term, fact, int, string};
use percent_encoding::percent_decode_str;
use unicode_normalization::UnicodeNormalization;
use url::{Host, Url};

use crate::resources::Kind;

pub fn text(name: &str, value: &str) -> Fact {
    fact(name, &[string(value)])
}

pub fn of(kind: Kind, resource: &str, unit: &str) -> Vec<Fact> {
    match kind {
        Kind::Path => path(resource),
        Kind::Url => url(&Url::parse(resource).unwrap()),
        Kind::Recipient => recipient(resource),
        Kind::Amount => {
            let (whole, fraction) = resource.split_once('.').unwrap_or((resource, ""));
            let scaled = format!("{whole}{fraction:0<8}").parse().unwrap();
            vec![fact("amount", &[int(scaled)]), text("unit", unit)]
        }
        Kind::Command => command(&resource.split(' ').collect::<Vec<_>>()),
        Kind::Name => vec![text("name", resource), text("folded_name", fold(resource).trim())],
    }
}

/// No generated resource holds a code point that folding drops.
fn fold(text: &str) -> String {
    text.nfd().collect::<String>().to_lowercase().to_uppercase().to_lowercase().nfd().collect()
}

fn path(path: &str) -> Vec<Fact> {
    let trimmed = path.trim_end_matches([' ', '"', '\'']);
    let folded = |path| text("folded_path", &format!("{}/", fold(path)));
    vec![text("path", &format!("{path}/")), folded(path), folded(trimmed)]
}

fn url(url: &Url) -> Vec<Fact> {
    let is_public = match url.host().unwrap() {
        Host::Domain(name) => name.contains('.') && !name.ends_with(".internal"),
        Host::Ipv4(address) => !address.is_private(),
        Host::Ipv6(_) => unreachable!("none is generated"),
    };
    let mut facts = vec![
        text("scheme", url.scheme()),
        text("host", url.host_str().unwrap()),
        text("port", &url.port().map_or("default".to_owned(), |port| port.to_string())),
        text("network", if is_public { "public" } else { "private" }),
    ];

    let path = url.path().strip_suffix('/').unwrap_or(url.path());
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let decoded = decode(&decode(path));
    let segments: Vec<_> =
        decoded.split(['/', '\\']).map(|segment| segment.split(';').next().unwrap()).collect();
    if segments.len() == path.split('/').count() && !segments.contains(&"..") {
        facts.push(text("url_path", &format!("{path}/")));
    }
    let kept: Vec<_> = segments.into_iter().filter(|part| !matches!(*part, "" | ".")).collect();
    let mut applied = Vec::new();
    for segment in &kept {
        match *segment {
            ".." => drop(applied.pop()),
            segment => applied.push(segment),
        }
    }
    for segments in [kept, applied] {
        let joined: String = segments.iter().map(|segment| format!("{segment}/")).collect();
        facts.push(text("folded_url_path", &fold(&format!("/{joined}"))));
    }
    facts
}

fn recipient(recipient: &str) -> Vec<Fact> {
    let folded = fold(recipient);
    let base = match folded.split_once('@') {
        Some((mailbox, domain)) => format!("{}@{domain}", mailbox.split('+').next().unwrap()),
        None => folded.strip_prefix('#').unwrap_or(&folded).to_owned(),
    };
    vec![
        text("recipient", recipient),
        text("folded_recipient", &folded),
        text("folded_recipient", &base),
    ]
}

fn command(words: &[&str]) -> Vec<Fact> {
    let program = fold(words[0].rsplit(['/', '\\']).next().unwrap());
    let mut facts = vec![
        fact("command", &[Term::Array(words.iter().map(|word| string(word)).collect())]),
        text("program", program.strip_suffix(".exe").unwrap_or(&program)),
    ];
    let is_option = |word: &str| word.starts_with('-') && word != "-";
    let mut certain = 0;
    for pair in words.windows(2) {
        let (before, word) = (pair[0], pair[1]);
        facts.push(text("word", word));
        if !is_option(word) {
            facts.extend((certain == 0).then(|| text("subcommand", word)));
            let could_be_value = is_option(before) && !before.contains('=');
            certain += i64::from(!could_be_value && !word.starts_with('+'));
        } else if let Some((name, value)) = word.split_once('=') {
            facts.extend([text("word", name), text("word", value)]);
        } else if word[1..].starts_with(char::is_alphanumeric) {
            facts.extend(word[1..].chars().map(|letter| text("word", &format!("-{letter}"))));
        }
    }
    facts.push(fact("operands", &[int(certain)]));
    facts
}
