//! `server PORT REQUESTS`: answers that many HTTP requests on loopback with a hash of each path, and ends.

use std::io;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

#[inline(never)]
fn answer(request: &str) -> String {
    let bytes = request.bytes().cycle().take(50_000);
    let hash = bytes.fold(0u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3));
    format!("HTTP/1.1 200 OK\r\nContent-Length: 17\r\n\r\n{hash:016x}\n")
}

async fn converse(mut stream: TcpStream, answered: UnboundedSender<()>) -> io::Result<()> {
    let (input, mut output) = stream.split();
    let mut lines = BufReader::new(input).lines();
    while let Some(request) = lines.next_line().await? {
        while lines.next_line().await?.is_some_and(|header| !header.is_empty()) {}
        output.write_all(answer(&request).as_bytes()).await?;
        answered.send(()).map_err(io::Error::other)?;
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let [port, requests] = [1, 2].map(|at| std::env::args().nth(at).unwrap().parse::<u16>().unwrap());
    tokio::runtime::Runtime::new()?.block_on(async {
        let listener = TcpListener::bind(("127.0.0.1", port)).await?;
        let (answered, mut answers) = unbounded_channel();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(converse(stream, answered.clone()));
            }
        });
        for _ in 0..requests {
            answers.recv().await;
        }
        Ok(())
    })
}
