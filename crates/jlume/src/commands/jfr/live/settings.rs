//! The flags that say what to record.

use std::path::Path;

use anyhow::Result;
use jlume_control::recorder::{Base, Settings};

use crate::jfr_settings::ChangeArgs;

#[derive(clap::Args)]
pub struct SettingsArgs {
    /// The settings to start from: default, profile, none, or a .jfc file on this side
    #[arg(long, default_value = "default", value_name = "NAME|FILE")]
    settings: String,
    #[command(flatten)]
    changes: ChangeArgs,
}

impl SettingsArgs {
    pub fn base(&self) -> Result<Base> {
        let path = Path::new(&self.settings);
        Ok(match self.settings.as_str() {
            "none" => Base::Empty,
            name @ ("default" | "profile") => Base::Named(name.to_owned()),
            name @ ("default.jfc" | "profile.jfc") if !path.exists() => Base::Named(name.replace(".jfc", "")),
            _ => Base::Jfc(super::read_text(path)?.trim_start().to_owned()),
        })
    }

    pub fn changes(&self) -> Settings {
        self.changes.settings()
    }
}
