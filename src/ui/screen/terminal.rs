//! Taking the terminal over, and giving it back however the program ends.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use rustix::stdio::{dup2_stderr, stderr, stdin, stdout};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};
use signal_hook::consts::{SIGABRT, SIGBUS, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::low_level;

use crate::media::Clip;

/// The alternate screen, bracketed paste, and mouse buttons and wheel (but not every movement).
const ENTER: &[u8] = b"\x1b[?1049h\x1b[2J\x1b[?2004h\x1b[?1000h\x1b[?1006h";
/// Ends any picture in mid-flight, undoes [`ENTER`], and brings back the cursor and plain text.
const LEAVE: &[u8] = b"\x1b\\\x1b[?1006l\x1b[?1000l\x1b[?2004l\x1b[0m\x1b[?1049l\x1b[?25h";

/// While it lives, the terminal is raw, and standard error goes to a log, since llama.cpp, ALSA
/// and rodio all write there. Dropping it, a panic and a fatal signal each put both back.
pub struct Takeover(Arc<Before>);

struct Before {
    modes: Termios,
    stderr: OwnedFd,
    taken: AtomicBool,
    /// Written ahead, as a signal handler may not allocate.
    crash_note: String,
}

impl Takeover {
    pub fn begin(log: &Path) -> Result<Self> {
        let before = Arc::new(Before {
            modes: tcgetattr(stdin())?,
            stderr: stderr().try_clone_to_owned()?,
            taken: true.into(),
            crash_note: format!(
                "Talewright crashed. Every finished turn is saved. {} may say why.\n",
                log.display()
            ),
        });
        let file =
            std::fs::create_dir_all(log.parent().unwrap_or(log)).and_then(|()| File::create(log));
        let file = file.with_context(|| format!("can't write {}", log.display()))?;

        let (report, on_panic) = (std::panic::take_hook(), before.clone());
        std::panic::set_hook(Box::new(move |panic| {
            if !Clip::is_decoding() {
                on_panic.restore();
                report(panic);
            }
        }));
        for signal in [SIGABRT, SIGBUS, SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
            let before = before.clone();
            let handler = move || {
                if before.restore() && matches!(signal, SIGABRT | SIGBUS) {
                    _ = rustix::io::write(stderr(), before.crash_note.as_bytes());
                }
                _ = low_level::emulate_default_handler(signal);
            };
            // SAFETY: the handler makes only async-signal-safe calls, and takes no lock.
            unsafe { low_level::register(signal, handler) }?;
        }
        let takeover = Self(before);
        dup2_stderr(file)?;
        crossterm::terminal::enable_raw_mode()?;
        rustix::io::write(stdout(), ENTER)?;
        Ok(takeover)
    }
}

impl Drop for Takeover {
    fn drop(&mut self) {
        self.0.restore();
    }
}

impl Before {
    /// Whether there was anything to restore. Safe in a signal handler, which crossterm's own calls aren't.
    fn restore(&self) -> bool {
        let taken = self.taken.swap(false, Ordering::SeqCst);
        if taken {
            _ = rustix::io::write(stdout(), LEAVE);
            _ = tcsetattr(stdin(), OptionalActions::Now, &self.modes);
            _ = dup2_stderr(&self.stderr);
        }
        taken
    }
}
