//! The server that the client sees. [`Gateway::enforce`] is the path of one call.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use capguard::{Answer, Code, Decision, Reply, Request, Session, Timestamp, Verdict, mcp};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;
use tokio::sync::watch;

use crate::Options;
use crate::ask::{self, Asked};
use crate::upstream::{Upstream, tool_error};
use crate::warden::Warden;

type Client = RequestContext<RoleServer>;

/// Who answered, for the audit log.
const USER: &str = "the client's user";

pub struct Gateway {
    warden: Mutex<Warden>,
    upstream: Upstream,
    /// Changed while the warden's tool list is out of date. Calls queue on it during an import.
    stale: tokio::sync::Mutex<watch::Receiver<()>>,
    prefix: String,
    observes: bool,
    ask_timeout: Duration,
}

impl Gateway {
    pub fn new(warden: Warden, upstream: Upstream, options: &Options) -> Arc<Self> {
        let mut stale = upstream.changes();
        stale.mark_changed();
        Arc::new(Self {
            warden: Mutex::new(warden),
            upstream,
            stale: stale.into(),
            prefix: options.prefix.clone(),
            observes: options.observe,
            ask_timeout: options.ask_timeout,
        })
    }

    /// Imports the server's tools, if they may have changed.
    pub async fn catch_up(&self) -> Result<()> {
        let mut stale = self.stale.lock().await;
        ensure!(!self.upstream.is_gone(), "the server has stopped");
        if !stale.borrow_and_update().has_changed() {
            return Ok(());
        }
        let imported = self.upstream.tools().await.and_then(|tools| self.warden().import(tools));
        imported.inspect_err(|_| stale.mark_changed()).context("cannot take in the server's tools")
    }

    /// Keeps the stored session live while no calls come, so that a restart finds it.
    pub async fn keep_renewing(self: Arc<Self>) {
        let pause = (self.warden().ttl() / 4).min(Duration::from_secs(60));
        loop {
            tokio::time::sleep(pause).await;
            if let Err(error) = self.warden().session() {
                note!("cannot renew the session: {error:#}");
            }
        }
    }

    async fn enforce(
        &self,
        params: &CallToolRequestParams,
        client: &Client,
    ) -> Result<CallToolResponse> {
        let (tool, args) = self.read(params);
        let id = client.id.to_string();
        let mut decision = match ask::returned(params, &tool, &args) {
            Some((request, answer)) => self.answer(&request, answer, USER).await?,
            None => {
                self.decide(&tool, |session, now| {
                    session.call(&tool, &args).id(&id).check(now).into_owned()
                })
                .await?
            }
        };
        loop {
            decision = match decision {
                Decision::Allow(permit) => {
                    let result = self.upstream.call(&params.name, permit.args(), client).await;
                    let result =
                        if is_error(&result) { permit.fail(result) } else { permit.finish(result) };
                    return self.deliver(result);
                }
                Decision::Deny(denial) => {
                    note!("{denial}");
                    return complete(mcp::denied(&denial));
                }
                Decision::Ask(request) => match ask::ask(&request, client, self.ask_timeout).await?
                {
                    Asked::Answered(answer) => self.answer(&request, answer, USER).await?,
                    Asked::Deferred(questions) => return Ok(questions.into()),
                    Asked::Unanswered(why) => return self.give_up(&request, why).await,
                },
            };
        }
    }

    /// Runs the call as it was sent, whatever the verdict.
    async fn observe(
        &self,
        params: &CallToolRequestParams,
        client: &Client,
    ) -> Result<CallToolResponse> {
        let (tool, args) = self.read(params);
        let id = client.id.to_string();
        self.catch_up().await?;
        let (session, now) = self.warden().session()?;
        let observation = session.call(&tool, &args).id(&id).observe(now);
        self.warden().save()?;
        if observation.would() != Verdict::Allow {
            note!("{observation}");
        }
        let result = self.upstream.call(&params.name, &args, client).await;
        if is_error(&result) {
            self.deliver(observation.fail(result))
        } else {
            self.deliver(observation.finish(result))
        }
    }

    async fn list(&self) -> Result<ListToolsResult> {
        // Not every server announces its changes.
        self.stale.lock().await.mark_changed();
        self.catch_up().await?;
        let mut warden = self.warden();
        let shown = if self.observes {
            warden.served().clone()
        } else {
            mcp::narrow_tools(&warden.session()?.0, &self.prefix, warden.served())?
        };
        Ok(serde_json::from_value(shown)?)
    }

    /// The tool's name in the policy, and the arguments.
    fn read(&self, params: &CallToolRequestParams) -> (String, Value) {
        let args = params.arguments.clone().unwrap_or_default();
        (format!("{}{}", self.prefix, params.name), args.into())
    }

    /// Judges a call by the server's present tools, and stores what that charged.
    async fn decide(
        &self,
        tool: &str,
        call: impl FnOnce(&Session, Timestamp) -> Decision<'static>,
    ) -> Result<Decision<'static>> {
        self.catch_up().await?;
        let mut warden = self.warden();
        ensure!(!warden.is_unlisted(tool), "the server does not list `{tool}`");
        let (session, now) = warden.session()?;
        let decision = call(&session, now);
        warden.save().map(|()| decision)
    }

    async fn answer(
        &self,
        request: &Request,
        answer: Answer,
        by: &str,
    ) -> Result<Decision<'static>> {
        self.decide(request.tool(), |session, now| {
            session.answer(request, Reply::new(answer).by(by), now).into_owned()
        })
        .await
    }

    /// Closes a request that nobody answered, and does not tell the model that a person refused.
    async fn give_up(&self, request: &Request, why: &str) -> Result<CallToolResponse> {
        drop(self.answer(request, Answer::No, &format!("nobody: {why}")).await?);
        let reasons: Vec<_> = request.reasons().iter().map(ToString::to_string).collect();
        note!("`{}` needs approval, but {why}: {}", request.tool(), reasons.join("; "));
        let mut result = tool_error(&format!(
            "The call to `{}` was denied. It needs a person's approval, but {why}. \
             Go on without it, and tell the user.",
            request.tool()
        ));
        result["_meta"] = serde_json::json!({"capguard/code": Code::Unattended});
        complete(result)
    }

    /// The tool has run, so its result goes back even if what it changed cannot be stored yet.
    fn deliver(&self, result: Value) -> Result<CallToolResponse> {
        if let Err(error) = self.warden().save() {
            note!("{error:#}");
        }
        complete(result)
    }

    fn warden(&self) -> MutexGuard<'_, Warden> {
        self.warden.lock().expect("no holder panics")
    }
}

impl ServerHandler for Gateway {
    fn get_info(&self) -> ServerConfig {
        let tools = ServerCapabilities::builder().enable_tools().enable_tool_list_changed();
        let name = Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        ServerConfig::new(tools.build()).with_server_info(name)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Client,
    ) -> Result<ListToolsResult, ErrorData> {
        self.list().await.map_err(failure)
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        client: Client,
    ) -> Result<CallToolResponse, ErrorData> {
        if self.observes {
            self.observe(&params, &client).await.map_err(failure)
        } else {
            self.enforce(&params, &client).await.map_err(failure)
        }
    }

    async fn on_initialized(&self, client: NotificationContext<RoleServer>) {
        let mut changes = self.upstream.changes();
        tokio::spawn(async move {
            while changes.changed().await.is_ok()
                && client.peer.notify_tool_list_changed().await.is_ok()
            {}
        });
    }

    fn accepted_subscription_filter(
        &self,
        wanted: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(wanted.supported_by(&self.get_info().capabilities))
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Result<(), ErrorData> {
        let (mut changes, cancelled) =
            (self.upstream.changes(), &subscription.request_context().ct);
        while let Some(Ok(())) = cancelled.run_until_cancelled(changes.changed()).await {
            let _ = subscription.sink().notify_tool_list_changed().await;
        }
        Ok(())
    }
}

fn is_error(result: &Value) -> bool {
    result["isError"] == true
}

fn complete(result: Value) -> Result<CallToolResponse> {
    Ok(CallToolResponse::Complete(serde_json::from_value(result)?))
}

fn failure(error: anyhow::Error) -> ErrorData {
    let text = format!("{error:#}");
    note!("{text}");
    ErrorData::internal_error(capguard::screen::one_line(&text).into_owned(), None)
}
