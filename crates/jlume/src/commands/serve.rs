//! `jlume serve`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use jlume_server::config::Config;
use jlume_server::{Error, Server};

use crate::interrupt::Interrupt;
use crate::{Usage, say};

#[derive(clap::Args)]
pub struct Args {
    /// The address and port; beyond loopback it needs TLS [default: 127.0.0.1:7433]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
    /// The file with the token that requests must bear; made if it is missing [default: `token` in the data folder]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// The folder for history and recordings [default: ~/.local/state/jlume]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// A TOML file with these settings, limits, retention, triggers and receivers; flags win over it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Only processes whose main class, jar or image name matches this, with * and ? as wildcards; may repeat
    #[arg(long, value_name = "PATTERN")]
    allow: Vec<String>,
    /// The certificate chain for TLS, in PEM
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// Its private key, in PEM
    #[arg(long, value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// Listen beyond loopback without TLS, because a proxy ends it
    #[arg(long)]
    behind_proxy: bool,
    /// Sample only on demand, and keep no history
    #[arg(long)]
    no_continuous: bool,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.replacen("localhost:", "127.0.0.1:", 1).parse().map_err(|_| "write an address such as 127.0.0.1:7433")
}

impl Args {
    fn config(self) -> Result<Config, Error> {
        let mut config = self.config.as_deref().map(Config::read).transpose()?.unwrap_or_default();
        config.listen = self.listen.unwrap_or(config.listen);
        config.token_file = self.token_file.or(config.token_file);
        config.data_dir = self.data_dir.or(config.data_dir);
        config.tls_cert = self.tls_cert.or(config.tls_cert);
        config.tls_key = self.tls_key.or(config.tls_key);
        config.behind_proxy |= self.behind_proxy;
        config.continuous.enabled &= !self.no_continuous;
        if !self.allow.is_empty() {
            config.allow = self.allow;
        }
        Ok(config)
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let interrupt = Interrupt::catch()?;
    let server = args.config().and_then(|config| Server::start(config, say)).map_err(|error| match error {
        Error::Config(reason) => Usage(reason).into(),
        error => anyhow::Error::from(error),
    })?;
    say(&format!("Listening on {}", server.url()));
    while interrupt.signal().is_none() {
        std::thread::sleep(Duration::from_millis(200));
    }
    server.stop();
    Ok(ExitCode::SUCCESS)
}
