//! The guarded server: a child process, to which the gateway is a client with no capabilities.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientConfig, ClientRequest, Implementation,
    ListToolsRequest, PaginatedRequestParams, ProgressNotificationParam, ProgressToken,
    ProtocolVersion, ServerResult, SubscriptionFilter,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext,
    PeerRequestOptions, RequestContext, RunningService, RunningServiceCancellationToken,
};
use rmcp::{ClientHandler, Peer, RoleClient, RoleServer, ServiceError};
use serde_json::{Value, json};
use tokio::process::{Child, Command};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::wire::Wire;

/// `npx` and `uvx` may have to download the server first.
const START_TIMEOUT: Duration = Duration::from_secs(120);
const LIST_TIMEOUT: Duration = Duration::from_secs(60);
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_PAGES: usize = 1000;

pub struct Upstream {
    peer: Peer<RoleClient>,
    inbox: Arc<Inbox>,
}

/// Takes the server's notifications.
#[derive(Default)]
struct Inbox {
    changes: watch::Sender<()>,
    /// For each call under way, the client that wants its progress, and that client's token.
    progress: Mutex<HashMap<ProgressToken, (Peer<RoleServer>, ProgressToken)>>,
}

pub struct Process {
    child: Child,
    connection: JoinHandle<()>,
    hang_up: RunningServiceCancellationToken,
}

pub async fn start(command: &[OsString], cwd: &Path) -> Result<(Upstream, Process)> {
    ensure!(cwd.is_dir(), "{} is not a folder", cwd.display());
    let inbox = Arc::new(Inbox::default());
    // Older servers can fail on a request that they do not know, so the older handshake goes first.
    let (service, child) =
        match connect(command, cwd, &inbox, ClientLifecycleMode::Initialize).await {
            Err(error)
                if matches!(error.downcast_ref(), Some(ClientInitializeError::JsonRpcError(_))) =>
            {
                let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
                let mode = ClientLifecycleMode::Discover { preferred_versions };
                let (service, child) = connect(command, cwd, &inbox, mode).await.context(error)?;
                subscribe(service.peer(), &inbox).await?;
                (service, child)
            }
            connected => connected?,
        };
    let (peer, hang_up) = (service.peer().clone(), service.cancellation_token());
    let connection = tokio::spawn(async move { drop(service.waiting().await) });
    Ok((Upstream { peer, inbox }, Process { child, connection, hang_up }))
}

async fn connect(
    command: &[OsString],
    cwd: &Path,
    inbox: &Arc<Inbox>,
    mode: ClientLifecycleMode,
) -> Result<(RunningService<RoleClient, Arc<Inbox>>, Child)> {
    let (program, args) = command.split_first().context("no server is named")?;
    let mut child = Command::new(program)
        .args(args)
        .current_dir(cwd)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .with_context(|| format!("cannot run {}", program.display()))?;
    let pipes = child.stdout.take().zip(child.stdin.take()).context("the server has no pipes")?;
    let wire = Wire::new(pipes.0, pipes.1);
    let connected = timeout(START_TIMEOUT, Arc::clone(inbox).serve_with_lifecycle(wire, mode));
    match connected.await.context("the server did not answer the handshake")? {
        Ok(service) => Ok((service, child)),
        Err(error) => {
            let ending = end(&mut child).await;
            Err(error).context(format!("the server did not start ({ending})"))
        }
    }
}

/// From protocol 2026-07-28, a server announces changes only to those who ask.
async fn subscribe(peer: &Peer<RoleClient>, inbox: &Arc<Inbox>) -> Result<()> {
    let announces =
        peer.peer_info().and_then(|info| info.capabilities.tools.as_ref()?.list_changed);
    if announces != Some(true) {
        return Ok(());
    }
    let mut filter = SubscriptionFilter::new();
    filter.tools_list_changed = Some(true);
    let mut subscription = timeout(LIST_TIMEOUT, peer.listen(filter))
        .await
        .map_err(anyhow::Error::from)
        .and_then(|subscribed| Ok(subscribed?))
        .context("cannot follow the server's tool list")?;
    let inbox = Arc::clone(inbox);
    tokio::spawn(async move {
        while let Ok(Some(_)) = subscription.next().await {
            inbox.changes.send_replace(());
        }
        // It may have ended because notices were lost.
        inbox.changes.send_replace(());
    });
    Ok(())
}

impl Upstream {
    /// Marks each time that the server says its tools have changed.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.inbox.changes.subscribe()
    }

    /// Every page of `tools/list`, as one result. It bypasses rmcp's cache, which could hide a change.
    pub async fn tools(&self) -> Result<Value> {
        let (mut tools, mut cursor) = (Vec::new(), None);
        for _ in 0..MAX_PAGES {
            let mut params = PaginatedRequestParams::default();
            params.cursor = cursor;
            let request = ClientRequest::ListToolsRequest(ListToolsRequest::with_param(params));
            let reply = timeout(LIST_TIMEOUT, self.peer.send_request(request)).await??;
            let ServerResult::ListToolsResult(page) = reply else {
                bail!("the reply is not a tool list")
            };
            tools.extend(page.tools);
            cursor = page.next_cursor;
            if cursor.is_none() {
                return Ok(json!({"tools": tools}));
            }
        }
        bail!("it has more than {MAX_PAGES} pages")
    }

    /// Runs a tool for `client`, passing on its progress and the client's cancellation. Any failure
    /// comes back as a tool error.
    pub async fn call(
        &self,
        tool: &str,
        args: &Value,
        client: &RequestContext<RoleServer>,
    ) -> Value {
        let mut params = CallToolRequestParams::new(tool.to_owned());
        params.arguments = args.as_object().cloned();
        self.request(params, client).await.unwrap_or_else(|error| {
            tool_error(&match error.downcast_ref() {
                Some(ServiceError::TransportClosed | ServiceError::TransportSend(_)) => {
                    "The server stopped before it answered. The call may or may not have run."
                        .into()
                }
                Some(ServiceError::McpError(error)) => {
                    format!("The server failed: {}", error.message)
                }
                _ => format!("The call failed: {error:#}."),
            })
        })
    }

    async fn request(
        &self,
        params: CallToolRequestParams,
        client: &RequestContext<RoleServer>,
    ) -> Result<Value> {
        let request = ClientRequest::CallToolRequest(CallToolRequest::new(params));
        let mut sent =
            self.peer.send_request_with_option(request, PeerRequestOptions::no_options()).await?;
        let progress = || self.inbox.progress.lock().expect("no holder panics");
        if let Some(theirs) = client.meta.get_progress_token() {
            progress().insert(sent.progress_token.clone(), (client.peer.clone(), theirs));
        }
        let reply = client.ct.run_until_cancelled(&mut sent.rx).await;
        progress().remove(&sent.progress_token);
        let Some(reply) = reply else {
            sent.cancel(None).await?;
            bail!("the client cancelled it")
        };
        match reply.unwrap_or(Err(ServiceError::TransportClosed))? {
            ServerResult::CallToolResult(result) => Ok(serde_json::to_value(result)?),
            ServerResult::InputRequiredResult(_) => {
                Err(anyhow!("the server asked for input, which the gateway does not relay"))
            }
            _ => Err(anyhow!("the server's reply is not a tool result")),
        }
    }

    pub fn is_gone(&self) -> bool {
        self.peer.is_transport_closed()
    }
}

pub fn tool_error(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}], "isError": true})
}

impl Process {
    /// Waits until the server exits or closes its output.
    pub async fn ended(&mut self) {
        tokio::select! {
            _ = &mut self.connection => {}
            // Its last answers may still be in the pipe, which a child of its own can hold open.
            _ = self.child.wait() => drop(timeout(EXIT_TIMEOUT, &mut self.connection).await),
        }
    }

    /// Closes the server's input, and says how it ended.
    pub async fn stop(mut self) -> String {
        self.hang_up.cancel();
        end(&mut self.child).await
    }
}

async fn end(child: &mut Child) -> String {
    match timeout(EXIT_TIMEOUT, child.wait()).await {
        Ok(Ok(status)) => status.to_string(),
        _ => child.kill().await.map_or_else(|error| error.to_string(), |()| "killed".to_owned()),
    }
}

impl ClientHandler for Inbox {
    fn get_info(&self) -> ClientConfig {
        let name = Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        ClientConfig::new(Default::default(), name)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.changes.send_replace(());
    }

    /// Without the message, which the guard has not screened.
    async fn on_progress(
        &self,
        step: ProgressNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        let waiting =
            self.progress.lock().expect("no holder panics").get(&step.progress_token).cloned();
        if let Some((client, token)) = waiting {
            let mut relayed = ProgressNotificationParam::new(token, step.progress);
            relayed.total = step.total;
            let _ = client.notify_progress(relayed).await;
        }
    }
}
