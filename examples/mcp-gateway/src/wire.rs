//! rmcp's line transport, but a line that cannot be parsed ends in an error. rmcp alone drops it,
//! and whoever waits for the answer hangs.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use rmcp::ErrorData;
use rmcp::model::RequestId;
use rmcp::service::{RxJsonRpcMessage, ServiceRole, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::{AsyncRwTransport, DEFAULT_MAX_LINE_LENGTH};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

pub struct Wire<Role: ServiceRole, R: AsyncRead + Unpin, W: AsyncWrite> {
    inner: AsyncRwTransport<Role, Watched<R>, W>,
    faults: UnboundedReceiver<(Option<Head>, ErrorData)>,
}

/// Passes bytes on unchanged, and reports each line that is not JSON.
struct Watched<R> {
    source: R,
    line: Vec<u8>,
    faults: UnboundedSender<(Option<Head>, ErrorData)>,
}

/// Skipping a value checks less than reading it, so this survives a lone surrogate or deep nesting.
#[derive(Deserialize)]
struct Head {
    id: Option<RequestId>,
    method: Option<IgnoredAny>,
}

impl<Role, R, W> Wire<Role, R, W>
where
    Role: ServiceRole,
    R: AsyncRead + Send + Unpin,
    W: AsyncWrite + Send + Unpin + 'static,
{
    pub fn new(source: R, sink: W) -> Self {
        let (sender, faults) = unbounded_channel();
        let watched = Watched { source, line: Vec::new(), faults: sender };
        Self { inner: AsyncRwTransport::new(watched, sink), faults }
    }
}

impl<Role, R, W> Transport<Role> for Wire<Role, R, W>
where
    Role: ServiceRole,
    R: AsyncRead + Send + Unpin,
    W: AsyncWrite + Send + Unpin + 'static,
{
    type Error = io::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<Role>,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.inner.send(message)
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<Role>> {
        loop {
            let (head, error) = tokio::select! {
                biased;
                Some(fault) = self.faults.recv() => fault,
                message = self.inner.receive() => return message,
            };
            let id = match head {
                Some(Head { id: Some(id), method: None }) => {
                    return Some(RxJsonRpcMessage::<Role>::error(error, Some(id)));
                }
                Some(Head { id: Some(id), .. }) => Some(id),
                None if !Role::IS_CLIENT => None,
                // A notification, or a server's stray output.
                _ => continue,
            };
            // This future can be dropped at any await, and the reply must not go with it.
            tokio::spawn(self.inner.send(TxJsonRpcMessage::<Role>::error(error, id)));
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.inner.close().await
    }
}

impl<R> Watched<R> {
    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        // rmcp answers an overlong line itself.
        if line.len() <= DEFAULT_MAX_LINE_LENGTH
            && !text.is_empty()
            && let Err(cause) = serde_json::from_slice::<Value>(text)
        {
            let error = ErrorData::parse_error(format!("cannot parse the message: {cause}"), None);
            let _ = self.faults.send((serde_json::from_slice(text).ok(), error));
        }
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for Watched<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let start = buffer.filled().len();
        ready!(Pin::new(&mut self.source).poll_read(context, buffer))?;
        for piece in buffer.filled()[start..].split_inclusive(|byte| *byte == b'\n') {
            if self.line.len() <= DEFAULT_MAX_LINE_LENGTH {
                self.line.extend_from_slice(piece);
            }
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
        Poll::Ready(Ok(()))
    }
}
