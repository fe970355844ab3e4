//! The JVM that a command drives: a process here, or a JMX agent anywhere.

use std::path::PathBuf;

use anyhow::{Context, Result};
use jlume_capture::discovery;
use jlume_control::jmx::{Address, Login, Tls};
use jlume_control::recorder::{Local, Recorder, Remote};
use jlume_linux::host;

use crate::Usage;

#[derive(clap::Args)]
pub struct TargetArgs {
    /// A process id, part of a main class, jar or image name, jmx://[USER@]HOST:PORT, or a JMX service URL
    target: String,
    /// The JMX user, where the address names none
    #[arg(long, help_heading = "JMX")]
    user: Option<String>,
    /// A file whose first line is the user's password [default: the variable JLUME_JMX_PASSWORD]
    #[arg(long, value_name = "FILE", help_heading = "JMX")]
    password_file: Option<PathBuf>,
    /// Refuse an agent that does not use TLS, as the options below do too
    #[arg(long, help_heading = "JMX")]
    tls: bool,
    /// Trust these PEM certificates, of an authority or of the agent itself [default: the system's authorities]
    #[arg(long, value_name = "FILE", help_heading = "JMX")]
    tls_ca: Option<PathBuf>,
    /// The name that the agent's certificate bears [default: HOST]
    #[arg(long, value_name = "NAME", help_heading = "JMX")]
    tls_name: Option<String>,
    /// A PEM client certificate
    #[arg(long, value_name = "FILE", requires = "tls_key", help_heading = "JMX")]
    tls_cert: Option<PathBuf>,
    /// Its PEM key
    #[arg(long, value_name = "FILE", requires = "tls_cert", help_heading = "JMX")]
    tls_key: Option<PathBuf>,
}

/// A connected JVM.
pub struct Target {
    pub recorder: Box<dyn Recorder>,
    /// Its main class, jar or image.
    pub service: String,
    pub host: String,
}

impl TargetArgs {
    pub fn connect(&self) -> Result<Target> {
        if !Address::is_meant_by(&self.target) {
            let process = discovery::resolve(&self.target)?;
            let local =
                Local::attach(&process).with_context(|| format!("cannot attach to process {}", process.pid()))?;
            let service = discovery::name(&process).unwrap_or_else(|| "java".to_owned());
            return Ok(Target { recorder: Box::new(local), service, host: host::name().unwrap_or_default() });
        }
        let mut remote = Remote::connect(self.login()?)?;
        let service = remote.service().unwrap_or_else(|| "java".to_owned());
        Ok(Target { service, host: remote.host(), recorder: Box::new(remote) })
    }

    fn login(&self) -> Result<Login> {
        let mut address = self.target.parse::<Address>().map_err(|error| Usage(error.to_string()))?;
        address.user = address.user.or(self.user.clone());
        let password = match &self.password_file {
            Some(path) => Some(super::read_text(path)?.lines().next().unwrap_or_default().to_owned()),
            None => std::env::var("JLUME_JMX_PASSWORD").ok(),
        };
        if address.user.is_some() && password.is_none() {
            return Err(Usage("give the user's password in JLUME_JMX_PASSWORD or with --password-file".into()).into());
        }
        let tls = Tls {
            required: self.tls || self.tls_ca.is_some() || self.tls_name.is_some() || self.tls_cert.is_some(),
            trusted: self.tls_ca.clone(),
            name: self.tls_name.clone(),
            identity: self.tls_cert.clone().zip(self.tls_key.clone()),
        };
        Ok(Login { address, password, tls })
    }
}
