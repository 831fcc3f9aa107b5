//! Which models there are, and getting them onto this machine.

mod catalog;
mod convert;
mod hub;

use std::path::PathBuf;

use anyhow::{Context, Result};

pub use catalog::{CATALOG, Catalog, Model, Role};
pub use convert::to_gguf;
pub use hub::{Hub, Progress, PullError};

/// The catalog's models, and which of them are here.
pub struct Shelf {
    pub catalog: Catalog,
    pub hub: Hub,
    /// Where converted planners go. Downloads stay in the Hugging Face cache.
    pub converted: PathBuf,
}

/// What a model setting names.
pub enum Source<'a> {
    Ready(PathBuf),
    ToPull(&'a Model),
}

impl Shelf {
    /// Reads a setting as a catalog id or else a path. Needs no network.
    pub fn locate(&self, role: Role, setting: &str) -> Result<Source<'_>> {
        if let Some(model) = self.catalog.of_role(role).find(|model| model.id == setting) {
            return Ok(self
                .path(model)
                .map_or(Source::ToPull(model), Source::Ready));
        }
        let in_home = setting
            .strip_prefix("~/")
            .and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        let path = in_home.unwrap_or_else(|| setting.into());
        path.exists()
            .then_some(Source::Ready(path))
            .with_context(|| {
                let ids: Vec<_> = self
                    .catalog
                    .of_role(role)
                    .map(|model| model.id.as_str())
                    .collect();
                format!(
                    "the {role} `{setting}` is neither a path that exists nor one of {}",
                    ids.join(", ")
                )
            })
    }

    /// The file or folder to load, if the model is here.
    pub fn path(&self, model: &Model) -> Option<PathBuf> {
        if model.convert_with_tokenizer.is_some() {
            return Some(self.gguf(model)).filter(|file| file.exists());
        }
        self.hub
            .cached(model)
            .map(|folder| model.entry_point(&folder))
    }

    /// Downloads whatever is missing, converts it if need be, and gives the path to load.
    pub fn pull(&self, model: &Model, watch: &mut dyn FnMut(Progress)) -> Result<PathBuf> {
        let Some(tokenizer) = &model.convert_with_tokenizer else {
            return Ok(model.entry_point(&self.hub.pull(model, watch)?));
        };
        let gguf = self.gguf(model);
        if !gguf.exists() {
            let folder = self.hub.pull(model, watch)?;
            watch(Progress::Converting);
            to_gguf(&folder, tokenizer, &gguf)
                .with_context(|| format!("can't convert {} to GGUF", model.id))?;
        }
        Ok(gguf)
    }

    fn gguf(&self, model: &Model) -> PathBuf {
        self.converted.join(format!("{}.gguf", model.id))
    }
}

/// A real model, downloaded as a player's would be.
#[cfg(test)]
pub fn for_tests(id: &str) -> Result<PathBuf> {
    Hub::from_env()
        .pull(Catalog::parse(CATALOG)?.get(id)?, &mut |_| {})
        .map_err(Into::into)
}
