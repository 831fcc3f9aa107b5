//! Downloads from Hugging Face into the cache that its own clients share.
//!
//! The `hf-hub` crate doesn't serve: 1.0 can't resume, and 0.4 takes a file's identity from a
//! ranged GET, which mirrors answer without it, and can't look at a header before the rest.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use digest_io::IoWrapper;
use sha2::{Digest, Sha256};
use ureq::config::RedirectAuthHeaders;
use ureq::http::{Request, Response, request};
use url::Url;

use super::catalog::stays_inside;
use super::{Model, typed_path};
use crate::infer::http;

/// Holds the header of a GGUF with a 250,000-token vocabulary about three times over.
const HEADER_BYTES: u64 = 32 << 20;
/// Connections in a row that may break without bringing a byte before a download gives up.
const MOST_STALLS: u64 = 4;
const MOST_REDIRECTS: usize = 5;
/// Before asking again, unless a busy hub says how long.
const PAUSES_SECONDS: [u64; 3] = [1, 4, 15];
/// The hub counts requests in windows of five minutes.
const LONGEST_PAUSE_SECONDS: u64 = 300;

#[derive(Clone, Debug)]
pub struct Hub {
    pub endpoint: String,
    pub cache: PathBuf,
    pub token: Option<String>,
    pub proxy: Option<ureq::Proxy>,
    pub offline: bool,
    /// How long a connection may stay silent.
    pub timeout: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    Bytes {
        done: u64,
        total: u64,
    },
    /// The hub refused these optional files.
    LeftOut(Vec<String>),
    Converting,
}

#[derive(Debug, thiserror::Error)]
pub enum PullError {
    #[error("the hub refused {file} (HTTP {status})")]
    Refused { file: String, status: u16 },
    #[error("{file} has no tensor {tensor}: it was made for another version of llama.cpp")]
    Incompatible { file: String, tensor: String },
    #[error("HF_HUB_OFFLINE is set, so nothing is downloaded")]
    Offline,
    #[error("the download failed: {0}; run it again to resume")]
    Network(String),
    #[error("{0} arrived damaged, and was deleted; run it again")]
    Damaged(String),
    #[error("can't write to the Hugging Face cache")]
    Disk(#[from] io::Error),
}

type Result<T> = std::result::Result<T, PullError>;

/// A file as the hub describes it.
struct Remote<'a> {
    name: &'a str,
    url: Url,
    commit: String,
    etag: String,
    size: u64,
}

impl Hub {
    /// Follows the variables that Hugging Face documents for its own client.
    pub fn from_env() -> Self {
        let var = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let path = |name: &str| var(name).as_deref().map(typed_path);
        let caches = path("XDG_CACHE_HOME").unwrap_or_else(|| typed_path("~/.cache"));
        let home = path("HF_HOME").unwrap_or_else(|| caches.join("huggingface"));
        let is_on = |name| {
            var(name)
                .is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase()))
        };
        let token_file = path("HF_TOKEN_PATH").unwrap_or_else(|| home.join("token"));
        let token = var("HF_TOKEN").or_else(|| fs::read_to_string(token_file).ok());
        Self {
            endpoint: var("HF_ENDPOINT")
                .as_deref()
                .unwrap_or("https://huggingface.co")
                .trim_end_matches('/')
                .to_owned(),
            cache: path("HF_HUB_CACHE")
                .or_else(|| path("HUGGINGFACE_HUB_CACHE"))
                .unwrap_or_else(|| home.join("hub")),
            token: token
                .map(|token| token.trim().to_owned())
                .filter(|token| {
                    !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic())
                })
                .filter(|_| !is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")),
            // Left to itself, ureq would prefer ALL_PROXY, which is often SOCKS.
            proxy: var("https_proxy")
                .or_else(|| var("HTTPS_PROXY"))
                .and_then(|url| ureq::Proxy::new(&url).ok())
                .or_else(ureq::Proxy::try_from_env),
            offline: is_on("HF_HUB_OFFLINE"),
            timeout: Duration::from_secs(
                var("HF_HUB_DOWNLOAD_TIMEOUT")
                    .and_then(|s| s.parse().ok())
                    .unwrap_or(30),
            ),
        }
    }

    /// The model's snapshot folder, if all its required files are there.
    pub fn cached(&self, model: &Model) -> Option<PathBuf> {
        let repo = self.repo_folder(model);
        let commit = fs::read_to_string(repo.join("refs").join(&model.revision))
            .unwrap_or_else(|_| model.revision.clone());
        let folder = repo.join("snapshots").join(commit.trim());
        model
            .files
            .iter()
            .all(|file| folder.join(file).exists())
            .then_some(folder)
    }

    /// Whether the hub would serve the model.
    pub fn serves(&self, model: &Model) -> bool {
        self.describe(model, &model.revision, &model.files[0])
            .is_ok()
    }

    /// Downloads the model's missing files, and gives its snapshot folder.
    pub fn pull(&self, model: &Model, watch: &mut dyn FnMut(Progress)) -> Result<PathBuf> {
        let whole = |folder: &PathBuf| {
            self.offline
                || model
                    .optional_files
                    .iter()
                    .all(|file| folder.join(file).exists())
        };
        if let Some(folder) = self.cached(model).filter(whole) {
            return Ok(folder);
        }
        let repo = self.repo_folder(model);
        // One commit for every file, even if the branch moves meanwhile.
        let commit = self
            .describe(model, &model.revision, &model.files[0])?
            .commit;
        let folder = repo.join("snapshots").join(&commit);
        let (mut wanted, mut left_out) = (Vec::new(), Vec::new());
        // Optional files go first, so that a model never counts as here while they are still to come.
        for name in model
            .optional_files
            .iter()
            .chain(&model.files)
            .filter(|name| !folder.join(name).exists())
        {
            match self.describe(model, &commit, name) {
                Err(PullError::Refused { .. }) if model.optional_files.contains(name) => {
                    left_out.push(name.clone())
                }
                remote => wanted.push(remote?),
            }
        }
        let (mut before, total) = (0, wanted.iter().map(|remote| remote.size).sum());
        for remote in &wanted {
            let blob = repo.join("blobs").join(&remote.etag);
            self.download(model, remote, &blob, &mut |done| {
                watch(Progress::Bytes {
                    done: before + done,
                    total,
                })
            })?;
            // A relative link, so that a cache can be moved.
            let up = "../".repeat(Path::new(remote.name).components().count() + 1);
            link(
                format!("{up}blobs/{}", remote.etag).as_ref(),
                &folder.join(remote.name),
            )
            // As the hub's own client does on a disk that has no links, such as exFAT.
            .or_else(|_| fs::rename(&blob, folder.join(remote.name)))?;
            before += remote.size;
        }
        if commit != model.revision {
            let reference = repo.join("refs").join(&model.revision);
            create_parent(&reference)?;
            fs::write(reference, &commit)?;
        }
        if !left_out.is_empty() {
            watch(Progress::LeftOut(left_out));
        }
        Ok(folder)
    }

    fn repo_folder(&self, model: &Model) -> PathBuf {
        self.cache
            .join(format!("models--{}", model.repo.replace('/', "--")))
    }

    fn agent(&self, redirects: usize) -> ureq::Agent {
        http::config()
            .proxy(self.proxy.clone())
            .max_redirects(redirects as u32)
            .redirect_auth_headers(RedirectAuthHeaders::SameHost)
            .timeout_connect(Some(self.timeout))
            .timeout_per_read(Some(self.timeout))
            .accept_encoding("identity")
            .build()
            .into()
    }

    /// The token goes to the endpoint alone, and ureq drops it when a redirect leaves that host.
    fn send(
        &self,
        request: request::Builder,
        redirects: usize,
        file: &str,
    ) -> Result<Response<ureq::Body>> {
        let request = request.body(()).map_err(network)?;
        let is_ours = request
            .uri()
            .to_string()
            .starts_with(&format!("{}/", self.endpoint));
        let mut token = self.token.as_ref().filter(|_| is_ours);
        let mut pauses = PAUSES_SECONDS.into_iter();
        loop {
            let mut signed = request.clone();
            if let Some(token) = token {
                signed.headers_mut().insert(
                    "Authorization",
                    format!("Bearer {token}").parse().map_err(network)?,
                );
            }
            let response = self.agent(redirects).run(signed).map_err(network)?;
            match (response.status().as_u16(), pauses.next()) {
                // A token that has expired is refused even for a public file.
                (401, _) if token.is_some() => token = None,
                (429 | 500..=504, Some(pause)) => {
                    let asked =
                        header(&response, "Retry-After").and_then(|seconds| seconds.parse().ok());
                    std::thread::sleep(Duration::from_secs(
                        asked.unwrap_or(pause).min(LONGEST_PAUSE_SECONDS),
                    ));
                }
                (status @ (401 | 403 | 404 | 410 | 451), _) => {
                    return Err(PullError::Refused {
                        file: file.to_owned(),
                        status,
                    });
                }
                (status @ 400.., _) => return Err(network(format!("HTTP {status} for {file}"))),
                _ => return Ok(response),
            }
        }
    }

    /// The hub describes a large file in its redirect to storage, which is not followed. Those of a mirror or a renamed repo are.
    fn describe<'a>(&self, model: &Model, revision: &str, name: &'a str) -> Result<Remote<'a>> {
        if self.offline {
            return Err(PullError::Offline);
        }
        let url = format!("{}/{}/resolve/{revision}/{name}", self.endpoint, model.repo);
        let (url, file) = (
            Url::parse(&url).map_err(network)?,
            format!("{}/{name}", model.repo),
        );
        let head = |url: &Url| self.send(Request::head(url.as_str()), 0, &file);
        let (mut response, mut asked) = (head(&url)?, url.clone());
        for _ in 0..MOST_REDIRECTS {
            let next = header(&response, "Location")
                .filter(|_| header(&response, "X-Linked-Size").is_none());
            let Some(Ok(next)) = next.map(|next| asked.join(next)) else {
                break;
            };
            (response, asked) = (head(&next)?, next);
        }
        let header = |names: &[&str]| {
            let value = names.iter().find_map(|name| header(&response, name));
            let value =
                value.map(|value| value.trim_start_matches("W/").trim_matches('"').to_owned());
            value.filter(|value| stays_inside(value)).ok_or_else(|| {
                PullError::Network(format!("the hub sent no {} for {name}", names[0]))
            })
        };
        let size = header(&["X-Linked-Size", "Content-Length"])?;
        let size = size
            .parse()
            .map_err(|_| PullError::Network(format!("the hub gave {name} a size of {size}")))?;
        Ok(Remote {
            name,
            url,
            commit: header(&["X-Repo-Commit"])?,
            etag: header(&["X-Linked-Etag", "ETag"])?,
            size,
        })
    }

    fn download(
        &self,
        model: &Model,
        remote: &Remote,
        blob: &Path,
        watch: &mut dyn FnMut(u64),
    ) -> Result<()> {
        if blob.exists() {
            return Ok(());
        }
        create_parent(blob)?;
        let partial = blob.with_extension("incomplete");
        let mut file = File::options()
            .create(true)
            .read(true)
            .append(true)
            .open(&partial)?;
        file.lock()?;
        // Another process may have finished the file while this one waited for the lock.
        if blob.exists() {
            return Ok(());
        }
        if !model.needs_tensors.is_empty() {
            self.fill(remote, &mut file, HEADER_BYTES.min(remote.size), watch)?;
            if let Some(tensor) = missing_tensor(&mut file, &model.needs_tensors)? {
                fs::remove_file(&partial)?;
                return Err(PullError::Incompatible {
                    file: remote.name.to_owned(),
                    tensor,
                });
            }
        }
        self.fill(remote, &mut file, remote.size, watch)?;
        if !is_intact(&mut file, remote)? {
            fs::remove_file(&partial)?;
            return Err(PullError::Damaged(remote.name.to_owned()));
        }
        file.sync_all()?;
        Ok(fs::rename(partial, blob)?)
    }

    /// Appends to `file` until it holds the first `length` bytes, reconnecting when the line drops.
    fn fill(
        &self,
        remote: &Remote,
        file: &mut File,
        length: u64,
        watch: &mut dyn FnMut(u64),
    ) -> Result<()> {
        let mut stalls = 0;
        loop {
            let start = file.metadata()?.len();
            if start >= length {
                return Ok(());
            }
            let outcome = self.append(remote, file, start..length, watch);
            stalls = if file.metadata()?.len() > start {
                0
            } else {
                stalls + 1
            };
            match outcome {
                Ok(()) | Err(PullError::Network(_)) if stalls < MOST_STALLS => {
                    std::thread::sleep(Duration::from_secs(stalls))
                }
                outcome => {
                    return outcome.and(Err(PullError::Network("the hub sent nothing".to_owned())));
                }
            }
        }
    }

    fn append(
        &self,
        remote: &Remote,
        file: &mut File,
        range: std::ops::Range<u64>,
        watch: &mut dyn FnMut(u64),
    ) -> Result<()> {
        let request = Request::get(remote.url.as_str())
            .header("Range", format!("bytes={}-{}", range.start, range.end - 1));
        let response = self.send(request, MOST_REDIRECTS, remote.name)?;
        // A server may ignore the range, and send the file from its start.
        let mut done = if response.status() == 206 {
            range.start
        } else {
            0
        };
        file.set_len(done)?;
        let mut body = response.into_body().into_reader().take(range.end - done);
        let mut buffer = vec![0; 1 << 18];
        loop {
            watch(done);
            let count = body.read(&mut buffer).map_err(network)?;
            if count == 0 {
                return Ok(());
            }
            file.write_all(&buffer[..count])?;
            done += count as u64;
        }
    }
}

fn network(error: impl ToString) -> PullError {
    PullError::Network(error.to_string())
}

fn header<'a>(response: &'a Response<ureq::Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn missing_tensor(file: &mut File, needed: &[String]) -> io::Result<Option<String>> {
    let mut header = Vec::new();
    file.rewind()?;
    file.take(HEADER_BYTES).read_to_end(&mut header)?;
    Ok(needed
        .iter()
        .find(|name| memchr::memmem::find(&header, name.as_bytes()).is_none())
        .cloned())
}

/// A large file's tag is its SHA-256. A small one's is a git hash, and only its size is checked.
fn is_intact(file: &mut File, remote: &Remote) -> io::Result<bool> {
    let mut hash = IoWrapper(Sha256::new());
    file.rewind()?;
    let size = io::copy(file, &mut hash)?;
    Ok(size == remote.size
        && (remote.etag.len() != 64 || hex::encode(hash.0.finalize()) == remote.etag))
}

pub(super) fn link(target: &Path, pointer: &Path) -> io::Result<()> {
    create_parent(pointer)?;
    // A link whose target was deleted would block the new one.
    _ = fs::remove_file(pointer);
    std::os::unix::fs::symlink(target, pointer)
}

fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
