//! The gateway's binary, between an rmcp client and real or mock servers. Run `install-servers` first.
#![cfg(unix)]

mod asking;
mod harness;
mod real_servers;
mod state;
mod upstream;
mod wire;
