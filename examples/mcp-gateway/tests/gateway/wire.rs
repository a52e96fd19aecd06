//! Lines that cannot be parsed, from either side.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::harness::{Scene, soon};

#[tokio::test]
async fn a_message_that_cannot_be_parsed_ends_in_an_error() {
    let scene = Scene::mock("");
    let mut command = scene.command();
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut process = command.spawn().unwrap();
    let mut input = process.stdin.take().unwrap();
    let mut output = BufReader::new(process.stdout.take().unwrap()).lines();
    let mut exchange = async |line: &str| -> Value {
        input.write_all(format!("{line}\n").as_bytes()).await.unwrap();
        serde_json::from_str(&soon(output.next_line()).await.unwrap().unwrap()).unwrap()
    };
    let client = json!({"name": "test", "version": "1"});
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    let hello = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello});
    exchange(&hello.to_string()).await;
    let echo = |text: &str| {
        let params = format!(r#"{{"name":"echo","arguments":{{"text":{text}}}}}"#);
        format!(r#"{{"jsonrpc":"2.0","method":"tools/call","params":{params},"id":7}}"#)
    };
    let ready = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;
    for (line, id) in [
        (format!("{ready}\n\n{{oops"), Value::Null),
        (echo(r#""\ud83d""#), json!(7)),
        (echo("1e999"), json!(7)),
        (echo(&("[".repeat(200) + &"]".repeat(200))), json!(7)),
    ] {
        let reply = exchange(&line).await;
        assert_eq!((&reply["id"], &reply["error"]["code"]), (&id, &json!(-32700)), "{line}");
    }
    assert_eq!(scene.calls(), [""; 0]);

    let reply = exchange(&echo(r#""HALF AN EMOJI""#)).await;
    assert!(reply.to_string().contains("cannot parse the message"), "{reply}");
    assert_eq!(exchange(&echo(r#""fine""#)).await["result"]["content"][0]["text"], "fine");
}
