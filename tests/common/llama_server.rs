//! A real `llama-server` on a free loopback port.

use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub struct LlamaServer {
    pub child: Child,
    pub port: u16,
}

impl LlamaServer {
    pub fn start(model: &Path, options: &[&str]) -> Self {
        let port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        Self::start_at(port, model, options)
    }

    pub fn start_at(port: u16, model: &Path, options: &[&str]) -> Self {
        let program =
            std::env::var_os("TALEWRIGHT_TEST_LLAMA_SERVER").unwrap_or("llama-server".into());
        let child = Command::new(program)
            .args([
                "--host",
                "127.0.0.1",
                "--port",
                &port.to_string(),
                "--threads",
                "1",
                "--ctx-size",
                "16384",
                "--no-jinja",
                "--model",
            ])
            .arg(model)
            .args(options)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("put llama-server on the PATH, as scripts/test does");
        let (mut server, start) = (Self { child, port }, Instant::now());
        // It has no other way to say that it is ready.
        while ureq::get(&format!("http://127.0.0.1:{port}/health"))
            .call()
            .is_err()
        {
            assert!(
                server.child.try_wait().unwrap().is_none() && start.elapsed() < super::PATIENCE,
                "llama-server didn't start"
            );
            std::thread::sleep(Duration::from_millis(20));
        }
        server
    }

    pub fn setting(&self) -> String {
        format!("planner.url=http://127.0.0.1:{}", self.port)
    }
}

impl Drop for LlamaServer {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
