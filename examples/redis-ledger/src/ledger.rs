//! A shared ledger in Redis. This file and `apply.lua` are all that another host needs to copy.

use std::error::Error;
use std::time::{Duration, SystemTime};

use capguard::{Call, Charge, Decision, Prepared, Timestamp};
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, RedisResult};
use tokio::sync::Mutex;

const APPLY: &str = include_str!("apply.lua");

/// Any number of tasks may check calls through one of these at once.
pub struct RedisLedger {
    client: Client,
    name: String,
    timeout: Duration,
    connection: Mutex<Option<MultiplexedConnection>>,
}

impl RedisLedger {
    /// Connects on first use, and again after a failure. `timeout` bounds each check's wait.
    pub fn new(url: &str, name: &str, timeout: Duration) -> RedisResult<Self> {
        let client = Client::open(url)?;
        Ok(Self { client, name: name.to_owned(), timeout, connection: Mutex::default() })
    }

    /// Judges a call, and gives a permit only once Redis has taken its charges.
    pub async fn check<'a>(&self, call: Call<'a>) -> Decision<'a> {
        let pending = match call.prepare(SystemTime::now()) {
            Prepared::Decided(decision) => return decision,
            Prepared::Pending(pending) => pending,
        };
        match self.apply_in_time(pending.charges()).await {
            Ok(None) => pending.charged(SystemTime::now()),
            Ok(Some(index)) => pending.refused(index, SystemTime::now()),
            // No retry: the script may have run, and would charge twice.
            Err(error) => {
                eprintln!("redis-ledger: {error}");
                // A task that holds the lock is making a new connection already.
                drop(self.connection.try_lock().map(|mut connection| connection.take()));
                pending.unavailable(SystemTime::now())
            }
        }
    }

    async fn apply_in_time(
        &self,
        charges: &[Charge],
    ) -> Result<Option<usize>, Box<dyn Error + Send + Sync>> {
        Ok(tokio::time::timeout(self.timeout, self.apply(charges)).await??)
    }

    /// The index of a charge that would pass its limit, in which case none was applied.
    async fn apply(&self, charges: &[Charge]) -> RedisResult<Option<usize>> {
        let now = Timestamp::from(SystemTime::now());
        let mut script = redis::cmd("EVAL");
        script.arg(APPLY).arg(charges.len());
        for charge in charges {
            script.arg(format!("capguard:{}:{}", self.name, charge.key()));
        }
        for (index, charge) in charges.iter().enumerate() {
            let Some(room) = charge.limit().checked_sub(charge.amount()) else {
                return Ok(Some(index));
            };
            let window = charge.window().map(|window| window.as_millis());
            // A span rather than an instant, so that Redis's clock need not agree with ours.
            let left = charge.keep_until().unix_millis().saturating_sub(now.unix_millis());
            let ttl = window.unwrap_or(u128::MAX).min(left.into()).max(1);
            script.arg(charge.amount()).arg(room).arg(window.unwrap_or(0)).arg(ttl);
        }
        let over: usize = script.query_async(&mut self.connection().await?).await?;
        Ok(over.checked_sub(1))
    }

    async fn connection(&self) -> RedisResult<MultiplexedConnection> {
        let mut cached = self.connection.lock().await;
        if let Some(connection) = cached.as_ref() {
            return Ok(connection.clone());
        }
        // The one time-out covers connecting and the script together.
        let config =
            AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let connection = self.client.get_multiplexed_async_connection_with_config(&config).await?;
        Ok(cached.insert(connection).clone())
    }
}
