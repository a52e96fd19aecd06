//! Guards, keys and calls that are the same in every run.

use std::cell::RefCell;
use std::io;
use std::path::PathBuf;
use std::sync::LazyLock;

use capguard::{Guard, GuardBuilder, Platform, Policy, SecretKey, Seed, Session, Timestamp};

pub const PLATFORMS: [Platform; 3] = [Platform::Linux, Platform::MacOs, Platform::Windows];
pub const POLICY_TEXT: &str = include_str!("../policy.toml");
pub static POLICY: LazyLock<Policy> = LazyLock::new(|| Policy::from_toml(POLICY_TEXT).unwrap());
pub static ROOT: LazyLock<SecretKey> = LazyLock::new(|| SecretKey::generate(&seed("root")));
pub static HOLDER: LazyLock<SecretKey> = LazyLock::new(|| SecretKey::generate(&seed("holder")));

/// Calls of every kind, on both sides of the policy's rules.
pub const CALLS: [(&str, &str); 16] = [
    ("read", r#"{"path": "/w/src/main.rs"}"#),
    ("read", r#"{"path": "/w/.env"}"#),
    ("read", r#"{"path": "/etc/passwd"}"#),
    ("list", r#"{"path": "/w"}"#),
    ("write", r#"{"path": "/w/src/Makefile", "body": "all:"}"#),
    ("remove", r#"{"path": "/w/src/old"}"#),
    ("send", r#"{"to": "ann@example.org"}"#),
    ("pay", r#"{"amount": 12.5}"#),
    ("pay", r#"{"amount": 101}"#),
    ("deploy", r#"{"name": "staging-1"}"#),
    ("shell", r#"{"command": "git status && cargo test -q"}"#),
    ("shell", r#"{"command": "git push --force"}"#),
    ("fetch", r#"{"url": "https://docs.rs/serde"}"#),
    ("fetch", r#"{"url": "http://localhost:3000"}"#),
    ("read", r#"{"path": "/w/payroll/may"}"#),
    ("send", r#"{"to": "team@example.com", "body": "see www.example.net"}"#),
];

pub fn now() -> Timestamp {
    Timestamp::from_unix_secs(1_800_000_000)
}

pub fn seed(name: &str) -> Seed {
    Seed::from_bytes(blake3::hash(name.as_bytes()).into())
}

pub fn workspace(platform: Platform) -> &'static str {
    if platform == Platform::Windows { "C:/w" } else { "/w" }
}

pub fn builder(policy: &Policy, platform: Platform) -> GuardBuilder {
    Guard::builder(policy.clone(), seed("guard"))
        .issuer(ROOT.clone())
        .ledger("fuzz")
        .platform(platform)
        .home(&format!("{}/home", workspace(platform)))
        .links(read_link)
}

/// A guard that serves many inputs, as building one is slow. It is replaced now and then, as its
/// clock stands still and so no session's state ever expires.
pub fn guard(platform: Platform) -> Guard {
    thread_local! {
        static SPARE: RefCell<[Vec<Guard>; 3]> = RefCell::default();
    }
    SPARE.with_borrow_mut(|spare| {
        let clones = &mut spare[PLATFORMS.iter().position(|known| *known == platform).unwrap()];
        if clones.is_empty() {
            clones.resize(1024, builder(&POLICY, platform).build().unwrap());
        }
        clones.pop().unwrap()
    })
}

pub fn start(guard: &Guard, role: &str, platform: Platform) -> Session {
    let folder = workspace(platform);
    guard.start(role).var("workspace", folder).cwd(folder).at(now()).unwrap()
}

/// A session of the stateless role, for each of [`PLATFORMS`].
pub fn plain_sessions() -> &'static [Session; 3] {
    static SESSIONS: LazyLock<[Session; 3]> =
        LazyLock::new(|| PLATFORMS.map(|platform| start(&guard(platform), "plain", platform)));
    &SESSIONS
}

/// An imagined disk, with a link that stays inside the workspace, one that leaves and a loop.
fn read_link(path: &str) -> io::Result<PathBuf> {
    match path.replace('\\', "/").to_lowercase().trim_start_matches("c:") {
        "/w/in" => Ok("src".into()),
        "/w/src/out" => Ok("../../etc".into()),
        "/w/loop" => Ok("loop".into()),
        _ => Err(io::ErrorKind::NotFound.into()),
    }
}
