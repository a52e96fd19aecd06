//! A seeded runner, dice for generators, and the guard that the laws share.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::sync::LazyLock;
use std::time::Duration;

use capguard::{
    Action, Guard, GuardBuilder, Platform, Policy, Role, SecretKey, Seed, Session, Timestamp,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestCaseResult, TestRng, TestRunner};

pub const HOUR: Duration = Duration::from_secs(3600);
pub static ROOT: LazyLock<SecretKey> =
    LazyLock::new(|| SecretKey::generate(&Seed::from_bytes([1; 32])));
pub static POLICY: LazyLock<Policy> = LazyLock::new(|| Policy::from_toml(TOOLS).unwrap());

const TOOLS: &str = r#"
version = 1
[tools]
read_file = { read = "it", data = ["note"] }
peek_file = { read = "it", data = ["note"] }
write_file = { write = "it", data = ["note"] }
remove = { delete = "it", data = ["note"] }
fetch = { net = "it", data = ["note"], returns = [] }
mail = { send = "it", data = ["note"] }
pay = { spend = { arg = "it", unit = "USD" }, data = ["note"] }
pay_eur = { spend = { arg = "it", unit = "EUR" }, data = ["note"] }
exec = { run = "it", data = ["note"] }
set_env = { env = "it", data = ["note"] }
deploy = { "k8s.deploy" = "it", data = ["note"] }
read_in = { read = { arg = "it", cwd = "folder" } }
read_tree = { read = { arg = "it", recursive = true } }
run_tests = { data = ["note"] }
"#;

pub fn now() -> Timestamp {
    Timestamp::from_unix_secs(1_800_000_000)
}

pub fn builder(policy: &Policy, seed: u8) -> GuardBuilder {
    Guard::builder(policy.clone(), Seed::from_bytes([seed; 32]))
        .issuer(ROOT.clone())
        .platform(Platform::Linux)
}

pub fn guard() -> Guard {
    builder(&POLICY, 2).build().unwrap()
}

/// A role that may call any tool, and has no other rule yet.
pub fn any_tool() -> Role {
    Role::new(HOUR).allow(Action::Tool, "*")
}

pub fn start(guard: &Guard, role: &Role) -> Session {
    guard.start(role).cwd("/w").at(now()).unwrap()
}

/// Runs `test` on the same `cases` values every time.
pub fn check<S: Strategy>(cases: u32, values: S, test: impl Fn(S::Value) -> TestCaseResult) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    };
    TestRunner::new(config).run(&values, test).unwrap_or_else(|failure| panic!("{failure}"));
}

/// For values whose parts depend on one another, as a rule does on the call that it nearly matches.
pub fn rolled<T: Debug>(roll: impl Fn(&mut Dice) -> T) -> impl Strategy<Value = T> {
    Just(()).prop_perturb(move |(), rng| roll(&mut Dice(rng)))
}

pub struct Dice(TestRng);

impl Dice {
    pub fn between(&mut self, least: usize, most: usize) -> usize {
        least + self.0.next_u32() as usize % (most - least + 1)
    }

    pub fn percent(&mut self, chance: usize) -> bool {
        self.between(1, 100) <= chance
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.between(0, items.len() - 1)].clone()
    }

    pub fn several<T>(
        &mut self,
        least: usize,
        most: usize,
        mut roll: impl FnMut(&mut Self) -> T,
    ) -> Vec<T> {
        (0..self.between(least, most)).map(|_| roll(self)).collect()
    }
}

/// Counts kinds of case, so that a law cannot hold merely because everything is denied.
#[derive(Default)]
pub struct Tally(RefCell<BTreeMap<String, usize>>);

impl Tally {
    pub fn add(&self, kind: impl Display) {
        *self.0.borrow_mut().entry(kind.to_string()).or_default() += 1;
    }

    #[track_caller]
    pub fn assert_at_least<K: Display>(&self, least: usize, kinds: impl IntoIterator<Item = K>) {
        let counts = self.0.borrow();
        println!("{counts:?}");
        for kind in kinds {
            let count = counts.get(&kind.to_string()).copied().unwrap_or_default();
            assert!(count >= least, "only {count} cases of `{kind}`");
        }
    }
}
