//! One issuer, one policy, and the stock library's way to write blocks.

use std::sync::LazyLock;
use std::time::Duration;

use biscuit_auth::{Biscuit, BlockBuilder, KeyPair, PrivateKey, UnverifiedBiscuit};
use capguard::{
    Error, Guard, GuardBuilder, Platform, Policy, RoleRef, SecretKey, Seed, Session, Terms,
    Timestamp, Token, TokenError, Verdict,
};
use serde_json::json;

pub const HOUR: Duration = Duration::from_secs(3600);
pub static POLICY: LazyLock<Policy> = LazyLock::new(|| Policy::from_toml(POLICY_TEXT).unwrap());
pub static SEED: LazyLock<Seed> = LazyLock::new(|| Seed::from_bytes([200; 32]));

pub const POLICY_TEXT: &str = r#"
version = 1
[tools]
read_file.read = "it"
write_file.write = "it"
fetch = { net = "it", returns = [] }
mail.send = "it"
pay.spend = { arg = "it", unit = "USD" }
exec.run = "it"

[roles.coder]
ttl = "1h"
flow = "off"
allow.tool = ["*"]
allow.write = ["/srv/app"]
ask.write = ["/srv/app/migrations"]
deny.write = ["**/.env"]

[roles.writer]
ttl = "10m"
allow.tool = ["write_file"]
allow.write = ["$folder"]

[roles.anything]
ttl = "1h"
flow = "off"
allow = { tool = "*", read = "/", write = "/", net = "*", send = "*", spend = "*", run = "..." }
"#;

/// So many seconds after 2027-01-15T08:00:00Z.
pub fn at(seconds: u64) -> Timestamp {
    Timestamp::from_unix_secs(1_800_000_000 + seconds)
}

pub fn key(number: u8) -> SecretKey {
    SecretKey::generate(&Seed::from_bytes([number; 32]))
}

pub fn root() -> SecretKey {
    key(1)
}

pub fn terms<'r>(role: impl Into<RoleRef<'r>>) -> Terms<'r> {
    POLICY.terms(role).platform(Platform::Linux).var("folder", "/srv/app/docs")
}

pub fn mint<'r>(role: impl Into<RoleRef<'r>>) -> Token {
    terms(role).mint(&root(), &SEED, at(0)).unwrap()
}

/// A guard that trusts the root, and cannot mint.
pub fn verifier() -> GuardBuilder {
    Guard::builder(POLICY.clone(), Seed::from_bytes([2; 32]))
        .trust(root().public())
        .platform(Platform::Linux)
}

pub fn open_with(
    guard: GuardBuilder,
    token: &Token,
    now: Timestamp,
) -> Result<Session, TokenError> {
    guard.build().unwrap().open(token).cwd("/srv/app").at(now).map_err(token_error)
}

pub fn open(token: &Token) -> Result<Session, TokenError> {
    open_with(verifier(), token, at(0))
}

pub fn token_error(error: Error) -> TokenError {
    match error {
        Error::Token(error) => error,
        other => panic!("not about a token: {other}"),
    }
}

/// Why the token does not verify. This needs no guard, and so is quick.
pub fn refusal(token: &Token) -> TokenError {
    token.inspect(&[root().public()]).expect_err("the token is refused")
}

pub fn verdict(session: &Session, tool: &str, resource: &str) -> Verdict {
    session.check(tool, json!({"it": resource}), at(0)).verdict()
}

pub fn datalog(source: &str) -> BlockBuilder {
    BlockBuilder::new().code(source).unwrap_or_else(|error| panic!("{source}: {error:?}"))
}

pub fn stock_pair(key: &SecretKey) -> KeyPair {
    KeyPair::from(&key.expose_secret().parse::<PrivateKey>().unwrap())
}

pub fn stock_append(token: &Token, block: BlockBuilder) -> Result<Token, TokenError> {
    let (biscuit, next) =
        (UnverifiedBiscuit::from(token.expose_bytes()).unwrap(), SecretKey::generate(&SEED));
    let longer = biscuit.append_with_keypair(&stock_pair(&next), block).unwrap();
    Token::from_bytes(&longer.to_vec().unwrap())
}

pub fn stock_mint(source: &str) -> Token {
    let biscuit = Biscuit::builder().merge(datalog(source)).build(&stock_pair(&root())).unwrap();
    Token::from_bytes(&biscuit.to_vec().unwrap()).unwrap()
}

pub fn stock_verify(token: &Token) -> Biscuit {
    Biscuit::from(token.expose_bytes(), stock_pair(&root()).public()).unwrap()
}

/// The fenced Datalog examples of the format's page, in order.
pub fn documented_examples() -> Vec<&'static str> {
    let fenced = include_str!("../../docs/token-format.md").split("```datalog").skip(1);
    fenced.map(|rest| rest.split("```").next().unwrap()).collect()
}
