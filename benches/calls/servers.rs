//! Servers on a free loopback port, each with a client that loads it for about a second.

use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::Duration;
use testkit::{Desk, succeed};

/// Its package is unpacked in the desk's folder. In the commands, `PORT` stands for the port.
pub struct Server {
    pub name: &'static str,
    command: &'static str,
    client: &'static str,
    /// What precedes the requests per second in the client's output.
    rate: &'static str,
}

pub const MEMCACHED: Server = Server {
    name: "memcached",
    command: "usr/bin/memcached -u nobody -t 1 -l 127.0.0.1 -p PORT",
    client: "memcaslap -s 127.0.0.1:PORT -T 1 -c 16 -x 150000",
    rate: "TPS:",
};
pub const NGINX: Server = Server {
    name: "nginx",
    command: "usr/sbin/nginx -p . -e stderr -c nginx.conf",
    client: "wrk -t 1 -c 16 -d 1s http://127.0.0.1:PORT/nginx.conf",
    rate: "Requests/sec:",
};
pub const REDIS: Server = Server {
    name: "Redis",
    command: "usr/bin/redis-server --bind 127.0.0.1 --port PORT",
    client: "redis-benchmark -h 127.0.0.1 -p PORT -n 50000 -r 10000 -t set,get,lpush",
    rate: "throughput summary:",
};

impl Server {
    /// Runs it under `tool`, loads it, stops it, and returns its requests per second.
    pub fn load(&self, desk: &Desk, tool: &[&str]) -> f64 {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let configuration = format!(
            "daemon off; pid nginx.pid; events {{}} http {{ access_log off; server {{ listen {address}; root .; }} }}"
        );
        std::fs::write(desk.folder.path().join("nginx.conf"), configuration).unwrap();
        let words = |line: &str| {
            line.replace("PORT", &address.port().to_string()).split(' ').map(String::from).collect::<Vec<_>>()
        };
        let mut server = Command::new("timeout");
        server.args(["--foreground", "30"]).args(tool).args(words(self.command)).current_dir(desk.folder.path());
        let mut server = server.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let is_up =
            (0..500).any(|_| (std::thread::sleep(Duration::from_millis(20)), TcpStream::connect(address).is_ok()).1);
        assert!(is_up, "{} did not start", self.name);
        let client = words(self.client);
        let said = String::from_utf8(succeed(Command::new(&client[0]).args(&client[1..])).stdout).unwrap();
        succeed(Command::new("sh").args(["-c", &format!("kill {}", server.id())]));
        server.wait().unwrap();
        said.rsplit(self.rate).next().and_then(|rest| rest.split_whitespace().next()?.parse().ok()).expect(&said)
    }
}
